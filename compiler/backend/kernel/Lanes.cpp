#include "compiler/backend/kernel/Lanes.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace sluice::codegen {

template <typename T>
static Value getLaneNumbers(Code &code, int64_t width) {
  auto type = VectorType::get(width, code.getIntegerType(8 * sizeof(T)));
  return arith::ConstantOp::create(code,
                                   DenseIntElementsAttr::get(type, llvm::to_vector(llvm::seq<T>(0, width))));
}

Value LaneMath::spread(Value value) const {
  if (isa<VectorType>(value.getType()))
    return value;
  return vector::BroadcastOp::create(code, VectorType::get(vector.width, value.getType()), value);
}

Value LaneMath::toVector(const Lanes &lanes) const {
  if (lanes.irregular)
    return lanes.irregular;
  Value offsets = arith::MulIOp::create(code, getLaneNumbers<int64_t>(code, vector.width),
                                        spread(code.toValue(lanes.step)));
  return arith::AddIOp::create(code, spread(code.toValue(lanes.base)), offsets);
}

Lanes LaneMath::add(const Lanes &a, const Lanes &b) const {
  if (a.isUniform() && a.base.is(0))
    return b;
  if (b.isUniform() && b.base.is(0))
    return a;
  if (a.irregular || b.irregular)
    return Lanes(arith::AddIOp::create(code, toVector(a), toVector(b)));
  return {a.base + b.base, a.step + b.step};
}

Lanes LaneMath::multiply(const Lanes &a, Int factor) const {
  if (factor.is(1))
    return a;
  if (a.irregular)
    return Lanes(arith::MulIOp::create(code, a.irregular, spread(code.toValue(factor))));
  return {a.base * factor, a.step * factor};
}

std::pair<Lanes, Lanes> LaneMath::divide(const Lanes &a, Int divisor) const {
  if (divisor.is(1))
    return {a, Lanes()};
  if (a.isUniform())
    return {a.base / divisor, a.base % divisor};
  if (a.isAligned && !divisor.is(0) && (divisor % vector.width).is(0))
    return {a.base / divisor, Lanes::getAligned(a.base % divisor)};
  Value dividend = toVector(a);
  Value spreadDivisor = spread(code.toValue(max(divisor, 1)));
  return {Lanes(arith::DivUIOp::create(code, dividend, spreadDivisor)),
          Lanes(arith::RemUIOp::create(code, dividend, spreadDivisor))};
}

Value LaneMath::areInside(const Lanes &index, Int size) const {
  if (index.irregular || !index.step.is(1) || code.symbols.isForGpu())
    return arith::CmpIOp::create(code, arith::CmpIPredicate::ult, toVector(index),
                                 spread(code.toValue(size)));
  // Lanes of 32 bits compare faster than those of an index.
  auto areBelow = [&](Int limit) {
    return makeMask(code, vector.width, min(max(limit - index.base, 0), vector.width));
  };
  Value belowZero = areBelow(0);
  return arith::XOrIOp::create(code, belowZero, areBelow(size));
}

Lanes LaneMath::linearize(ArrayRef<Lanes> coordinates, ArrayRef<Int> sizes) const {
  Lanes position;
  for (auto [coordinate, size] : llvm::zip_equal(coordinates, sizes)) {
    bool startsRow =
        position.isUniform() && (position.base.is(0) || size.getKnown().value_or(1) % vector.width == 0);
    position = add(multiply(position, size), coordinate);
    position.isAligned = startsRow && coordinate.isAligned;
  }
  return position;
}

Coordinates LaneMath::reshape(ArrayRef<Lanes> coordinates, ArrayRef<Int> from, ArrayRef<Int> to) const {
  Coordinates result(to.size());
  // Axes that both shapes start or end with keep their coordinates, and so their lanes.
  size_t end = to.size();
  for (; end > 0 && !from.empty() && from.back().isSame(to[end - 1]); --end) {
    result[end - 1] = coordinates.back();
    coordinates = coordinates.drop_back();
    from = from.drop_back();
  }
  size_t begin = 0;
  for (; begin < end && !from.empty() && from.front().isSame(to[begin]); ++begin) {
    result[begin] = coordinates.front();
    coordinates = coordinates.drop_front();
    from = from.drop_front();
  }
  Lanes position = linearize(coordinates, from);
  for (size_t axis = end; axis-- > begin + 1;)
    std::tie(position, result[axis]) = divide(position, to[axis]);
  if (begin < end)
    result[begin] = position;
  return result;
}

