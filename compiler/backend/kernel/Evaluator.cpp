#include "compiler/backend/kernel/Evaluator.h"

#include "compiler/backend/kernel/Functions.h"
#include "compiler/backend/kernel/LongSum.h"
#include "dialects/prim/Functions.h"
#include "dialects/prim/Visit.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::codegen {

/// The conditions under which elements exist. Those that are the same for all lanes become a branch, and the
/// others a mask.
class Evaluator::Guard {
public:
  Guard(Code &code, Vector vector) : vector(vector), code(code) {}

  void requireInside(const Lanes &index, Int size) {
    if (index.isUniform()) {
      forAll = forAll * isInside(index.base, size);
      return;
    }
    Value inside = LaneMath(code, vector).areInside(index, size);
    vector.mask = vector.mask ? arith::AndIOp::create(code, vector.mask, inside) : inside;
    narrowsMask = true;
  }

  Vector vector;
  Int forAll = 1;
  bool narrowsMask = false;

private:
  Code &code;
};

Int Evaluator::getScalar(Value scalar) const {
  std::optional<int64_t> known = getKnownInteger(scalar);
  return known ? Int(*known) : code.toInt(arguments.lookup(scalar));
}

Ints Evaluator::getShape(Value tensor) const {
  return llvm::map_to_vector<4>(getExtents(tensor), [&](const Extent &extent) {
    return extent.value ? getScalar(extent.value) : Int(extent.fixed);
  });
}

template <typename List>
static List dropUnitAxes(Value tensor, ArrayRef<typename List::value_type> perAxis) {
  List kept;
  for (auto [size, item] : llvm::zip_equal(getTensorType(tensor).getShape(), perAxis))
    if (size != 1)
      kept.push_back(item);
  return kept;
}

Ints Evaluator::getRealShape(Value tensor) const { return dropUnitAxes<Ints>(tensor, getShape(tensor)); }

Point Evaluator::makePoint(Value tensor, ArrayRef<Lanes> coordinates, Vector vector) const {
  return {vector, dropUnitAxes<Coordinates>(tensor, coordinates)};
}

Coordinates Evaluator::getCoordinates(Value tensor, const Point &point) const {
  Coordinates all;
  ArrayRef<Lanes> rest = point.coordinates;
  for (int64_t size : getTensorType(tensor).getShape())
    all.push_back(size == 1 ? Lanes() : rest.consume_front());
  return all;
}

Lanes Evaluator::getPosition(Value tensor, const Point &point) const {
  return point.position ? *point.position
                        : LaneMath(code, point.vector).linearize(point.coordinates, getRealShape(tensor));
}

Point Evaluator::reshapePoint(const Point &point, Value from, Value to) const {
  Point reshaped{.vector = point.vector, .position = getPosition(from, point)};
  // An argument needs only the position. What else goes unused, LLVM removes.
  if (!isInMemory(skipReshapes(to)) && !point.coordinates.empty())
    reshaped.coordinates =
        LaneMath(code, point.vector).reshape(point.coordinates, getRealShape(from), getRealShape(to));
  else if (hasExtents(to))
    reshaped.coordinates.resize(getRealShape(to).size());
  return reshaped;
}

Point Evaluator::transposePoint(const Point &point, TransposeOp transpose) const {
  Coordinates inner = getCoordinates(transpose.getInput(), point);
  auto outer = llvm::map_to_vector(transpose.getPermutation(), [&](int64_t axis) { return inner[axis]; });
  return makePoint(transpose, outer, point.vector);
}

