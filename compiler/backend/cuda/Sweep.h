// Shares the elements of a tensor among threads, so that neighbours take neighbouring vectors.
#pragma once

#include "compiler/backend/cuda/Kernel.h"

namespace sluice::cuda {

/// The vectors along the last axis of a tensor, by their row-major numbers.
struct Vectors {
  Vectors(Kernel &kernel, mlir::Value tensor, bool isFlat = false);

  Int count(const Evaluator &evaluator) const { return product(evaluator.getShape(tensor)) / width; }
  Point getPoint(Frame &frame, Int number) const;

  mlir::Value tensor;
  /// All axes count as one. The points then have positions but no meaningful coordinates.
  bool isFlat;
  int64_t width;
};

class Sweep {
public:
  static constexpr int64_t kThreads = 128;
  /// See `Kernel::store` for `isOwn`.
  using Visitor = llvm::function_ref<void(Point &, Int isOwn)>;

  Sweep(Kernel &kernel, mlir::Value tensor, bool isFlat = false);

  Int countBlocks(const Evaluator &evaluator) const {
    return ceilDiv(vectors.count(evaluator), kThreads * items);
  }
  /// Computes the tensor at the points of this thread in the sweep's block number `block`, then visits them.
  void emit(Frame &frame, Int block, Visitor visit) const;

private:
  Vectors vectors;
  /// For each thread.
  int64_t items = 1;
};

/// Writes `tensor`, which has the result's shape, to the output.
void launchCopy(Kernel &kernel, mlir::Value tensor);

/// Runs `visit` in one thread for each index below `count`, which is a number of the launcher.
void launchForEach(Kernel &kernel, Int count, llvm::function_ref<void(Frame &, Int index)> visit);

} // namespace sluice::cuda
