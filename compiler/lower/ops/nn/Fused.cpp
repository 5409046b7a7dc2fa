// The ops that TensorFlow's graph optimiser makes of a contraction or a normalisation and what follows it.
// They are taken apart here, and fused again like any others.
#include "compiler/lower/ops/Reuse.h"
#include "compiler/lower/ops/nn/Cells.h"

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
    if (name == "BiasAdd") {
      x = x + takeChannels();
    } else if (name == "Add") {
      x = x + take();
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
  return applyFusedOps(node, lowerAs(node, getProductOps(), "MatMul", node.inputs().take_front(2)));
}

static Results lowerFusedConv(Node &node) {
  if (node.text("filter_format") != "HWIO")
    return node.fail("the filter_format must be HWIO");
  return applyFusedOps(node, lowerAs(node, getConvolutionOps(), "Conv2D", node.inputs().take_front(2)));
}

static Results lowerFusedDepthwiseConv(Node &node) {
  return applyFusedOps(
      node, lowerAs(node, getConvolutionOps(), "DepthwiseConv2dNative", node.inputs().take_front(2)));
}

static Results lowerBatchNorm(Node &node) {
  Results results = lowerAs(node, getNormalizationOps(), "FusedBatchNormV3", node.inputs().take_front(5));
  if (results.empty())
    return {};
  Tensor &y = results.front();
  for (Tensor side : node.inputs().drop_front(5))
    y = y + side;
  if (StringRef mode = node.text("activation_mode"); mode == "Relu")
    y = max(y, 0);
  else if (mode != "Identity")
    return node.fail("the activation_mode must be Identity or Relu");
  results.resize(node.outputs.size(), results.back().scalar(0.0));
  return results;
}

ArrayRef<Lowering> getFusedOps() {
  using enum Inputs;
  static constexpr Lowering kOps[] = {
      {"_FusedBatchNormEx", lowerBatchNorm, Widened},
      {"_FusedConv2D", lowerFusedConv, Widened},
      {"_FusedDepthwiseConv2dNative", lowerFusedDepthwiseConv, Widened},
      {"_FusedMatMul", lowerFusedMatMul, Widened},
  };
  return kOps;
}

} // namespace sluice::lower