/// Each row of this input follows those of the earlier inputs in a row of the result.
Lanes Evaluator::locateInConcat(ConcatOp concat, size_t input, Value part, const Point &point) const {
  auto getRowLength = [&](Value tensor) {
    return product(ArrayRef(getShape(tensor)).drop_front(concat.getAxis()));
  };
  Int start = 0;
  for (Value earlier : concat.getInputs().take_front(input))
    start = start + getRowLength(earlier);
  LaneMath math(code, point.vector);
  size_t outerRank = withoutUnits(ArrayRef(getExtents(part)).take_front(concat.getAxis())).size();
  Ints shape = getRealShape(part);
  ArrayRef<Lanes> coordinates = point.coordinates;
  Lanes row = math.linearize(coordinates.take_front(outerRank), ArrayRef(shape).take_front(outerRank));
  Lanes column = math.linearize(coordinates.drop_front(outerRank), ArrayRef(shape).drop_front(outerRank));
  return math.add(math.multiply(row, getRowLength(concat)), math.add(column, start));
}

Point Evaluator::lookThrough(Operation *view, const Point &point) const {
  Value input = view->getOperand(0);
  if (isa<ReshapeOp>(view))
    return reshapePoint(point, view->getResult(0), input);
  if (getTensorType(input).getRank() == 0)
    return {point.vector};

  LaneMath math(code, point.vector);
  Coordinates outer = getCoordinates(view->getResult(0), point);
  Coordinates inner(getTensorType(input).getRank());
  if (auto broadcast = dyn_cast<BroadcastOp>(view)) {
    for (auto [coordinate, axis] : llvm::zip_equal(inner, broadcast.getAxes()))
      coordinate = outer[axis];
    for (int64_t axis : broadcast.getStretch())
      inner[axis] = math.multiply(inner[axis], 1 - isEqual(getShape(input)[axis], 1));
  } else if (auto transpose = dyn_cast<TransposeOp>(view)) {
    for (auto [coordinate, axis] : llvm::zip_equal(outer, transpose.getPermutation()))
      inner[axis] = coordinate;
  } else {
    auto slice = cast<SliceOp>(view);
    for (auto [axis, start, stride] : llvm::enumerate(slice.getStarts(), slice.getStrides()))
      inner[axis] = math.add(math.multiply(outer[axis], stride), getScalar(start));
  }
  return makePoint(input, inner, point.vector);
}

std::pair<Value, Lanes> Evaluator::locate(Value tensor, const Point &point) const {
  if (isInMemory(tensor))
    return {arguments.lookup(tensor), getPosition(tensor, point)};
  Operation *view = tensor.getDefiningOp();
  return locate(view->getOperand(0), lookThrough(view, point));
}

Value Evaluator::evaluate(Value tensor, Point &point) {
  if (Value value = bound.lookup(tensor))
    return value;
  if (Value value = point.known.lookup(tensor))
    return value;
  Value value;
  if (auto found = defined.find(tensor); found != defined.end()) {
    value = found->second(point);
  } else if (isInMemory(tensor)) {
    auto [pointer, offsets] = locate(tensor, point);
    Value stored = LaneMath(code, point.vector).load(getMemoryType(getElement(tensor)), pointer, offsets);
    value = fromMemory(code, stored, getElement(tensor));
  } else if (isUnitReshape(tensor.getDefiningOp())) {
    value = evaluate(tensor.getDefiningOp()->getOperand(0), point);
  } else {
    value = compute(tensor.getDefiningOp(), point);
  }
  point.known[tensor] = value;
  return value;
}

void Evaluator::prefetch(Value tensor, const Point &point, int64_t lineBytes) const {
  if (isInMemory(tensor)) {
    auto [pointer, offsets] = locate(tensor, point);
    Type element = getElement(tensor);
    if (!offsets.irregular && offsets.step.is(1))
      for (int64_t lane = 0; lane < point.vector.width; lane += lineBytes / getElementBytes(element))
        code.prefetch(code.advance(pointer, getMemoryType(element), offsets.base + lane));
  } else if (Operation *op = tensor.getDefiningOp(); isa<MapOp>(op) || isUnitReshape(op)) {
    for (Value operand : getTensorOperands(op))
      prefetch(operand, point, lineBytes);
  } else if (isa<View>(op)) {
    prefetch(op->getOperand(0), lookThrough(op, point), lineBytes);
  }
}

