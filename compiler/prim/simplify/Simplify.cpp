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

/// A product of two tensors that are both transposed anyway may as well give its result the other way round.
/// Keras's attention has such scores.
static Tensor swapFactors(TransposeOp op, Emitter &emitter) {
  auto product = op.getInput().getDefiningOp<MatMulOp>();
  if (!product || !product->hasOneUse() || product->getBlock() != op->getBlock())
    return {};
  int64_t rank = op.getType().getRank();
  Axes swapped = getAxisRange(0, rank);
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  auto lhs = product.getLhs().getDefiningOp<TransposeOp>();
  auto rhs = product.getRhs().getDefiningOp<TransposeOp>();
  if (op.getPermutation() != ArrayRef(swapped) || !lhs || !rhs)
    return {};
  auto turn = [&](TransposeOp factor) {
    Axes order(factor.getPermutation());
    std::swap(order[rank - 2], order[rank - 1]);
    return emitter.wrap(factor.getInput()).transpose(order);
  };
  Tensor left = turn(rhs);
  return matmul(left, turn(lhs));
}

static Tensor simplify(TransposeOp op, Emitter &emitter) {
  Tensor joined = joinTransposes(op, emitter);
  return joined ? joined : swapFactors(op, emitter);
}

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

/// Whether `tensor` is a product of two computed matrices, or a few element-wise steps after one. In 16
/// bits each of those has two conversions.
static bool followsProduct(Value tensor, int steps = 12) {
  if (!tensor.hasOneUse())
    return false;
  if (auto product = tensor.getDefiningOp<MatMulOp>())
    return !product.getRhs().getDefiningOp<ConstantOp>();
  auto map = tensor.getDefiningOp<MapOp>();
  return map && steps > 0 &&
         llvm::any_of(map.getInputs(), [&](Value input) { return followsProduct(input, steps - 1); });
}

/// Repeats each dynamic axis that turns out to have one element.
static Tensor stretch(Tensor x, ArrayRef<Size> shape) {
  Emitter &emitter = x.getEmitter();
  if (getSplatSource(x.getValue()))
    return emitter.wrap(getSplatSource(x.getValue())).broadcastTo(shape);
  Axes axes = getAxisRange(0, x.rank());
  Axes stretched = llvm::filter_to_vector<6>(axes, [&](int64_t axis) { return x.size(axis) != shape[axis]; });
  if (stretched.empty())
    return x;
  if (!followsProduct(x.getValue()))
    return emitter.create<BroadcastOp>(x.element(), shape, x.getValue(), axes, stretched);
  if (auto map = x.getValue().getDefiningOp<MapOp>()) {
    auto inputs = llvm::map_to_vector(
        map.getInputs(), [&](Value input) { return stretch(emitter.wrap(input), shape).getValue(); });
    return emitter.create<MapOp>(x.element(), shape, map.getFunction(), inputs);
  }
  auto product = x.getValue().getDefiningOp<MatMulOp>();
  auto stretchFactor = [&](Value factor, int64_t depthAxis) {
    Shape wanted(shape);
    wanted[depthAxis] = emitter.wrap(factor).size(depthAxis);
    return stretch(emitter.wrap(factor), wanted).getValue();
  };
  Value left = stretchFactor(product.getLhs(), x.rank() - 1);
  return emitter.create<MatMulOp>(x.element(), shape, left, stretchFactor(product.getRhs(), x.rank() - 2));
}

/// Attention's scores may have to be stretched to a mask of other dynamic sizes. Stretching the factors
/// instead leaves nothing between the product and its softmax.
static Tensor simplify(BroadcastOp op, Emitter &emitter) {
  Value source = op.getInput();
  if (source.hasOneUse() && isUnitReshape(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  ArrayRef<int64_t> from = getTensorType(source).getShape();
  auto realAxes =
      llvm::make_filter_range(llvm::seq(std::ssize(from)), [&](int64_t axis) { return from[axis] != 1; });
  bool onlyStretches = from == op.getType().getShape() && llvm::equal(realAxes, op.getAxes());
  if (op.getStretch().empty() || !onlyStretches || !followsProduct(source) ||
      source.getParentBlock() != op->getBlock())
    return {};
  return stretch(emitter.wrap(source), emitter.wrap(op).shape());
}

namespace {
struct SimplifyPass : impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override {
    rewritePrimitives(getOperation(), [](Operation *op, Emitter &emitter) {
      return llvm::TypeSwitch<Operation *, Tensor>(op)
          .Case<MapOp, TransposeOp, ConcatOp, ReshapeOp, ConvOp, BroadcastOp>(
              [&](auto typed) { return simplify(typed, emitter); })
          .Default(Tensor());
    });
  }
};
} // namespace

} // namespace sluice
