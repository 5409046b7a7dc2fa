// A kernel of the `exec` dialect on the GPU: a launcher for the host, and the functions that it launches.
#pragma once

#include "compiler/backend/cuda/Frame.h"
#include "dialects/exec/ExecOps.h"

#include <set>

namespace sluice::cuda {

/// Enough for a large GPU to have several on each multiprocessor. Sums are split by this number and not by
/// the GPU at hand, so their order is the same on all.
inline constexpr int64_t kBlocksToFill = 1024;

/// What the kernels of a program share.
struct Module {
  /// Of runtime/cuda/kernels.
  void include(llvm::StringRef file) { source.insert(("#include \"" + file + "\"").str()); }

  Symbols &host;
  Symbols &device;
  bool allowsTf32;
  bool isProfiled;
  /// The lines for NVRTC. Directives sort first.
  std::set<std::string> source;
};

class Kernel {
public:
  Kernel(exec::KernelOp op, Module &module);

  /// Returns `bool (context, arguments..., output)`.
  mlir::LLVM::LLVMFuncOp emit();

  /// Adds a function, and a launch of it unless the grid is empty.
  void launch(const Grid &grid, llvm::function_ref<void(Frame &)> emitBody);
  /// For a function of sluice_gpu.h. The context comes before `arguments`.
  mlir::Value callRuntime(llvm::StringRef name, Values arguments, mlir::Type result = {});
  /// Memory of the GPU for all the launches of this kernel.
  mlir::Value getScratch(Int bytes);
  mlir::Value getText(llvm::StringRef text);

  /// The one op of this type that the kernel's kind promises.
  template <typename Op>
  Op getAnchor() const {
    return *body.getOps<Op>().begin();
  }

  /// The lanes that a thread takes at once along an axis of this length.
  int64_t getWidth(Int length) const;

  /// Computes the root at `point`, and writes it. A thread past the end repeats the last point and has
  /// `isOwn` 0. It writes too, so that no branch keeps loads apart, unless that would overwrite an operand
  /// twice.
  void store(Frame &frame, Point &point, Int isOwn = 1) const;
  /// The same for a point of a reduction or a contraction, whose values there are `total`.
  void finish(Frame &frame, mlir::Value tensor, const Point &point, mlir::Value total, Int isOwn = 1) const;

  /// If the result is a transpose, its operand becomes the root. `store` then writes to the transposed place.
  void runBeforeTranspose();

private:
  exec::KernelOp op;
  mlir::LLVM::LLVMFuncOp launcher;

public:
  Module &module;
  mlir::Block &body;
  /// These three belong to the launcher.
  Code code;
  Evaluator sizes;
  mlir::Value output;
  mlir::Value root;
  bool isInPlace;
  /// Starts each function that is launched from now on.
  std::function<void(Frame &)> prepare;
};

void emitLoopKernel(Kernel &kernel);
void emitConcatKernel(Kernel &kernel);
/// False if the kernel has no transpose that is worth it.
bool tryToLaunchTransposing(Kernel &kernel);
void emitColumnKernel(Kernel &kernel, prim::ReduceOp reduce);
void emitRowKernel(Kernel &kernel);
void emitScanKernel(Kernel &kernel);
void emitScatterKernel(Kernel &kernel);
void emitTiledKernel(Kernel &kernel, mlir::Operation *contraction);
void emitLibraryKernel(Kernel &kernel, mlir::Operation *contraction);
void emitCublasKernel(Kernel &kernel);
void emitCudnnKernel(Kernel &kernel);
void emitAttentionKernel(Kernel &kernel);

/// Finishes a kernel whose earlier launch has left `count` partial results for each element of `tensor`.
void combinePartials(Kernel &kernel, mlir::Value tensor, prim::Function combiner, mlir::Value partials,
                     Int count);
/// Memory for those, and how a thread writes number `part` of them.
mlir::Value reservePartials(Kernel &kernel, mlir::Value tensor, Int count);
void storePartial(Frame &frame, mlir::Value partials, Int part, mlir::Value tensor, const Point &point,
                  mlir::Value value);

/// The elements of `tensor` at `offsets` of `memory`.
mlir::Value loadElements(Frame &frame, mlir::Value memory, mlir::Value tensor, const Lanes &offsets,
                         Vector vector);
void storeElements(Frame &frame, mlir::Value value, mlir::Value memory, mlir::Value tensor,
                   const Lanes &offsets, Vector vector);

} // namespace sluice::cuda
