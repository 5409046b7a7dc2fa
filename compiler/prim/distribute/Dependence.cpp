#include "compiler/prim/distribute/Dependence.h"

#include <cmath>

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

using enum Dependence::Kind;

Dependence Dependence::with(Taint more) const {
  Dependence result = *this;
  result.taint = std::max(taint, more);
  return result;
}

/// Integers that mix rows are mostly offsets into a flattened batch.
Dependence Dependence::mix(Type element) const {
  return Dependence{.kind = kind == None ? None : Unknown, .taint = taint}.with(
      isa<IntegerType>(element) ? Position : Mixed);
}

std::optional<double> getSplatNumber(Value tensor) {
  ConstantOp source = getSplatSource(tensor);
  if (!source)
    source = tensor.getDefiningOp<ConstantOp>();
  auto elements = source ? dyn_cast<DenseIntOrFPElementsAttr>(source.getValue()) : nullptr;
  if (!elements || !elements.isSplat() || !elements.getElementType().isIntOrFloat())
    return std::nullopt;
  if (isa<FloatType>(elements.getElementType()))
    return elements.getSplatValue<APFloat>().convertToDouble();
  return elements.getSplatValue<APInt>().signedRoundToDouble();
}

/// What is known of any element-wise result, apart from its degree. Two reductions stay one only if they are
/// alike.
static Dependence merge(const Dependence &a, const Dependence &b) {
  auto getStrength = [](const Dependence &value) {
    constexpr Dependence::Kind kOrder[] = {None, Reduced, Unknown, OneRow, Rows};
    return value.isUniform ? 1 : 2 * (llvm::find(kOrder, value.kind) - kOrder);
  };
  auto [weaker, stronger] = getStrength(b) > getStrength(a) ? std::pair(a, b) : std::pair(b, a);
  Dependence result = stronger.with(weaker.taint);
  result.known = Dependence::Any;
  if (weaker.kind == Reduced && (stronger.kind != Reduced || weaker.combiner != stronger.combiner)) {
    result.kind = stronger.kind == Reduced ? Unknown : stronger.kind;
    return result.with(Dependence::Mixed);
  }
  if (weaker.hasOwnRows() && weaker.place.axis != stronger.place.axis)
    return {.kind = Unknown, .taint = Dependence::Mixed};
  if (weaker.hasOwnRows())
    result.place.outer = std::max(weaker.place.outer, stronger.place.outer);
  return result;
}

Dependence join(const Dependence &a, const Dependence &b) {
  if (a == b || b.known == Dependence::Zero)
    return a.known == Dependence::True && a != b ? merge(a, b) : a;
  if (a.known == Dependence::Zero && b.known == Dependence::Any)
    return b;
  Dependence result = merge(a, b);
  return a.degree == b.degree ? result : result.with(Dependence::Position);
}

/// With a fixed batch, only its divisor tells a mean from a sum.
static Dependence divideByConstant(Dependence sum, double divisor, int64_t batch) {
  auto isNear = [&](double number) { return std::abs(divisor - number) < 1e-3 * std::min(number, 10.0); };
  auto rows = static_cast<double>(batch);
  // Half a sum is no mean of two rows.
  if (isNear(static_cast<double>(sum.terms)) || (batch > 2 && isNear(rows))) {
    sum.degree = 0;
    return sum;
  }
  bool mayBeEither = isNear(std::round(divisor / rows) * rows);
  return mayBeEither ? Dependence{.kind = Unknown, .taint = Dependence::Mixed} : sum;
}

static Dependence multiply(MapOp map, const Dependence &a, const Dependence &b, int64_t fixedBatch) {
  bool divides = map.getFunction() == Function::Div;
  Type element = map.getType().getElementType();
  Dependence result = merge(a, b);
  result.degree = divides ? a.degree - b.degree : a.degree + b.degree;
  if (result.kind != Reduced)
    return result;
  bool isLinear = result.combiner == Function::Add && (a.kind != Reduced || b.kind != Reduced) &&
                  (!divides || (b.kind != Reduced && isa<FloatType>(element)));
  if (!isLinear)
    return result.mix(element);
  std::optional<double> number = getSplatNumber(map.getInputs()[a.kind == Reduced ? 1 : 0]);
  if (fixedBatch == 0 || result.degree != 1 || !number || *number == 0)
    return result;
  return divideByConstant(result, std::abs(divides ? *number : 1 / *number), fixedBatch);
}

/// Whether the function of a reduction over all rows is the same reduction of its results for the batches.
static bool commutes(MapOp map, ArrayRef<Dependence> operands, Function combiner) {
  bool isExtreme = combiner == Function::Max || combiner == Function::Min;
  Type from = getTensorType(map.getInputs().front()).getElementType();
  Type to = map.getType().getElementType();
  switch (map.getFunction()) {
  case Function::Convert:
    return isa<FloatType>(to) || (isa<IntegerType>(from) && !to.isInteger(1));
  case Function::Add:
    return combiner == Function::Add ||
           (isExtreme && std::ranges::count(operands, Reduced, &Dependence::kind) == 1);
  case Function::Sub:
  case Function::Neg:
  case Function::Complex:
    return combiner == Function::Add;
  default:
    return isExtreme && map.getFunction() == combiner;
  }
}

/// A guard against a division by the number of rows never applies.
static std::optional<bool> compareCountWithZero(Function function, const Dependence &a, const Dependence &b) {
  auto isCount = [](const Dependence &value) { return value.kind == None && value.degree > 0; };
  bool isZeroFirst = a.known == Dependence::Zero && isCount(b);
  if (!isZeroFirst && (b.known != Dependence::Zero || !isCount(a)))
    return std::nullopt;
  if (function == Function::Eq || function == Function::Ne)
    return function == Function::Ne;
  return function == Function::Lt || function == Function::Le ? std::optional(isZeroFirst) : std::nullopt;
}

static Dependence select(const Dependence &condition, const Dependence &a, const Dependence &b,
                         Type element) {
  if (condition.known != Dependence::Any)
    return condition.known == Dependence::True ? a : b;
  Dependence chosen = join(a, b);
  if (condition.isConstant())
    return chosen;
  Dependence result = merge(chosen, condition);
  result.degree = chosen.degree;
  return result.kind == Reduced && condition.kind == Reduced ? result.mix(element) : result;
}

Dependence applyFunction(MapOp map, ArrayRef<Dependence> operands, int64_t fixedBatch) {
  Function function = map.getFunction();
  Type element = map.getType().getElementType();
  const Dependence &first = operands.front();
  const Dependence &last = operands.back();
  if (function == Function::Select)
    return select(first, operands[1], last, element);
  if (function == Function::Mul || function == Function::Div)
    return multiply(map, first, last, fixedBatch);
  if (std::optional<bool> truth = compareCountWithZero(function, first, last))
    return {.known = *truth ? Dependence::True : Dependence::Zero};

  Dependence result = join(first, last);
  result.known = Dependence::Any;
  bool keepsDegree = commutes(map, operands, Function::Add);
  if (result.kind == Reduced)
    return commutes(map, operands, result.combiner) ? result : result.mix(element);
  if (keepsDegree || result.degree == 0)
    return result;
  result.degree = 0;
  return result.with(Dependence::Position);
}

} // namespace sluice
