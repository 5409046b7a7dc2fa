// Writes a `sluice_graph` in a launcher, and the call that runs it.
#pragma once

#include "compiler/backend/cuda/Kernel.h"
#include "sluice_gpu.h"

namespace sluice::cuda {

/// Nothing if cuDNN's graphs have no such step.
std::optional<sluice_graph_function> findGraphFunction(prim::Function function);

/// Where the elements of a tensor lie.
struct Strided {
  /// Row-major, without gaps.
  static Strided makePacked(mlir::Value memory, mlir::Type element, llvm::ArrayRef<Int> sizes);
  /// Nothing unless `tensor` only shows, or widens, an argument of the kernel.
  static std::optional<Strided> find(Kernel &kernel, mlir::Value tensor);

  Strided transpose(llvm::ArrayRef<int64_t> permutation) const;
  /// Adds axes of size 1 in front.
  Strided withRank(size_t rank) const;

  mlir::Value memory;
  mlir::Type element;
  Ints sizes;
  /// In elements. An axis that repeats has 0.
  Ints strides;
  Int offset;
};

class CudnnGraph {
public:
  /// The number of a tensor.
  using Id = int64_t;
  static constexpr Id kNone = -1;

  struct WindowAxis {
    Int padding;
    int64_t stride;
    int64_t dilation;
  };

  explicit CudnnGraph(Kernel &kernel) : kernel(kernel) {}

  Id read(const Strided &tensor);
  Id makeScalar(double number);
  /// The result has the sizes and the strides of `form`. It is float32, unless `setElement` says otherwise.
  Id apply(sluice_graph_function function, Id left, Id right, const Strided &form);
  Id apply(sluice_graph_function function, Id left, Id right = kNone) {
    return apply(function, left, right, tensors[left].form);
  }
  void setElement(Id tensor, mlir::Type element) { tensors[tensor].form.element = element; }

  /// The last step writes to `memory`. Gives whether cuDNN has taken the graph.
  Int run(mlir::Value memory, mlir::Type element, bool isOptional);

  llvm::SmallVector<WindowAxis> window;

private:
  struct Entry {
    Strided form;
    sluice_graph_storage storage;
    float scalar = 0;
  };

  Id add(const Entry &entry);
  void describe(const Entry &entry, Ints &words) const;

  Kernel &kernel;
  std::vector<Entry> tensors;
  llvm::SmallVector<sluice_graph_step> steps;
};

} // namespace sluice::cuda
