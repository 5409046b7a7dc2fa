// TensorFlow's gradients, where those of the primitives would differ at a kink, overflow, or take more work.
#include "compiler/prim/autodiff/Rules.h"
#include "compiler/prim/builder/Selu.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::autodiff {

static Tensor unlessZero(Tensor test, Tensor value) { return where(test == 0, 0, value); }

static Tensor pullBackCrossEntropy(bool isLogits, Tensor logits, Tensor labels, Tensor dy) {
  Tensor shifted = shiftRows(logits);
  Tensor powers = exp(shifted);
  return dy.insertAxis(1) * (isLogits ? powers / sumRows(powers) - labels : log(sumRows(powers)) - shifted);
}

Tensor pullBackRule(Rule rule, unsigned input, ArrayRef<Tensor> inputs, Tensor y, Tensor dy) {
  Tensor x = inputs[input];
  bool isFirst = input == 0;
  // For a function of two inputs that broadcast.
  auto sumToInput = [&](llvm::function_ref<Tensor(Tensor, Tensor)> formula) {
    Shape source = x.shape();
    source.insert(source.begin(), y.rank() - x.rank(), 1);
    return formula(inputs[0].broadcastTo(y.shape()), inputs[1].broadcastTo(y.shape())).sumTo(source);
  };
  switch (rule) {
  case Rule::Through:
    return dy;
  case Rule::Refused:
    return {};
  case Rule::Relu:
    return dy * (y > 0).to(dy.element());
  case Rule::Relu6:
    return dy * ((y > 0) & (y < 6)).to(dy.element());
  case Rule::Sigmoid:
    return dy * y * (1 - y);
  case Rule::Elu:
    return where(y < 0, (y + 1) * dy, dy);
  case Rule::Selu:
    return dy * where(y < 0, y + kSeluScale * kSeluAlpha, kSeluScale);
  case Rule::Softplus:
    return dy * sigmoid(x);
  case Rule::Rsqrt:
    return unlessZero(dy, -0.5 * (dy * y) * (y * y));
  case Rule::Softmax:
    return (dy - sumRows(dy * y)) * y;
  case Rule::LogSoftmax:
    return dy - sumRows(dy) * exp(y);
  case Rule::CrossEntropy:
    return pullBackCrossEntropy(isFirst, inputs[0], inputs[1], dy);
  case Rule::DivNoNan:
    return sumToInput(
        [&](Tensor a, Tensor b) { return unlessZero(b, isFirst ? dy / b : dy * (-a / b / b)); });
  case Rule::MulNoNan:
    return sumToInput(
        [&](Tensor a, Tensor b) { return isFirst ? unlessZero(b, dy * b) : unlessZero(dy, a * dy); });
  case Rule::Xdivy:
    return sumToInput(
        [&](Tensor a, Tensor b) { return unlessZero(a, isFirst ? dy / b : dy * (-a / (b * b))); });
  case Rule::Xlogy:
    return sumToInput(
        [&](Tensor a, Tensor b) { return unlessZero(a, isFirst ? dy * log(b) : dy * (a / b)); });
  }
}

} // namespace sluice::autodiff
