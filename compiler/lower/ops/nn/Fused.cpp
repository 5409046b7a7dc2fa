// The ops that TensorFlow's graph optimiser makes of a contraction and what follows it.
// They are taken apart here, and fused again like any others.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Algebra.h"
#include "compiler/lower/ops/nn/Cells.h"
#include "compiler/lower/ops/nn/Windows.h"

#include <numbers>

using namespace mlir;

namespace sluice::lower {

/// Null if there is no such activation.
static Tensor activate(Node &node, StringRef name, Tensor x) {
  if (name == "Relu")
    return max(x, 0);
  if (name == "Relu6")
    return min(max(x, 0), 6);
  if (name == "Elu")
    return where(x < 0, map(Function::Expm1, {x}), x);
  if (name == "LeakyRelu")
    return where(x > 0, x, x * node.real("leakyrelu_alpha"));
  if (name == "Tanh")
    return hyperbolicTangent(x);
  if (name == "Sigmoid")
    return sigmoid(x);
  if (name == "GeluExact")
    return 0.5 * x * (1 + map(Function::Erf, {x * (1 / std::numbers::sqrt2)}));
  if (name == "GeluApproximate")
    return 0.5 * x * (1 + hyperbolicTangent(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  return {};
}

/// Applies the `fused_ops` in turn. They take their other operands from the inputs after the first two.
static Results applyFusedOps(Node &node, const Results &contraction) {
  if (contraction.empty() || node.emit.hasFailed())
    return {};
  Tensor x = contraction.front();
  int64_t axis = node.has("data_format") && node.text("data_format") == "NCHW" ? 1 : x.rank() - 1;
  ArrayRef<Tensor> operands = node.inputs().drop_front(2);
  auto take = [&] {
    if (!operands.empty())
      return operands.consume_front().to(x.element());
    (void)node.fail("it has too few arguments for its fused_ops");
    return x;
  };
  auto takeChannels = [&] {
    Tensor vector = take();
    return vector.reshape(vector.count())
        .withShape(x.size(axis), "the numbers of channels and of their parameters")
        .alongAxis(axis, x.rank());
  };
  for (StringRef name : cast<ArrayAttr>(node.get("fused_ops")).getAsValueRange<StringAttr>()) {
    // TensorFlow.js calls any constant term a bias.
    if (name == "BiasAdd" && (operands.empty() || operands.front().rank() == 1)) {
      x = x + takeChannels();
    } else if (name == "Add" || name == "BiasAdd") {
      x = x + take();
    } else if (name == "Prelu") {
      x = where(x > 0, x, x * take());
    } else if (name == "FusedBatchNorm") {
      auto [scale, offset, mean, variance] =
          std::array{takeChannels(), takeChannels(), takeChannels(), takeChannels()};
      x = (x - mean) * (scale / sqrt(variance + node.real("epsilon"))) + offset;
    } else {
      x = activate(node, name, x);
    }
    if (!x)
      return node.fail("the fused op {0} is not supported", name);
  }
  return x;
}

static Results lowerFusedMatMul(Node &node) {
  if (!node.hasRank(0, 2) || !node.hasRank(1, 2))
    return {};
  return applyFusedOps(
      node, matmul(node.input(0), node.flag("transpose_a"), node.input(1), node.flag("transpose_b")));
}

template <Tensor (*formula)(Tensor, Tensor, const WindowOptions &)>
static Results lowerFusedConv(Node &node) {
  if (node.has("filter_format") && node.text("filter_format") != "HWIO")
    return node.fail("the filter_format must be HWIO");
  if (!node.hasRank(0, 4) || !node.hasRank(1, 4))
    return {};
  return applyFusedOps(node, formula(node.input(0), node.input(1), readWindowOptions(node)));
}

/// It is TensorFlow.js's.
static Results lowerPrelu(Node &node) {
  return where(node.input(0) > 0, node.input(0), node.input(0) * node.input(1));
}

ArrayRef<OpRecord> getFusedOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"Prelu", lowerPrelu, Widened},
      {"_FusedConv2D", lowerFusedConv<convolution>, Widened | Heavy},
      {"_FusedDepthwiseConv2dNative", lowerFusedConv<depthwiseConvolution>, Widened | Heavy},
      {"_FusedMatMul", lowerFusedMatMul, Widened | Heavy},
  };
  return kOps;
}

} // namespace sluice::lower