Value Evaluator::evaluateAt(Value tensor, ArrayRef<Lanes> coordinates, Vector vector) {
  Point point = makePoint(tensor, coordinates, vector);
  return evaluate(tensor, point);
}

Value Evaluator::evaluateOr(Value tensor, ArrayRef<Lanes> coordinates, const Guard &guard, Value otherwise) {
  if (getTensorType(tensor).hasStaticShape() && getTensorType(tensor).getNumElements() == 0)
    return otherwise;
  LaneMath math(code, guard.vector);
  Value found;
  auto whenInside = [&] {
    found = evaluateAt(tensor, coordinates, guard.vector);
    if (guard.narrowsMask)
      found =
          applyFunction(code, Function::Select, getElement(tensor), {guard.vector.mask, found, otherwise});
    if (isa<VectorType>(otherwise.getType()))
      found = math.spread(found);
    return Values{found};
  };
  auto whenOutside = [&] {
    return Values{found && isa<VectorType>(found.getType()) ? math.spread(otherwise) : otherwise};
  };
  // Lanes that are masked out may read uniform addresses, which an empty tensor does not have.
  Int exists = guard.narrowsMask ? 0 < product(getShape(tensor)) : Int(1);
  return code.ifElse(guard.forAll * exists, whenInside, whenOutside).front();
}

template <>
Value Evaluator::compute(ConstantOp op, Point &) {
  if (isa<ComplexType>(getElement(op))) {
    auto parts = cast<ArrayAttr>(cast<DenseElementsAttr>(op.getValue()).getSplatValue<Attribute>());
    Values values = {makeScalar(code, cast<TypedAttr>(parts[0])),
                     makeScalar(code, cast<TypedAttr>(parts[1]))};
    return applyFunction(code, Function::Complex, values.front().getType(), values);
  }
  return makeScalar(code, cast<DenseElementsAttr>(op.getValue()).getSplatValue<TypedAttr>());
}

template <>
Value Evaluator::compute(IotaOp op, Point &point) {
  Lanes index = getCoordinates(op, point).front();
  return index.isUniform() ? code.toValue(index.base) : LaneMath(code, point.vector).toVector(index);
}

template <>
Value Evaluator::compute(FromScalarsOp op, Point &point) {
  Values scalars;
  for (Value scalar : op.getScalars())
    scalars.push_back(code.toValue(getScalar(scalar)));
  Value size =
      LaneMath(code, point.vector).load(code.getI64Type(), code.makeArray(scalars), getPosition(op, point));
  return applyFunction(code, Function::Convert, code.getI64Type(), size, getElement(op));
}

/// Fusing is decided here and not left to LLVM, so that an element which is computed twice gets the same
/// bits. Codes are to be the same on all processors, and some cannot fuse.
static MapOp getFusableProduct(MapOp sum, unsigned operand) {
  if (llvm::any_of(sum->getBlock()->getOps<MapOp>(),
                   [](MapOp map) { return map.getFunction() == Function::Saturate; }))
    return nullptr;
  auto product = sum.getInputs()[operand].getDefiningOp<MapOp>();
  bool isReal = getElement(sum).isF32() || getElement(sum).isF64();
  return isReal && sum.getFunction() == Function::Add && product && product.getFunction() == Function::Mul &&
                 product->hasOneUse()
             ? product
             : nullptr;
}

template <>
Value Evaluator::compute(MapOp op, Point &point) {
  for (unsigned operand = 0; operand < op.getInputs().size(); ++operand) {
    if (MapOp product = getFusableProduct(op, operand)) {
      Value a = evaluate(product.getInputs()[0], point);
      Value b = evaluate(product.getInputs()[1], point);
      return multiplyAdd(code, a, b, evaluate(op.getInputs()[1 - operand], point));
    }
  }
  Values operands;
  for (Value input : op.getInputs())
    operands.push_back(evaluate(input, point));
  Value model = op.getFunction() == Function::Dequantize ? op.getInputs().front() : op.getInputs().back();
  return applyFunction(code, op.getFunction(), getElement(model), operands, getElement(op));
}

