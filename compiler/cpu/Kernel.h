// The frame that every generated kernel has: a launcher that the entry calls, and bodies that threads run.
#pragma once

#include "compiler/cpu/Evaluator.h"
#include "compiler/cpu/Target.h"
#include "dialects/exec/ExecOps.h"

namespace sluice::cpu {

/// The function that is being written: the launcher, or a body.
struct Frame {
  Code &code;
  Evaluator &evaluator;
  mlir::Value output;
  /// In a body: memory that belongs to the running thread.
  mlir::Value scratch;
};

/// How a kernel's work is cut up. A unit's result must not depend on the others.
struct Work {
  Int units;
  /// A rough count, which decides how many units are worth another thread.
  Int cyclesPerUnit;
  Int scratchBytes = 0;
};

class Kernel {
public:
  /// Starts the launcher: `bool (context, arguments..., output)`.
  Kernel(exec::KernelOp op, const Target &target, Symbols &symbols);

  /// Adds a body, and a launch of it. `emitUnit` writes the code for one unit.
  void launch(const Work &work, llvm::function_ref<void(Frame &, Int unit)> emitUnit);
  mlir::LLVM::LLVMFuncOp finish();
  /// Whether it computes a vector or so, and so does less work than a call costs.
  bool isTiny();

  /// Computes sizes in the launcher.
  Evaluator &getSizes() { return launcherEvaluator; }
  Code &getLauncherCode() { return launcherCode; }
  mlir::Value getRoot() { return op.getRoot(); }

  /// The one op of this type that the kernel's kind promises.
  template <typename Op>
  Op getAnchor() {
    return *op.getOps<Op>().begin();
  }

  /// The lanes that suit the widest element that the kernel computes with.
  int64_t getVectorWidth();
  /// A rough count for one vector of the result.
  Int estimateCycles();

  exec::KernelOp op;
  const Target &target;

private:
  mlir::LLVM::LLVMFuncOp emitBody(llvm::function_ref<void(Frame &, Int)> emitUnit);
  mlir::LLVM::LLVMFuncOp emitUnpacker(mlir::LLVM::LLVMFuncOp body);

  Symbols &symbols;
  mlir::LLVM::LLVMFuncOp launcher;
  Code launcherCode;
  mlir::IRMapping launcherArguments;
  Evaluator launcherEvaluator;
  /// Whether all launches so far had their memory.
  Int succeeded = 1;
};

/// Finishes the elements of a contraction at `point`, whose values are `sums`, and stores them.
void emitEpilogue(Kernel &kernel, Frame &frame, mlir::Value contraction, const Point &point,
                  mlir::Value sums);

void emitLoopKernel(Kernel &kernel);
void emitConcatKernel(Kernel &kernel);
void emitScanKernel(Kernel &kernel);
void emitScatterKernel(Kernel &kernel);
void emitRowKernel(Kernel &kernel);
void emitMatMulKernel(Kernel &kernel);
void emitConvKernel(Kernel &kernel);
void emitDepthwiseKernel(Kernel &kernel);

} // namespace sluice::cpu
