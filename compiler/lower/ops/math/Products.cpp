// Matrix products.
#include "compiler/lower/OpTable.h"
#include "compiler/prim/builder/Complex.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::lower {

static Tensor transposeIf(bool transposes, Tensor x) {
  return transposes ? x.moveAxis(x.rank() - 1, x.rank() - 2) : x;
}

static Results lowerMatMul(Node &node) {
  if (!node.hasRank(0, 2) || !node.hasRank(1, 2))
    return {};
  return matmul(transposeIf(node.flag("transpose_a"), node.input(0)),
                transposeIf(node.flag("transpose_b"), node.input(1)));
}

/// The third version may widen its operands to the type of its result.
static Results lowerBatchMatMul(Node &node) {
  if (!node.hasRankAtLeast(0, 2) || !node.hasRankAtLeast(1, 2))
    return {};
  Type element = node.outputType();
  if (isHalf(element))
    element = node.emit.builder.getF32Type();
  auto getOperand = [&](size_t input, bool isAdjoint) {
    Tensor x = node.input(input).to(element);
    return transposeIf(isAdjoint, isAdjoint ? conjugate(x) : x);
  };
  return matmul(getOperand(0, node.flag("adj_x")), getOperand(1, node.flag("adj_y")));
}

ArrayRef<Lowering> getProductOps() {
  using enum Inputs;
  static constexpr Lowering kOps[] = {
      {"BatchMatMul", lowerBatchMatMul, Widened},
      {"BatchMatMulV2", lowerBatchMatMul, Widened},
      {"BatchMatMulV3", lowerBatchMatMul, Widened},
      {"Einsum", lowerEinsum, Widened},
      {"MatMul", lowerMatMul, Widened},
  };
  return kOps;
}

} // namespace sluice::lower