template <>
Value Evaluator::compute(PadOp op, Point &point) {
  LaneMath math(code, point.vector);
  Guard guard(code, point.vector);
  Coordinates coordinates = getCoordinates(op, point);
  Ints inputShape = getShape(op.getInput());
  for (auto [axis, coordinate, size, stride] : llvm::enumerate(coordinates, getShape(op), op.getStrides())) {
    Int low = getScalar(op.getLows()[axis]);
    if (low.is(0) && stride == 1 && size.isSame(inputShape[axis]))
      continue;
    // A negative coordinate is a huge unsigned one, and so is its quotient.
    auto [index, gap] = math.divide(math.add(coordinate, 0 - low), stride);
    guard.requireInside(index, inputShape[axis]);
    guard.requireInside(gap, 1);
    coordinate = index;
  }
  return evaluateOr(op.getInput(), coordinates, guard, evaluateAt(op.getPadding(), {}, point.vector));
}

template <>
Value Evaluator::compute(GatherOp op, Point &point) {
  Coordinates coordinates = getCoordinates(op, point);
  auto *first = coordinates.begin() + op.getAxis();
  auto *last = first + op.getIndices().getType().getRank();
  Value chosen = applyFunction(code, Function::Convert, getElement(op.getIndices()),
                               evaluateAt(op.getIndices(), {first, last}, point.vector), code.getI64Type());
  Lanes index = isa<VectorType>(chosen.getType()) ? Lanes(chosen) : Lanes(code.toInt(chosen));
  coordinates.insert(coordinates.erase(first, last), index);
  Guard guard(code, point.vector);
  guard.requireInside(index, getShape(op.getInput())[op.getAxis()]);
  return evaluateOr(op.getInput(), coordinates, guard, code.getZero(getRegisterType(getElement(op))));
}

/// Transposes each block of `interleaved` rows of a panel, in one direction or the other. The last two
/// coordinates are the row and the lane.
static void interleave(const LaneMath &math, Coordinates &coordinates, int64_t interleaved, int64_t width,
                       bool isToMemory) {
  if (interleaved == 1)
    return;
  Lanes &row = coordinates[coordinates.size() - 2];
  Lanes &lane = coordinates.back();
  auto [block, within] = math.divide(row, interleaved);
  if (isToMemory)
    std::tie(within, lane) = math.divide(math.add(math.multiply(lane, interleaved), within), width);
  else
    std::tie(lane, within) = math.divide(math.add(math.multiply(within, width), lane), interleaved);
  row = math.add(math.multiply(block, interleaved), within);
}

template <>
Value Evaluator::compute(PackOp op, Point &point) {
  LaneMath math(code, point.vector);
  int64_t groups = op.getGroupsAttr().getInt();
  int64_t width = op.getType().getShape().back();
  Int columns = getShape(op.getInput()).back() / groups;
  Coordinates coordinates = getCoordinates(op, point);
  interleave(math, coordinates, static_cast<int64_t>(op.getInterleaved()), width, /*isToMemory=*/false);
  Lanes group;
  Lanes panel = coordinates[op.getAxis()];
  if (groups > 1)
    std::tie(group, panel) = math.divide(panel, ceilDiv(columns, width));
  Lanes column = math.add(math.multiply(panel, width), coordinates.back());
  column.isAligned = coordinates.back().isAligned && width % point.vector.width == 0;
  coordinates.erase(coordinates.begin() + op.getAxis());
  coordinates.back() = math.add(math.multiply(group, columns), column);

  Guard guard(code, point.vector);
  if (!(columns % width).is(0))
    guard.requireInside(column, columns);
  return evaluateOr(op.getInput(), coordinates, guard, code.getZero(getRegisterType(getElement(op))));
}

