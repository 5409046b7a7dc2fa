// Matrix products.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Algebra.h"
#include "compiler/prim/builder/Complex.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::lower {

static Results lowerMatMul(Node &node) {
  if (!node.hasRank(0, 2) || !node.hasRank(1, 2))
    return {};
  return matmul(node.input(0), node.flag("transpose_a"), node.input(1), node.flag("transpose_b"));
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
    return isAdjoint ? conjugate(x).moveAxis(x.rank() - 1, x.rank() - 2) : x;
  };
  return matmul(getOperand(0, node.flag("adj_x")), getOperand(1, node.flag("adj_y")));
}

static Results lowerEinsum(Node &node) { return einsum(node.emit, node.text("equation"), node.inputs()); }

ArrayRef<OpRecord> getProductOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"BatchMatMul", lowerBatchMatMul, Widened | Heavy},
      {"BatchMatMulV2", lowerBatchMatMul, Widened | Heavy},
      {"BatchMatMulV3", lowerBatchMatMul, Widened | Heavy},
      {"Einsum", lowerEinsum, Widened | Heavy},
      {"MatMul", lowerMatMul, Widened | ofRank(2) | takesRanks(2, 2) | Heavy},
  };
  return kOps;
}

} // namespace sluice::lower
