// One function of the GPU while it is being written, and what its threads can do together.
#pragma once

#include "compiler/backend/kernel/Evaluator.h"

#include "llvm/ADT/MapVector.h"

namespace sluice::cuda {

using namespace codegen;

inline constexpr int64_t kWarpThreads = 32;

/// Both have one axis. The threads are whole warps.
struct Grid {
  Int blocks;
  int64_t threads;
  /// How many blocks have to fit on a multiprocessor, which limits their registers.
  int64_t residentBlocks = 0;
};

class Frame {
public:
  /// `host` is writing the launch.
  Frame(mlir::Location location, llvm::StringRef name, Symbols &symbols, Code &host, const Grid &grid);

  /// Makes a value of the host a parameter. No other parameter may point to what is written through it.
  mlir::Value receive(mlir::Value onHost);
  Int receive(Int onHost);
  /// Ends the function, and returns the host's arguments for it.
  Values finish();
  llvm::StringRef getName() { return function.getName(); }

  /// Memory of the block.
  mlir::Value makeShared(mlir::Type element, int64_t count);
  void barrier();

  /// Combines `getTerm` of each index from `begin` up to `end`, `step` apart, in a vector of `width` or a
  /// scalar. Several terms are loaded before the first is needed.
  mlir::Value fold(prim::Function combiner, mlir::Type element, int64_t width, Int begin, Int end,
                   int64_t step, llvm::function_ref<mlir::Value(Int)> getTerm);

  /// Combines a scalar or a vector over groups of `count` threads that are `stride` apart, in a fixed order.
  /// Both are powers of two. All threads of the block must get here, and each gets its group's result.
  mlir::Value combine(prim::Function combiner, mlir::Type element, mlir::Value value, int64_t stride,
                      int64_t count);

private:
  mlir::Value shuffle(mlir::Value value, int64_t laneMask);

  mlir::LLVM::LLVMFuncOp function;
  Code &host;
  int64_t threads;
  llvm::MapVector<mlir::Value, mlir::Value> parameters;

public:
  Code code;
  Evaluator evaluator;
  Int block;
  Int thread;
  mlir::Value output;
};

/// The lanes of a thread's vector from `first` on, which is a multiple of the width. One lane is a scalar.
inline Lanes getLanes(Int first, int64_t width) {
  return width > 1 ? Lanes::getAligned(first) : Lanes(first);
}

/// A scalar if the width is 1, and otherwise a vector.
mlir::Value toWidth(Code &code, mlir::Value value, int64_t width);

/// `index` is known to be in [0, bound). LLVM then divides it in 32 bits where it can.
Int assumeBelow(Int index, Int bound);

} // namespace sluice::cuda
