#include "compiler/pipeline/TrainingOptions.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace mlir;

namespace sluice {

llvm::Error TrainingOptions::setClipNorm(StringRef text) {
  return llvm::to_float(text, clipNorm) && std::isfinite(clipNorm) && clipNorm > 0
             ? llvm::Error::success()
             : makeError("--clip-norm takes a positive number, not '{0}'", text);
}

llvm::Error TrainingOptions::check() const {
  if (minimized.empty() &&
      (!patterns.empty() || !optimizer.kind.empty() || !rate.kind.empty() || clipNorm > 0 || warmupSteps > 0))
    return makeError(
        "--train, --optimizer, --learning-rate, --warmup and --clip-norm need --minimize in their entry");
  return !hasLoss() && !labels.empty() ? makeError("--labels needs --loss in its entry")
                                       : llvm::Error::success();
}

static llvm::Error takeDefault(const TrainingDefault &given,
                               llvm::Expected<TrainingRecipe> (*parse)(StringRef), StringRef flag,
                               TrainingRecipe &recipe) {
  if (!recipe.kind.empty() || (given.recipe.empty() && given.unsupported.empty()))
    return llvm::Error::success();
  if (!given.unsupported.empty())
    return makeError("the file asks for {0}, which is not supported; choose something else with {1}",
                     given.unsupported, flag);
  return parse(given.recipe).moveInto(recipe);
}

/// The file's rate and clipping belong to its optimiser, and are of no use to another.
llvm::Error TrainingOptions::takeDefaults(const TrainingDefaults &defaults) {
  if (auto own = defaults.losses.find(minimized); own != defaults.losses.end())
    if (llvm::Error error = takeDefault(own->second, parseLoss, "--loss", loss))
      return error;
  if (!optimizer.kind.empty())
    return llvm::Error::success();
  if (clipNorm == 0)
    clipNorm = defaults.clipNorm;
  if (rate.kind.empty() && warmupSteps == 0) {
    warmupSteps = defaults.warmupSteps;
    warmupStart = defaults.warmupStart;
  }
  if (llvm::Error error = takeDefault(defaults.optimizer, parseOptimizer, "--optimizer", optimizer))
    return error;
  return takeDefault(defaults.rate, parseRate, "--learning-rate", rate);
}

NamedAttrList TrainingOptions::describe(Builder &builder) const {
  NamedAttrList settings;
  if (hasLoss())
    settings.set("loss", loss.describe(builder));
  if (!labels.empty())
    settings.set("labels", builder.getStringAttr(labels));
  if (minimized.empty())
    return settings;
  TrainingRecipe chosen = optimizer.kind.empty() ? cantFail(parseOptimizer("sgd")) : optimizer;
  // The others divide by the size of the gradient, so they need the smaller rate.
  StringRef usualRate =
      llvm::is_contained({"sgd", "momentum", "adagrad"}, StringRef(chosen.kind)) ? "0.01" : "0.001";
  TrainingRecipe schedule = rate.kind.empty() ? cantFail(parseRate(usualRate)) : rate;
  if (warmupSteps > 0)
    schedule.numbers.insert({{"warmup_steps", warmupSteps}, {"warmup_start", warmupStart}});
  settings.set("optimizer", chosen.describe(builder));
  settings.set("rate", schedule.describe(builder));
  if (!patterns.empty())
    settings.set("train", builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(patterns)));
  if (clipNorm > 0)
    settings.set("clip", builder.getF64FloatAttr(clipNorm));
  return settings;
}

} // namespace sluice
