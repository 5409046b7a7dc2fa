#include "compiler/driver/TrainingOptions.h"

#include "dialects/common/Errors.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace llvm;

namespace sluice {

Error TrainingOptions::setLoss(StringRef kind) {
  loss = kind;
  return is_contained({"mse", "cross-entropy"}, kind) ? Error::success()
                                                      : makeError("--loss takes mse or cross-entropy");
}

Error TrainingOptions::setClipNorm(StringRef text) {
  return to_float(text, clipNorm) && std::isfinite(clipNorm) && clipNorm > 0
             ? Error::success()
             : makeError("--clip-norm takes a positive number, not '{0}'", text);
}

Error TrainingOptions::check() const {
  if (minimized.empty() &&
      (!patterns.empty() || !optimizer.kind.empty() || !rate.kind.empty() || clipNorm > 0))
    return makeError("--train, --optimizer, --learning-rate and --clip-norm need --minimize in their entry");
  return loss.empty() && !labels.empty() ? makeError("--labels needs --loss in its entry") : Error::success();
}

mlir::NamedAttrList TrainingOptions::describe(mlir::Builder &builder) const {
  mlir::NamedAttrList settings;
  if (!loss.empty())
    settings.set("loss", builder.getStringAttr(loss));
  if (!labels.empty())
    settings.set("labels", builder.getStringAttr(labels));
  if (minimized.empty())
    return settings;
  Recipe chosen = optimizer.kind.empty() ? cantFail(parseOptimizer("sgd")) : optimizer;
  // These two divide by the size of the gradient, so they need the smaller rate.
  StringRef usualRate = is_contained({"adam", "rmsprop"}, StringRef(chosen.kind)) ? "0.001" : "0.01";
  settings.set("optimizer", chosen.describe(builder));
  settings.set("rate", (rate.kind.empty() ? cantFail(parseRate(usualRate)) : rate).describe(builder));
  if (!patterns.empty())
    settings.set("train", builder.getStrArrayAttr(to_vector_of<StringRef>(patterns)));
  if (clipNorm > 0)
    settings.set("clip", builder.getF64FloatAttr(clipNorm));
  return settings;
}

} // namespace sluice
