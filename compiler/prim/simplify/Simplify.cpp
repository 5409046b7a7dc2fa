#include "compiler/prim/builder/Rewriting.h"
#include "compiler/prim/simplify/Passes.h"
#include "dialects/prim/Sizes.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_SIMPLIFYPASS
#include "compiler/prim/simplify/Passes.h.inc"

static constexpr size_t kMostConcatInputs = 16;

static Tensor simplifyPower(Tensor x, double exponent) {
  if (exponent == 1)
    return x;
  if (exponent == 2)
    return x * x;
  if (exponent == 3)
    return x * x * x;
  if (exponent == -1)
    return 1 / x;
  return {};
}

/// Only then is the reciprocal exact in every float type.
static bool isSmallPowerOfTwo(double number) {
  int exponent = 0;
  return std::fabs(std::frexp(number, &exponent)) == 0.5 && std::abs(exponent) < 14;
}

static Tensor simplify(MapOp op, Emitter &emitter) {
  Function function = op.getFunction();
  if (op.getInputs().size() != 2)
    return {};
  if (function == Function::Mul && getSplatReal(op.getInputs()[0]) == 1.0)
    return emitter.wrap(op.getInputs()[1]);
  Tensor x = emitter.wrap(op.getInputs()[0]);
  std::optional<double> number = getSplatReal(op.getInputs()[1]);
  if (!number)
    return {};
  if ((function == Function::Mul || function == Function::Div) && *number == 1)
    return x;
  if (function == Function::Div && isSmallPowerOfTwo(*number))
    return x * (1 / *number);
  return function == Function::Pow ? simplifyPower(x, *number) : Tensor();
}

static Tensor simplify(TransposeOp op, Emitter &emitter) { return joinTransposes(op, emitter); }

/// The inputs of an inner concat can then be written straight to the outer one.
static Tensor simplify(ConcatOp op, Emitter &emitter) {
  SmallVector<Value> inputs;
  for (Value input : op.getInputs()) {
    auto inner = input.getDefiningOp<ConcatOp>();
    bool joins =
        inner && inner->hasOneUse() && inner.getAxis() == op.getAxis() && inner->getBlock() == op->getBlock();
    llvm::append_range(inputs, joins ? ValueRange(inner.getInputs()) : ValueRange(input));
  }
  if (inputs.size() == op.getInputs().size() || inputs.size() > kMostConcatInputs)
    return {};
  return emitter.create<ConcatOp>(op.getType().getElementType(), emitter.wrap(op).shape(), inputs,
                                  op.getAxis());
}

static Tensor simplify(ReshapeOp op, Emitter &emitter) {
  if (!op.getInput().getDefiningOp<ReshapeOp>())
    return {};
  return emitter.wrap(op.getInput()).reshape(emitter.wrap(op).shape());
}

/// A convolution reads zeros outside its input anyway. The pad must only add, not crop or spread.
static Tensor simplify(ConvOp op, Emitter &emitter) {
  auto pad = op.getInput().getDefiningOp<PadOp>();
  if (!pad || getSplatReal(pad.getPadding()) != 0.0)
    return {};
  Tensor inner = emitter.wrap(pad.getInput());
  Shape lows;
  for (auto [axis, size, padded] : llvm::enumerate(inner.shape(), emitter.wrap(pad).shape())) {
    Size low = emitter.sizes.wrap(pad.getLows()[axis]);
    bool isSpatial = axis > 0 && axis + 1 < pad.getLows().size();
    bool onlyAdds =
        isSpatial ? (low >= 0 && low + size <= padded).getKnown() == true : low == 0 && size == padded;
    if (!onlyAdds || pad.getStrides()[axis] != 1)
      return {};
    if (isSpatial)
      lows.push_back(op.getLows().empty() ? low : low + emitter.sizes.wrap(op.getLows()[axis - 1]));
  }
  return emitter.create<ConvOp>(inner.element(), emitter.wrap(op).shape(), inner.getValue(), op.getFilter(),
                                emitter.materialize(lows), op.getStrides(), op.getDilations(),
                                op.getGroups());
}

namespace {
struct SimplifyPass : impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override {
    rewritePrimitives(getOperation(), [](Operation *op, Emitter &emitter) {
      return llvm::TypeSwitch<Operation *, Tensor>(op)
          .Case<MapOp, TransposeOp, ConcatOp, ReshapeOp, ConvOp>(
              [&](auto typed) { return simplify(typed, emitter); })
          .Default(Tensor());
    });
  }
};
} // namespace

} // namespace sluice
