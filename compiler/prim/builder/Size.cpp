#include "compiler/prim/builder/Size.h"

#include "compiler/prim/builder/SizeBounds.h"
#include "dialects/prim/PrimOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using arith::CmpIPredicate;

namespace sluice {

/// A larger polynomial becomes an unknown of its own, which bounds the work of each step.
static constexpr size_t kMostTerms = 16;
static constexpr size_t kHighestDegree = 16;
static constexpr size_t kMostBroadcastSizes = 16;

static int64_t addWrapping(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

static int64_t multiplyWrapping(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

OpBuilder SizeAlgebra::getOutermostBuilder(ArrayRef<Value> operands) const {
  OpBuilder outer = builder;
  auto isDefinedHere = [&](Value operand) { return operand.getParentBlock() == outer.getBlock(); };
  while (isa_and_nonnull<scf::IfOp, scf::WhileOp, prim::CustomGradientOp>(outer.getBlock()->getParentOp()) &&
         llvm::none_of(operands, isDefinedHere))
    outer.setInsertionPoint(outer.getBlock()->getParentOp());
  return outer;
}

template <typename Op, typename... Operands>
Value SizeAlgebra::emitOnce(int variant, ArrayRef<Value> key, Operands... operands) {
  SmallVector<const void *> identity = {TypeID::get<Op>().getAsOpaquePointer()};
  for (Value value : key)
    identity.push_back(value.getAsOpaquePointer());
  Value &result = emitted[{variant, identity}];
  if (!result) {
    OpBuilder outer = getOutermostBuilder(key);
    result = Op::create(outer, outer.getUnknownLoc(), operands...);
  }
  return result;
}

template <typename Op>
Value SizeAlgebra::emitBinary(Value a, Value b) {
  return emitOnce<Op>(0, {a, b}, a, b);
}

Size SizeAlgebra::wrap(Value value) {
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant.getSExtValue();
  return {*this, value};
}

Value SizeAlgebra::materialize(Size size) {
  if (size.value)
    return size.value;
  Value &value = constants[size.constant];
  if (!value) {
    OpBuilder outer = getOutermostBuilder({});
    value = arith::ConstantOp::create(outer, outer.getUnknownLoc(), outer.getI64IntegerAttr(size.constant));
  }
  return value;
}

void SizeAlgebra::keepAssumptions(size_t count) {
  while (nonNegative.size() > count)
    nonNegative.pop_back();
}

void SizeAlgebra::assumeNonNegative(Size size) {
  if (size.value)
    size.algebra->nonNegative.insert(size.value);
}

void SizeAlgebra::assumeAxis(Size size) {
  assumeNonNegative(size);
  if (size.value)
    size.algebra->axes.insert(size.value);
}

bool SizeAlgebra::fits(Size size, unsigned bits, int64_t longestAxis) {
  if (!size.value)
    return llvm::isIntN(bits, size.constant);
  Bounds bounds = findBounds(size.value, size.algebra->axes, longestAxis);
  double limit = std::ldexp(1.0, static_cast<int>(bits) - 1);
  return bounds.low >= -limit && bounds.high < limit;
}

Size SizeAlgebra::wrapToInt32(Size size) {
  if (!size.value)
    return static_cast<int32_t>(size.constant);
  if (fits(size, 32, INT32_MAX))
    return size;
  SizeAlgebra &self = *size.algebra;
  Value shifted = self.materialize(size - INT32_MIN);
  return self.wrap(self.emitBinary<arith::AndIOp>(shifted, self.materialize(UINT32_MAX))) + INT32_MIN;
}

SizeAlgebra::Polynomial SizeAlgebra::getPolynomial(Size size) {
  if (!size.value)
    return size.constant == 0 ? Polynomial() : Polynomial{{Monomial(), size.constant}};
  auto [entry, isNew] = polynomials.try_emplace(size.value);
  if (isNew) {
    entry->second = {{Monomial{static_cast<unsigned>(unknowns.size())}, 1}};
    unknowns.push_back(size.value);
  }
  return entry->second;
}

Size SizeAlgebra::fromPolynomial(Polynomial polynomial) {
  std::erase_if(polynomial, [](const auto &term) { return term.second == 0; });
  if (polynomial.empty())
    return 0;
  if (polynomial.size() == 1 && polynomial.begin()->first.empty())
    return polynomial.begin()->second;
  Value &sum = values[polynomial];
  if (sum)
    return {*this, sum};

  bool isSmall = polynomial.size() <= kMostTerms;
  for (const auto &[monomial, coefficient] : llvm::reverse(polynomial)) {
    Value term;
    for (unsigned unknown : monomial)
      term = term ? emitBinary<arith::MulIOp>(term, unknowns[unknown]) : unknowns[unknown];
    if (!term || coefficient != 1)
      term = term ? emitBinary<arith::MulIOp>(term, materialize(coefficient)) : materialize(coefficient);
    sum = sum ? emitBinary<arith::AddIOp>(sum, term) : term;
    isSmall &= monomial.size() <= kHighestDegree;
  }
  if (isSmall)
    polynomials.try_emplace(sum, polynomial);
  return {*this, sum};
}

bool SizeAlgebra::isNonNegative(Size size) {
  if (!size.value)
    return size.constant >= 0;
  SizeAlgebra &self = *size.algebra;
  auto isKnown = [&](unsigned unknown) { return self.nonNegative.contains(self.unknowns[unknown]); };
  return self.nonNegative.contains(size.value) ||
         llvm::all_of(self.getPolynomial(size),
                      [&](const auto &term) { return term.second > 0 && llvm::all_of(term.first, isKnown); });
}

Size SizeAlgebra::add(Size a, Size b) {
  SizeAlgebra *self = a.algebra ? a.algebra : b.algebra;
  if (!self)
    return addWrapping(a.constant, b.constant);
  Polynomial sum = self->getPolynomial(a);
  for (const auto &[monomial, coefficient] : self->getPolynomial(b))
    sum[monomial] = addWrapping(sum[monomial], coefficient);
  Size result = self->fromPolynomial(std::move(sum));
  if (isNonNegative(a) && isNonNegative(b))
    assumeNonNegative(result);
  return result;
}

Size SizeAlgebra::multiply(Size a, Size b) {
  SizeAlgebra *self = a.algebra ? a.algebra : b.algebra;
  if (!self)
    return multiplyWrapping(a.constant, b.constant);
  Polynomial terms;
  for (const auto &[left, leftCoefficient] : self->getPolynomial(a)) {
    for (const auto &[right, rightCoefficient] : self->getPolynomial(b)) {
      Monomial both;
      std::ranges::merge(left, right, std::back_inserter(both));
      terms[both] = addWrapping(terms[both], multiplyWrapping(leftCoefficient, rightCoefficient));
    }
  }
  Size result = self->fromPolynomial(std::move(terms));
  if (isNonNegative(a) && isNonNegative(b))
    assumeNonNegative(result);
  return result;
}

/// Long division, which gives up as soon as a term leaves a remainder.
std::optional<SizeAlgebra::Polynomial> SizeAlgebra::divideExactly(const Polynomial &dividend,
                                                                  const Polynomial &divisor) {
  auto getLeading = [](const Polynomial &polynomial) {
    return *std::ranges::max_element(
        polynomial, std::less(), [](const auto &term) { return std::pair(term.first.size(), term.first); });
  };
  auto [divisorMonomial, divisorCoefficient] = getLeading(divisor);
  Polynomial quotient;
  for (Polynomial rest = dividend; !rest.empty();) {
    auto [monomial, coefficient] = getLeading(rest);
    if (quotient.size() > kMostTerms || divisorCoefficient <= 0 || coefficient % divisorCoefficient != 0 ||
        !std::ranges::includes(monomial, divisorMonomial))
      return std::nullopt;
    Monomial factor;
    std::ranges::set_difference(monomial, divisorMonomial, std::back_inserter(factor));
    quotient[factor] = coefficient / divisorCoefficient;
    for (const auto &[term, termCoefficient] : divisor) {
      Monomial both;
      std::ranges::merge(factor, term, std::back_inserter(both));
      rest[both] =
          addWrapping(rest[both], multiplyWrapping(multiplyWrapping(quotient[factor], -1), termCoefficient));
    }
    std::erase_if(rest, [](const auto &term) { return term.second == 0; });
  }
  return quotient;
}

/// The processor traps on a divisor of 0, and on one of -1 if the quotient overflows. The division may end up
/// above the checks that the assumptions rest on, so the guards against that must not use them.
Size SizeAlgebra::emitFloorDivide(Size a, Size b) {
  Value divisor = materialize(b);
  if (isNonNegative(a) && isNonNegative(b)) {
    if (b.value)
      divisor = emitBinary<arith::MaxUIOp>(divisor, materialize(1));
    Size quotient = wrap(emitBinary<arith::DivUIOp>(materialize(a), divisor));
    assumeNonNegative(quotient);
    return quotient;
  }
  auto isExactly = [&](int64_t number) {
    return b.value ? emitCompare(CmpIPredicate::eq, b, number) : false;
  };
  Condition negates = isExactly(-1);
  divisor = materialize(select(isExactly(0) || negates, 1, b));
  return select(negates, -a, wrap(emitBinary<arith::FloorDivSIOp>(materialize(a), divisor)));
}

Condition SizeAlgebra::emitCompare(CmpIPredicate predicate, Size a, Size b) {
  Value left = materialize(a);
  Value right = materialize(b);
  return {*this, emitOnce<arith::CmpIOp>(static_cast<int>(predicate), {left, right}, predicate, left, right)};
}

Size SizeAlgebra::floorDivide(Size a, Size b) {
  if (b == 0 || b == 1 || b == -1)
    return b == -1 ? -a : a;
  SizeAlgebra *self = a.algebra ? a.algebra : b.algebra;
  if (!self)
    return llvm::divideFloorSigned(a.constant, b.constant);
  Polynomial dividend = self->getPolynomial(a);
  if (std::optional<Polynomial> quotient = divideExactly(dividend, self->getPolynomial(b)))
    return self->fromPolynomial(*quotient);
  if (b.value || b.constant < 0)
    return self->emitFloorDivide(a, b);

  // Taking out the multiples of the divisor makes (n + 1) / 2 and (n + 3) / 2 share one unknown.
  Polynomial whole;
  for (auto &[monomial, coefficient] : dividend) {
    if (monomial.empty() || coefficient % b.constant == 0) {
      whole[monomial] = llvm::divideFloorSigned(coefficient, b.constant);
      coefficient = llvm::mod(coefficient, b.constant);
    }
  }
  Size rest = self->fromPolynomial(dividend);
  Size result = self->fromPolynomial(whole) + (rest.value ? self->emitFloorDivide(rest, b) : 0);
  if (isNonNegative(a))
    assumeNonNegative(result);
  return result;
}

Condition SizeAlgebra::compare(CmpIPredicate predicate, Size a, Size b) {
  if (!a.value && !b.value)
    return arith::applyCmpPredicate(predicate, APInt(64, a.constant, true), APInt(64, b.constant, true));
  SizeAlgebra &self = a.algebra ? *a.algebra : *b.algebra;
  // Differences with a huge constant may wrap, so nothing is concluded from them.
  if (llvm::isInt<48>(a.constant) && llvm::isInt<48>(b.constant)) {
    bool isEquality = predicate == CmpIPredicate::eq || predicate == CmpIPredicate::ne;
    Size gap = b - a;
    if (gap == 0)
      return predicate == CmpIPredicate::eq || predicate == CmpIPredicate::sle;
    if (isNonNegative(gap - 1))
      return predicate != CmpIPredicate::eq;
    if (isNonNegative(-gap - 1))
      return predicate == CmpIPredicate::ne;
    if (!isEquality && isNonNegative(predicate == CmpIPredicate::sle ? gap : -gap))
      return predicate == CmpIPredicate::sle;
  }
  return self.emitCompare(predicate, a, b);
}

Condition SizeAlgebra::combine(bool isAnd, Condition a, Condition b) {
  if (!a.value)
    return a.truth == isAnd ? b : a;
  if (!b.value)
    return b.truth == isAnd ? a : b;
  SizeAlgebra &self = *a.algebra;
  return {self, isAnd ? self.emitBinary<arith::AndIOp>(a.value, b.value)
                      : self.emitBinary<arith::OrIOp>(a.value, b.value)};
}

Size SizeAlgebra::select(Condition condition, Size a, Size b) {
  if (!condition.value || a == b)
    return condition.truth ? a : b;
  SizeAlgebra &self = *condition.algebra;
  Value first = self.materialize(a);
  Value second = self.materialize(b);
  Size result = self.wrap(
      self.emitOnce<arith::SelectOp>(0, {condition.value, first, second}, condition.value, first, second));
  if (isNonNegative(a) && isNonNegative(b))
    assumeNonNegative(result);
  return result;
}

/// Broadcasting against a size that is already part of the result changes nothing. Knowing that keeps each
/// residual connection of a network from making a new size.
Size SizeAlgebra::broadcast(Size a, Size b) {
  if (a == b || b == 1)
    return a;
  if (a == 1)
    return b;
  if (!a.value || !b.value)
    return a.value ? b : a;
  SizeAlgebra &self = *a.algebra;
  auto getParts = [&](Size size) {
    DenseSet<Value> parts = self.broadcastOf.lookup(size.value);
    return parts.empty() ? DenseSet<Value>{size.value} : parts;
  };
  DenseSet<Value> parts = getParts(a);
  size_t ofFirst = parts.size();
  parts.insert_range(getParts(b));
  if (parts.size() == ofFirst)
    return a;
  if (parts.size() == getParts(b).size())
    return b;
  Size result = select(isEqual(a, 1), b, a);
  if (result.value && result != a && result != b && parts.size() <= kMostBroadcastSizes)
    self.broadcastOf[result.value] = std::move(parts);
  return result;
}

Size minimum(Size a, Size b) { return (b <= a).getKnown() == true ? b : select(a <= b, a, b); }

Size maximum(Size a, Size b) {
  if ((b <= a).getKnown() == true)
    return a;
  Size result = select(a <= b, b, a);
  if (a.isNonNegative() || b.isNonNegative())
    SizeAlgebra::assumeNonNegative(result);
  return result;
}

Size product(ArrayRef<Size> sizes) { return llvm::accumulate(sizes, Size(1), std::multiplies()); }

} // namespace sluice