template <>
Value Evaluator::compute(UnpackOp op, Point &point) {
  LaneMath math(code, point.vector);
  int64_t width = op.getInput().getType().getShape().back();
  Int columns = getShape(op).back() / op.getGroupsAttr().getInt();
  Coordinates coordinates = getCoordinates(op, point);
  auto [group, column] = math.divide(coordinates.back(), columns);
  auto [panel, lane] = math.divide(column, width);
  coordinates.back() = lane;
  interleave(math, coordinates, static_cast<int64_t>(op.getInterleaved()), width, /*isToMemory=*/true);
  coordinates.insert(coordinates.begin() + op.getAxis(),
                     math.add(math.multiply(group, ceilDiv(columns, width)), panel));
  return evaluateAt(op.getInput(), coordinates, point.vector);
}

/// Nested loops with `trips` iterations, which carry one vector. `step` combines it with one term.
Value Evaluator::accumulate(Function combiner, ArrayRef<Int> trips, Value initial, Vector vector,
                            llvm::function_ref<Value(ArrayRef<Int>, Value)> step) {
  LaneMath math(code, vector);
  Values start = {math.spread(initial)};
  LongSum sum(code, combiner, start, product(trips));
  Ints indices(trips.size());
  auto nest = [&](auto &self, size_t depth, ValueRange running) -> Values {
    if (depth == trips.size())
      return {math.spread(step(indices, running.front()))};
    auto loop = [&](Int begin, Int end, ValueRange before) {
      return code.forCarrying(begin, end, 1, before, [&](Int index, ValueRange carried) {
        indices[depth] = index;
        return self(self, depth + 1, carried);
      });
    };
    // A huge loop must not go round an empty one.
    Int count = depth == 0 ? trips.front() * hasElements(trips.drop_front()) : trips[depth];
    return depth + 1 == trips.size() ? sum.add(count, running, loop) : loop(0, count, running);
  };
  return sum.finish(nest(nest, 0, start)).front();
}

template <>
Value Evaluator::compute(ReduceOp op, Point &point) {
  Type element = getElement(op);
  Ints shape = getShape(op.getInput());
  auto trips = llvm::map_to_vector(op.getAxes(), [&](int64_t axis) { return shape[axis]; });
  Value identity = makeScalar(code, getIdentity(op.getFunction(), element));
  return accumulate(op.getFunction(), trips, identity, point.vector, [&](ArrayRef<Int> indices, Value total) {
    Coordinates coordinates = getCoordinates(op, point);
    for (auto [axis, index] : llvm::zip_equal(op.getAxes(), indices))
      coordinates.insert(coordinates.begin() + axis, index);
    return applyFunction(code, op.getFunction(), element,
                         {total, evaluateAt(op.getInput(), coordinates, point.vector)});
  });
}

template <>
Value Evaluator::compute(PoolOp op, Point &point) {
  LaneMath math(code, point.vector);
  Type element = getElement(op);
  Ints shape = getShape(op.getInput());
  Ints resultShape = getShape(op);
  Value identity = makeScalar(code, getIdentity(op.getFunction(), element));
  auto addTap = [&](ArrayRef<Int> taps, Value total) {
    Guard guard(code, point.vector);
    Coordinates coordinates = getCoordinates(op, point);
    for (auto [axis, coordinate, stride] : llvm::enumerate(coordinates, op.getStrides())) {
      Int offset = taps[axis] * op.getDilations()[axis] - getScalar(op.getLows()[axis]);
      coordinate = math.add(math.multiply(coordinate, stride), offset);
      if (!offset.is(0) || stride != 1 || !shape[axis].isSame(resultShape[axis]))
        guard.requireInside(coordinate, shape[axis]);
    }
    Value tap = evaluateOr(op.getInput(), coordinates, guard, identity);
    if (op.getFunction() != Function::Max)
      return applyFunction(code, op.getFunction(), element, {total, tap});
    Value isLarger = applyFunction(code, Function::Lt, element, {total, tap});
    return applyFunction(code, Function::Select, element, {isLarger, tap, total});
  };
  return accumulate(op.getFunction(), Ints(op.getWindow()), identity, point.vector, addTap);
}

