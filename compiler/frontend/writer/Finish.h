// The last step of a frontend that writes its own graph.
#pragma once

#include "compiler/frontend/Frontend.h"
#include "compiler/frontend/writer/GraphWriter.h"

namespace sluice::frontend {

/// The variables take their values from the `checkpoint`, if one is named: what a program of this model
/// saved.
llvm::Error finishModel(GraphWriter &writer, llvm::StringRef checkpoint, ImportedModel &model);

} // namespace sluice::frontend
