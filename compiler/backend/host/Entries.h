// Turns an entry of the `exec` dialect into calls of the runtime and of the kernels' launchers.
#pragma once

#include "compiler/backend/Program.h"
#include "compiler/backend/kernel/Code.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice::host {

using namespace codegen;

/// The code of an entry for one processor.
struct EntryVersion {
  mlir::LLVM::LLVMFuncOp function;
  /// The words of stack that its parts share.
  int64_t slots;
};

/// It launches the kernels that `program` has at present.
EntryVersion emitEntryVersion(mlir::func::FuncOp source, Program &program, Symbols &symbols);

/// Writes a `sluice_entry_function`. Several versions are those of `Target::getVersions`.
void emitEntry(mlir::func::FuncOp source, llvm::ArrayRef<EntryVersion> versions, Symbols &symbols);

} // namespace sluice::host
