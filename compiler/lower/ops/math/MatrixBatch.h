// Inside the ops of linear algebra, all matrices are [batch, rows, columns] of float64 or complex128.
#pragma once

#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/prim/builder/Complex.h"

namespace sluice::lower {

/// The axes before a node's matrices.
class Batch {
public:
  /// The first `inputs` of the node are matrices. Their other axes are equal, unless it `broadcasts` them.
  Batch(Node &node, size_t inputs, bool broadcasts = false) : node(node) {
    for (size_t input = 0; input < inputs && node.hasRankAtLeast(input, 2); ++input) {
      Shape own = node.input(input).shape();
      own.pop_back_n(2);
      if (input == 0 || broadcasts)
        shape = broadcastShapes(node.emit, shape, own);
      else if (node.hasRank(input, node.input(0).rank()))
        for (auto [size, other] : llvm::zip_equal(shape, own))
          size = node.emit.requireEqual(size, other, "the sizes of the batches");
    }
    if (!node.input(0).isReal() && !isComplex(node.input(0)))
      (void)node.fail("it needs real or complex numbers");
  }

  explicit operator bool() const { return !node.emit.hasFailed(); }

  Tensor get(size_t input) const {
    Tensor x = node.input(input);
    mlir::Type wide = node.emit.builder.getF64Type();
    return x.to(isComplex(x) ? mlir::ComplexType::get(wide) : wide)
        .broadcastTo(join(shape, {x.size(-2), x.size(-1)}))
        .reshape({product(shape), x.size(-2), x.size(-1)});
  }

  Tensor getSquare(size_t input) const {
    Tensor x = get(input);
    Size size = node.emit.requireEqual(x.size(1), x.size(2), "the rows and columns of a square matrix");
    return x.reshape({x.size(0), size, size});
  }

  Tensor give(Tensor x, size_t output = 0) const {
    return x.reshape(join(shape, llvm::ArrayRef(x.shape()).drop_front())).to(node.outputType(output));
  }

private:
  Node &node;
  Shape shape;
};

inline Tensor transposed(Tensor a) { return a.moveAxis(2, 1); }
inline Tensor adjoint(Tensor a) { return conjugate(transposed(a)); }

/// Runs an op of the runtime whose first result is like its first input.
inline Tensors callOnMatrices(llvm::StringRef callee, llvm::ArrayRef<Tensor> inputs,
                              llvm::ArrayRef<std::pair<mlir::Type, Shape>> others = {}) {
  llvm::SmallVector<std::pair<mlir::Type, Shape>> results = {
      {inputs.front().element(), inputs.front().shape()}};
  llvm::append_range(results, others);
  return inputs.front().getEmitter().call(callee, inputs, results);
}

/// For an output that is not asked for.
inline Tensor makeEmpty(Node &node) { return node.emit.scalar(node.outputType(), 0).broadcastTo(Size(0)); }

} // namespace sluice::lower
