// `sluice inspect`.
#pragma once

#include "compiler/pipeline/Options.h"

namespace sluice::inspect {

/// Describes a model or a checkpoint on the standard output. After a failure it has printed why.
mlir::LogicalResult run(const Options &options);

/// The flags that its command for inference adds to those that choose the model.
llvm::Expected<std::vector<std::string>> suggestFlags(const ModelSource &given);

} // namespace sluice::inspect
