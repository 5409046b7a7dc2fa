// The functions of a generated kernel: a launcher that the entry calls, and bodies that threads run.
#pragma once

#include "compiler/backend/Target.h"
#include "compiler/backend/kernel/Evaluator.h"
#include "dialects/exec/ExecOps.h"

namespace sluice::cpu {

using namespace codegen;

/// The function that is being written: the launcher, or a body.
struct Frame {
  Code &code;
  Evaluator &evaluator;
  /// These two exist only in a body. The scratch memory belongs to the running thread.
  mlir::Value output;
  mlir::Value scratch;
  /// Of the whole launch. It too exists only in a body.
  Int units;

  mlir::Value getScratch(Int offset) const { return code.advance(scratch, code.getI8Type(), offset); }
};

/// How a kernel's work is cut up. A unit's result must not depend on the others.
struct Workload {
  Int units;
  /// A rough count, which decides how many units are worth another thread.
  Int cyclesPerUnit;
  Int scratchBytes = 0;
};

class Launcher {
public:
  /// Starts the function `bool (context, arguments..., output)`.
  Launcher(exec::KernelOp op, Symbols &symbols);

  /// Adds a body, and a launch of it. `emitUnit` writes the code for one unit.
  void launch(const Workload &work, llvm::function_ref<void(Frame &, Int unit)> emitUnit);
  /// How many threads so much work is worth, for a kernel whose results do not depend on that.
  Int countThreadsFor(Int cycles);
  mlir::LLVM::LLVMFuncOp finish();
  /// Whether it computes a vector or so, and so does less work than a call costs.
  bool isTiny();
  /// Whether it does all its work on the calling thread, with no help from the runtime.
  bool isPlain() const { return succeeded.is(1); }
  Frame &getFrame() { return frame; }

private:
  mlir::LLVM::LLVMFuncOp emitBody(llvm::function_ref<void(Frame &, Int)> emitUnit);
  mlir::LLVM::LLVMFuncOp emitUnpacker(mlir::LLVM::LLVMFuncOp body);

  exec::KernelOp op;
  Symbols &symbols;
  mlir::LLVM::LLVMFuncOp launcher;
  Code launcherCode;
  Evaluator launcherEvaluator;
  Frame frame;
  /// Whether all launches so far had their memory.
  Int succeeded = 1;
};

} // namespace sluice::cpu
