// `sluice export`: writes a model in its own format, with the weights of a checkpoint.
#pragma once

#include "compiler/pipeline/Options.h"

namespace sluice {

mlir::LogicalResult exportModel(const Options &options);

} // namespace sluice
