#include "compiler/prim/quantize/Dequantized.h"
#include "compiler/prim/quantize/Passes.h"
#include "dialects/prim/Codes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_SINKDEQUANTIZEPASS
#include "compiler/prim/quantize/Passes.h.inc"

/// Scales may be repeated to pass a reshape, while each still serves so many codes.
static constexpr int64_t kLeastCodesForScale = 16;

/// The ends of the shortest runs of axes, from these on, that have the same number of elements.
static std::pair<size_t, size_t> findEqualRuns(ArrayRef<Size> from, ArrayRef<Size> to) {
  for (size_t fromEnd = 1; fromEnd <= from.size(); ++fromEnd)
    for (size_t toEnd = 0; toEnd <= to.size(); ++toEnd)
      if (product(from.take_front(fromEnd)) == product(to.take_front(toEnd)))
        return {fromEnd, toEnd};
  return {from.size(), to.size()};
}

/// The scales or zeros of a tensor that is reshaped. Null if there would be too many, as for groups.
static Tensor reshapeParameter(Tensor parameter, ArrayRef<Size> from, ArrayRef<Size> to) {
  int64_t codes = product(from).getStatic();
  Shape own = parameter.shape();
  Shape before;
  Shape after;
  for (ArrayRef<Size> rest = own; !from.empty();) {
    auto [fromEnd, toEnd] = findEqualRuns(from, to);
    bool varies = product(rest.take_front(fromEnd)) != 1;
    llvm::append_range(before, varies ? Shape(from.take_front(fromEnd)) : Shape(fromEnd, 1));
    llvm::append_range(after, varies ? Shape(to.take_front(toEnd)) : Shape(toEnd, 1));
    rest = rest.drop_front(fromEnd);
    from = from.drop_front(fromEnd);
    to = to.drop_front(toEnd);
  }
  after.append(to.size(), 1);
  if (before != own &&
      (ShapedType::isDynamic(codes) || product(before).getStatic() > codes / kLeastCodesForScale))
    return {};
  return parameter.broadcastTo(before).reshape(after);
}

static Tensor sliceParameter(Tensor parameter, SliceOp op) {
  Emitter &emitter = parameter.getEmitter();
  for (int64_t axis = 0; axis < parameter.rank(); ++axis)
    if (parameter.size(axis) != 1)
      parameter = parameter.slice(axis, emitter.sizes.wrap(op.getStarts()[axis]), emitter.wrap(op).size(axis),
                                  op.getStrides()[axis]);
  return parameter;
}

static Tensor gatherParameter(Tensor parameter, GatherOp op) {
  Tensor indices = parameter.getEmitter().wrap(op.getIndices());
  auto axis = static_cast<int64_t>(op.getAxis());
  if (parameter.size(axis) != 1)
    return parameter.gather(indices, axis);
  Shape shape = parameter.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.rank(), 1);
  return parameter.reshape(shape);
}

static Tensor moveParameter(Tensor parameter, Operation *op) {
  Emitter &emitter = parameter.getEmitter();
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return parameter.transpose(transpose.getPermutation());
  if (auto slice = dyn_cast<SliceOp>(op))
    return sliceParameter(parameter, slice);
  if (auto gather = dyn_cast<GatherOp>(op))
    return gatherParameter(parameter, gather);
  return reshapeParameter(parameter, emitter.wrap(op->getOperand(0)).shape(),
                          emitter.wrap(op->getResult(0)).shape());
}

/// Any scales and zeros can go along. An index out of range gives the code 0, which has to stand for zero.
static Tensor sinkThroughView(Operation *op, const Dequantized &input) {
  if (isa<GatherOp>(op) && !input.hasZerosOf(0))
    return {};
  Tensor scales = moveParameter(input.scales, op);
  Tensor zeros = moveParameter(input.zeros, op);
  return scales && zeros ? dequantize(repeatWith(op, input.codes, input.codes.element()), scales, zeros)
                         : Tensor();
}

/// All the operands need one positive scale and one zero point.
static Tensor sinkThroughMix(Operation *op, const Dequantized &first, Emitter &emitter) {
  std::optional<double> scale = getSplatReal(first.scales.getValue());
  std::optional<double> zero = first.findZeroCode();
  if (!scale || *scale <= 0 || !zero)
    return {};
  Tensors codes;
  for (Value operand : getMovedOperands(op)) {
    std::optional<Dequantized> part = Dequantized::find(operand, emitter);
    if (getSplatReal(operand) == 0.0)
      codes.push_back(first.codes.scalar(*zero).broadcastTo(emitter.wrap(operand).shape()));
    else if (part && part->codes.element() == first.codes.element() &&
             getSplatReal(part->scales.getValue()) == scale && part->hasZerosOf(*zero))
      codes.push_back(part->codes);
    else
      return {};
  }
  return dequantize(repeatWith(op, codes, first.codes.element()), *scale, *zero);
}

static Tensor sinkDequantize(Operation *op, Emitter &emitter) {
  if (getMovedOperands(op).empty() && !isa<GatherOp>(op))
    return {};
  std::optional<Dequantized> input = Dequantized::find(op->getOperand(0), emitter);
  if (!input)
    return {};
  return isa<View, GatherOp>(op) ? sinkThroughView(op, *input) : sinkThroughMix(op, *input, emitter);
}

namespace {
struct SinkDequantizePass : impl::SinkDequantizePassBase<SinkDequantizePass> {
  void runOnOperation() override { rewritePrimitives(getOperation(), sinkDequantize); }
};
} // namespace

} // namespace sluice
