// Eigenvalues, roots and logarithms of any square matrix, which all follow from its Schur form.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/math/MatrixBatch.h"
#include "compiler/lower/ops/math/Special.h"

using namespace mlir;

namespace sluice::lower {

namespace {
/// The matrix is `basis * triangle * adjoint(basis)`.
struct SchurForm {
  Tensor triangle;
  Tensor basis;
};
} // namespace

static SchurForm findSchurForm(Tensor a) {
  Tensor complex = isComplex(a) ? a : makeComplex(a, 0.0);
  Tensors results = callOnMatrices("schur", complex, {{complex.element(), complex.shape()}});
  return {results[0], adjoint(results[1])};
}

static Results lowerEig(Node &node) {
  Batch batch(node, 1);
  if (!batch || !isa<ComplexType>(node.outputType()))
    return node.fail("it gives complex numbers");
  auto [triangle, basis] = findSchurForm(batch.getSquare(0));
  Tensors results = callOnMatrices("triangular_eigenvectors", triangle,
                                   {{triangle.element(), {triangle.size(0), 1, triangle.size(1)}},
                                    {triangle.element(), triangle.shape()}});
  Tensor values = results[1].reshape({triangle.size(0), triangle.size(1)});
  return {batch.give(values),
          node.flag("compute_v") ? batch.give(matmul(basis, transposed(results[2]))) : makeEmpty(node)};
}

static Results applyToSchurForm(Node &node, llvm::function_ref<Tensor(Tensor)> apply) {
  Batch batch(node, 1);
  if (!batch)
    return {};
  auto [triangle, basis] = findSchurForm(batch.getSquare(0));
  Tensor y = matmul(basis, matmul(apply(triangle), adjoint(basis)));
  if (isComplex(node.input(0)))
    return batch.give(y);
  // With a negative eigenvalue there is no real result. Rounding alone leaves far less than this.
  auto getLargest = [](Tensor x) { return abs(x).reduce(Function::Max, {1, 2}, /*keep=*/true); };
  return batch.give(where(getLargest(imaginaryPart(y)) > 1e-6 * getLargest(realPart(y)), kNan, realPart(y)));
}

static Results lowerSquareRoot(Node &node) {
  return applyToSchurForm(
      node, [](Tensor triangle) { return callOnMatrices("triangular_root", triangle).front(); });
}

static Results lowerLogarithm(Node &node) {
  return applyToSchurForm(node, [](Tensor triangle) {
    std::pair<Type, Shape> like = {triangle.element(), triangle.shape()};
    return callOnMatrices("triangular_logarithm", triangle, {like, like}).back();
  });
}

ArrayRef<OpRecord> getMatrixFunctionOps() {
  static constexpr StringLiteral kNote = "Computed by the runtime library, in float64";
  static constexpr OpRecord kOps[] = {
      {"Eig",
       lowerEig,
       {},
       "Computed by the runtime library, in float64. The values ascend in magnitude, which TensorFlow's do "
       "only for complex matrices. A vector's phase may differ"},
      {"MatrixLogarithm", lowerLogarithm, {}, kNote},
      {"MatrixSquareRoot", lowerSquareRoot, {}, kNote},
  };
  return kOps;
}

} // namespace sluice::lower
