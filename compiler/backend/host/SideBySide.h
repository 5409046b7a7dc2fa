// Runs the strands of a run of small kernels as the units of one launch.
#pragma once

#include "compiler/backend/kernel/Code.h"
#include "dialects/exec/Strands.h"

namespace sluice::host {

using namespace codegen;

/// The call of a launcher that needs no runtime, and so cannot fail.
struct PlainLaunch {
  exec::LaunchOp op;
  mlir::LLVM::LLVMFuncOp launcher;
  /// The context comes first.
  Values arguments;
};

/// Gives each strand that the tokens allow to a thread. Returns whether that has succeeded, or null if there
/// is only one strand, which this thread runs.
mlir::Value launchSideBySide(Code &code, llvm::ArrayRef<PlainLaunch> launches);

} // namespace sluice::host
