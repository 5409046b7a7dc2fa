// `--calibrate`: runs the model on the user's inputs, to find ranges and to say what quantising costs.
#pragma once

#include "compiler/pipeline/Options.h"

namespace sluice {

/// `module` has yet to be optimised. The result is what `options` ask for, with the ranges that int8 needs.
mlir::FailureOr<Quantization> calibrate(mlir::ModuleOp module, const Options &options);

} // namespace sluice
