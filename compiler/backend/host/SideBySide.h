// Runs the strands of a run of small kernels as the units of one launch.
#pragma once

#include "compiler/backend/cpu/Target.h"
#include "compiler/backend/kernel/Code.h"

namespace sluice::cpu {

/// The call of a launcher that needs no runtime, and so cannot fail.
struct PlainLaunch {
  int64_t strand;
  mlir::LLVM::LLVMFuncOp launcher;
  /// The context comes first.
  Values arguments;
};

/// Returns whether it has succeeded. The launches of one strand keep their order.
mlir::Value launchSideBySide(Code &code, llvm::ArrayRef<PlainLaunch> launches);

} // namespace sluice::cpu
