// Joins a model's code, its weights and the runtime with the embedded lld. No C compiler or start-up file is
// needed.
#pragma once

#include "compiler/backend/Target.h"
#include "compiler/backend/link/Link.h"
#include "compiler/support/PendingFile.h"

namespace sluice {

/// One of the ELF `objects` reserves the place of the weights. `options.kind` is an executable or a library.
llvm::Error linkBinary(llvm::ArrayRef<std::string> objects, llvm::ArrayRef<mlir::ElementsAttr> weights,
                       Architecture architecture, const LinkOptions &options, const PendingFile &output);

} // namespace sluice