Value LaneMath::gather(Type element, Value pointer, const Lanes &offsets) const {
  auto type = VectorType::get(vector.width, element);
  // Separate loads beat the gather instruction on many processors.
  if (!vector.mask) {
    Values elements;
    for (int64_t lane = 0; lane < vector.width; ++lane) {
      Int offset = offsets.irregular ? code.toInt(vector::ExtractOp::create(code, offsets.irregular, lane))
                                     : offsets.base + offsets.step * lane;
      elements.push_back(code.load(element, code.advance(pointer, element, offset)));
    }
    return vector::FromElementsOp::create(code, type, elements);
  }
  Value addresses = LLVM::GEPOp::create(code, VectorType::get(vector.width, code.getPointerType()), element,
                                        pointer, toVector(offsets));
  return LLVM::masked_gather::create(code, type, addresses, vector.mask, code.getZero(type),
                                     std::min(element.getIntOrFloatBitWidth() / 8, 8U));
}

Value LaneMath::load(Type element, Value pointer, const Lanes &offsets) const {
  if (offsets.isUniform())
    return code.load(element, code.advance(pointer, element, offsets.base));
  if (offsets.irregular)
    return gather(element, pointer, offsets);
  if (offsets.step.is(-1) && !code.symbols.isForGpu()) {
    auto reverse = [&](Value lanes) {
      return vector::ShuffleOp::create(code, lanes, lanes,
                                       llvm::to_vector(llvm::reverse(llvm::seq(vector.width))));
    };
    return reverse(code.load(VectorType::get(vector.width, element),
                             code.advance(pointer, element, offsets.base - (vector.width - 1)),
                             vector.mask ? reverse(vector.mask) : Value()));
  }
  auto loadVector = [&] {
    return Values{code.load(VectorType::get(vector.width, element),
                            code.advance(pointer, element, offsets.base), vector.mask,
                            getAlignment(offsets))};
  };
  return code
      .ifElse(isEqual(offsets.step, 1), loadVector, [&] { return Values{gather(element, pointer, offsets)}; })
      .front();
}

void LaneMath::store(Value value, Value pointer, const Lanes &offsets) const {
  Type element = getElementTypeOrSelf(value);
  Value address = code.advance(pointer, element, offsets.base);
  if (offsets.isUniform()) {
    code.store(getFirstLane(code, value), address);
  } else if (!offsets.irregular && offsets.step.is(1)) {
    code.store(spread(value), address, vector.mask, getAlignment(offsets));
  } else {
    Value addresses = LLVM::GEPOp::create(code, VectorType::get(vector.width, code.getPointerType()), element,
                                          pointer, toVector(offsets));
    LLVM::masked_scatter::create(code, spread(value), addresses,
                                 vector.mask ? vector.mask : makeMask(code, vector.width, vector.width),
                                 std::min(element.getIntOrFloatBitWidth() / 8, 8U));
  }
}

Value getFirstLane(Code &code, Value value) {
  return isa<VectorType>(value.getType()) ? vector::ExtractOp::create(code, value, 0) : value;
}

Value makeMask(Code &code, int64_t width, Int count) {
  Value limit = arith::TruncIOp::create(code, code.getI32Type(), code.toValue(count));
  return arith::CmpIOp::create(code, arith::CmpIPredicate::slt, getLaneNumbers<int32_t>(code, width),
                               LaneMath(code, {width}).spread(limit));
}

VectorLoop VectorLoop::over(Int length, int64_t width) {
  std::optional<int64_t> known = length.getKnown();
  return {width, known ? std::optional(*known % width) : std::nullopt};
}

Values VectorLoop::run(Code &code, Int begin, Int end, ValueRange initial, VectorBody body) const {
  Int wholeEnd = tail == 0 ? end : end - end % width;
  Values carried = code.forCarrying(begin, wholeEnd, width, initial, [&](Int start, ValueRange values) {
    return body(Lanes::getAligned(start), {width}, values);
  });
  if (tail == 0)
    return carried;
  auto runTail = [&] {
    Lanes position(wholeEnd, 1);
    position.isAligned = !tail;
    return body(position, tail ? Vector{*tail} : Vector{width, makeMask(code, width, end - wholeEnd)},
                carried);
  };
  return code.ifElse(wholeEnd < end, runTail, [&] { return carried; });
}

void VectorLoop::run(Code &code, Int begin, Int end,
                     llvm::function_ref<void(const Lanes &, Vector)> body) const {
  run(code, begin, end, {}, [&](const Lanes &position, Vector vector, ValueRange) {
    body(position, vector);
    return Values();
  });
}

} // namespace sluice::codegen
