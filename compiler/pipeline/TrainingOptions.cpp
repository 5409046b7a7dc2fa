#include "compiler/pipeline/TrainingOptions.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace mlir;

namespace sluice {

llvm::Error TrainingOptions::setLoss(StringRef kind) {
  loss = kind;
  return llvm::is_contained({"mse", "cross-entropy"}, kind) ? llvm::Error::success()
                                                            : makeError("--loss takes mse or cross-entropy");
}

llvm::Error TrainingOptions::setClipNorm(StringRef text) {
  return llvm::to_float(text, clipNorm) && std::isfinite(clipNorm) && clipNorm > 0
             ? llvm::Error::success()
             : makeError("--clip-norm takes a positive number, not '{0}'", text);
}

llvm::Error TrainingOptions::check() const {
  if (minimized.empty() &&
      (!patterns.empty() || !optimizer.kind.empty() || !rate.kind.empty() || clipNorm > 0))
    return makeError("--train, --optimizer, --learning-rate and --clip-norm need --minimize in their entry");
  return loss.empty() && !labels.empty() ? makeError("--labels needs --loss in its entry")
                                         : llvm::Error::success();
}

NamedAttrList TrainingOptions::describe(Builder &builder) const {
  NamedAttrList settings;
  if (!loss.empty())
    settings.set("loss", builder.getStringAttr(loss));
  if (!labels.empty())
    settings.set("labels", builder.getStringAttr(labels));
  if (minimized.empty())
    return settings;
  TrainingRecipe chosen = optimizer.kind.empty() ? cantFail(parseOptimizer("sgd")) : optimizer;
  // These two divide by the size of the gradient, so they need the smaller rate.
  StringRef usualRate = llvm::is_contained({"adam", "rmsprop"}, StringRef(chosen.kind)) ? "0.001" : "0.01";
  settings.set("optimizer", chosen.describe(builder));
  settings.set("rate", (rate.kind.empty() ? cantFail(parseRate(usualRate)) : rate).describe(builder));
  if (!patterns.empty())
    settings.set("train", builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(patterns)));
  if (clipNorm > 0)
    settings.set("clip", builder.getF64FloatAttr(clipNorm));
  return settings;
}

} // namespace sluice