Value Evaluator::addProduct(Operation *contraction, Value a, Value b, Value sum) {
  ContractionTypes types = cast<Contraction>(contraction).getTypes();
  return multiplyAdd(code, types, a, widenRight(code, types, b), sum);
}

template <>
Value Evaluator::compute(MatMulOp op, Point &point) {
  Value zero = code.getZero(getRegisterType(getElement(op)));
  return accumulate(Function::Add, getShape(op.getLhs()).back(), zero, point.vector,
                    [&](ArrayRef<Int> depth, Value sum) {
                      Coordinates left = getCoordinates(op, point);
                      Coordinates right = left;
                      left.back() = right[right.size() - 2] = depth.front();
                      Value a = evaluateAt(op.getLhs(), left, point.vector);
                      return addProduct(op, a, evaluateAt(op.getRhs(), right, point.vector), sum);
                    });
}

Value Evaluator::evaluateTap(ConvOp op, Coordinates window, ArrayRef<Lanes> taps, Vector vector) {
  LaneMath math(code, vector);
  Guard guard(code, vector);
  Ints inputShape = getShape(op.getInput());
  for (auto [axis, stride, dilation] : llvm::enumerate(op.getStrides(), op.getDilations())) {
    Int low = op.getLows().empty() ? 0 : getScalar(op.getLows()[axis]);
    Lanes offset = math.add(math.multiply(taps[axis], dilation), 0 - low);
    window[axis + 1] = math.add(math.multiply(window[axis + 1], stride), offset);
    if (!op.getLows().empty())
      guard.requireInside(window[axis + 1], inputShape[axis + 1]);
  }
  return evaluateOr(op.getInput(), window, guard, code.getZero(getRegisterType(getElement(op.getInput()))));
}

template <>
Value Evaluator::compute(ConvOp op, Point &point) {
  LaneMath math(code, point.vector);
  Ints filterShape = getShape(op.getFilter());
  Coordinates output = getCoordinates(op, point);
  int64_t groups = op.getGroupsAttr().getInt();
  Lanes group = groups == 1 ? Lanes() : math.divide(output.back(), filterShape.back() / groups).first;
  ArrayRef<Int> trips = ArrayRef(filterShape).drop_back();
  Value zero = code.getZero(getRegisterType(getElement(op)));
  return accumulate(Function::Add, trips, zero, point.vector, [&](ArrayRef<Int> taps, Value sum) {
    Coordinates window = output;
    window.back() = math.add(math.multiply(group, trips.back()), taps.back());
    Coordinates filter(taps.begin(), taps.end());
    Value pixel = evaluateTap(op, window, filter, point.vector);
    filter.push_back(output.back());
    return addProduct(op, pixel, evaluateAt(op.getFilter(), filter, point.vector), sum);
  });
}

Value Evaluator::compute(Operation *op, Point &point) {
  return visitPrimitive<Value>(op, [&]<typename Op>(Op typed) -> Value {
    if constexpr (llvm::is_one_of<Op, ConcatOp, ScanOp, ScatterOp, WinogradOp>::value) {
      llvm_unreachable("it is the root of a kernel of its own");
    } else if constexpr (llvm::is_one_of<Op, ReshapeOp, BroadcastOp, TransposeOp, SliceOp>::value) {
      Point inner = lookThrough(typed, point);
      return evaluate(typed.getInput(), inner);
    } else {
      return compute<Op>(typed, point);
    }
  });
}

bool isPurelyElementwise(Block &body) {
  return llvm::all_of(body.without_terminator(), [](Operation &op) {
    auto broadcast = dyn_cast<BroadcastOp>(op);
    return isa<MapOp, ReshapeOp, ConstantOp, arith::ConstantOp>(op) ||
           (broadcast && broadcast.getAxes().empty());
  });
}

} // namespace sluice::codegen
