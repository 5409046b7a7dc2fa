#include "compiler/backend/cuda/Operands.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

/// The axis along which the elements of a view are neighbours in memory, as far as can be told.
static int64_t findFastAxis(Value tensor) {
  Operation *view = tensor.getDefiningOp();
  if (auto transpose = dyn_cast_or_null<TransposeOp>(view))
    return llvm::find(transpose.getPermutation(), findFastAxis(transpose.getInput())) -
           transpose.getPermutation().begin();
  if (auto broadcast = dyn_cast_or_null<BroadcastOp>(view); broadcast && !broadcast.getAxes().empty())
    return broadcast.getAxes()[findFastAxis(broadcast.getInput())];
  if (auto slice = dyn_cast_or_null<SliceOp>(view))
    return findFastAxis(slice.getInput());
  ArrayRef<int64_t> shape = getTensorType(tensor).getShape();
  int64_t axis = std::ssize(shape) - 1;
  while (axis > 0 && shape[axis] == 1)
    --axis;
  return axis;
}

static Coordinates split(const LaneMath &math, Lanes position, ArrayRef<Int> sizes) {
  Coordinates coordinates(sizes.size());
  for (size_t axis = sizes.size(); axis-- > 1;)
    std::tie(position, coordinates[axis]) = math.divide(position, sizes[axis]);
  coordinates.front() = position;
  return coordinates;
}

static Value evaluateAt(Frame &frame, Value tensor, ArrayRef<Lanes> coordinates, Vector vector) {
  Point point = frame.evaluator.makePoint(tensor, coordinates, vector);
  return frame.evaluator.evaluate(tensor, point);
}

Operands::Operands(Kernel &kernel, Operation *contraction)
    : contraction(contraction), conv(dyn_cast<ConvOp>(contraction)) {
  ProductSizes sizes = getSizes(kernel.sizes);
  Ints leftShape = kernel.sizes.getShape(contraction->getOperand(0));
  int64_t rank = std::ssize(leftShape);
  int64_t rowAxis = conv ? 0 : rank - 2;
  int64_t depthWidth = kernel.getWidth(kernel.sizes.getShape(contraction->getOperand(1))[rank - 2]);
  resultWidth = kernel.getWidth(sizes.columns);
  left = findFastAxis(contraction->getOperand(0)) == rowAxis
             ? Reading{false, kernel.getWidth(leftShape[rowAxis])}
             : Reading{true, depthWidth};
  right = findFastAxis(contraction->getOperand(1)) == rank - 2 ? Reading{true, depthWidth}
                                                               : Reading{false, resultWidth};
}

ProductSizes Operands::getSizes(const Evaluator &evaluator) const {
  Ints result = evaluator.getShape(contraction->getResult(0));
  Ints factor = evaluator.getShape(contraction->getOperand(1));
  Int columns = result.pop_back_val();
  factor.pop_back();
  if (!conv)
    return {product(ArrayRef(result).drop_back()), result.back(), columns, factor.back()};
  int64_t groups = ConvOp(conv).getGroupsAttr().getInt();
  return {groups, product(result), columns / groups, product(factor)};
}

Coordinates Operands::locateMatrix(Frame &frame, Int batch, const Lanes &first, const Lanes &second) const {
  Ints outer = delinearize(batch, ArrayRef(frame.evaluator.getShape(contraction->getResult(0))).drop_back(2));
  Coordinates coordinates(outer.begin(), outer.end());
  coordinates.append({first, second});
  return coordinates;
}

/// In the gradient of a filter the images are neighbours in memory, so they are among the rows too.
Coordinates Operands::locatePixel(Frame &frame, const Lanes &row, Vector vector) const {
  Ints shape = frame.evaluator.getShape(contraction->getResult(0));
  shape.pop_back();
  int64_t turn = left.isAlongDepth ? 0 : 1;
  std::ranges::rotate(shape, shape.begin() + turn);
  Coordinates pixel = split(LaneMath(frame.code, vector), row, shape);
  std::ranges::rotate(pixel, pixel.end() - turn);
  return pixel;
}

Coordinates Operands::locateTap(Frame &frame, const Lanes &depth, Vector vector) const {
  return split(LaneMath(frame.code, vector), depth,
               ArrayRef(frame.evaluator.getShape(contraction->getOperand(1))).drop_back());
}

/// The number of a channel among those of all groups.
static Lanes locateChannel(Frame &frame, Int group, Int channels, const Lanes &inGroup, Vector vector) {
  Lanes channel = LaneMath(frame.code, vector).add(inGroup, group * channels);
  channel.isAligned = inGroup.isAligned;
  return channel;
}

Value Operands::loadLeft(Frame &frame, Int batch, const Lanes &row, const Lanes &depth, Vector vector) const {
  if (!conv)
    return evaluateAt(frame, contraction->getOperand(0), locateMatrix(frame, batch, row, depth), vector);
  Coordinates window = locatePixel(frame, row, vector);
  Coordinates tap = locateTap(frame, depth, vector);
  Int channels = frame.evaluator.getShape(contraction->getOperand(1))[tap.size() - 1];
  window.push_back(locateChannel(frame, batch, channels, tap.back(), vector));
  return frame.evaluator.evaluateTap(conv, window, tap, vector);
}

Value Operands::loadRight(Frame &frame, Int batch, const Lanes &column, const Lanes &depth,
                          Vector vector) const {
  if (!conv)
    return evaluateAt(frame, contraction->getOperand(1), locateMatrix(frame, batch, depth, column), vector);
  Coordinates coordinates = locateTap(frame, depth, vector);
  coordinates.push_back(locateChannel(frame, batch, getSizes(frame.evaluator).columns, column, vector));
  return evaluateAt(frame, contraction->getOperand(1), coordinates, vector);
}

Point Operands::locateResult(Frame &frame, Int batch, Int row, const Lanes &column, Vector vector) const {
  Coordinates coordinates = conv ? locatePixel(frame, row, vector) : locateMatrix(frame, batch, row, column);
  if (conv)
    coordinates.push_back(locateChannel(frame, batch, getSizes(frame.evaluator).columns, column, vector));
  return frame.evaluator.makePoint(contraction->getResult(0), coordinates, vector);
}

} // namespace sluice::cuda
