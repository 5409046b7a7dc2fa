// How sizes depend on the batch. Lowering gives each input's first size its own unknown, and guards against
// each being 0 or 1. Here they are one number, which is neither, and so the sizes turn back into its
// multiples.
#include "compiler/prim/distribute/RowFlow.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

using enum Dependence::Kind;

/// The end of an open slice is such a number.
static constexpr int64_t kMoreThanAnyBatch = INT32_MAX / 2;

Dependence RowFlow::takeAsBatch(Value size) {
  batch.equate(size, batch.getSize());
  return {.degree = fixedBatch > 0 ? 0 : 1};
}

Dependence RowFlow::followSize(Operation *op) {
  if (batchSizes.contains(op->getResult(0)))
    return takeAsBatch(op->getResult(0));
  return isa<DimOp>(op) ? followDim(cast<DimOp>(op)) : followArithmetic(op);
}

Dependence RowFlow::followDim(DimOp dim) {
  Dependence tensor = get(dim.getInput());
  if (tensor.kind == Unknown || tensor.kind == OneRow)
    return {.kind = tensor.kind};
  if (tensor.kind != Rows || std::cmp_not_equal(tensor.place.axis, dim.getAxis()))
    return {};
  return takeAsBatch(dim);
}

Dependence RowFlow::compareSizes(arith::CmpIOp comparison) {
  // Gives a number that compares with the other side as this side does.
  auto getStandIn = [&](Value own, Value other) -> std::optional<int64_t> {
    std::optional<int64_t> bound = batch.trace(other).getKnown();
    if (get(own).degree > 0 && bound && (*bound <= 1 || *bound >= kMoreThanAnyBatch))
      return 2;
    return batch.trace(own) == batch.trace(other) ? 0 : batch.trace(own).getKnown();
  };
  std::optional<int64_t> left = getStandIn(comparison.getLhs(), comparison.getRhs());
  std::optional<int64_t> right = getStandIn(comparison.getRhs(), comparison.getLhs());
  if (!left || !right)
    return {};
  bool holds =
      arith::applyCmpPredicate(comparison.getPredicate(), APInt(64, *left, true), APInt(64, *right, true));
  return {.known = holds ? Dependence::True : Dependence::Zero};
}

Dependence RowFlow::chooseSize(Value result, Value chosen) {
  batch.equate(result, batch.trace(chosen));
  return get(chosen);
}

/// Null if it may be either.
Value RowFlow::findChoice(arith::SelectOp select) {
  Value whenTrue = select.getTrueValue();
  Value whenFalse = select.getFalseValue();
  if (Dependence::Known known = get(select.getCondition()).known; known != Dependence::Any)
    return known == Dependence::True ? whenTrue : whenFalse;
  // Whatever broadcasts with the batch gives the batch.
  auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
  bool broadcasts = test && test.getPredicate() == arith::CmpIPredicate::eq && test.getLhs() == whenFalse &&
                    getKnownInteger(test.getRhs()) == 1;
  return batch.trace(whenTrue) == batch.trace(whenFalse) || (broadcasts && get(whenTrue).degree > 0)
             ? whenTrue
             : Value();
}

/// Whether the quotient is exact. Where a row's size is open, as before a reshape to [-1, 10], each row's is.
bool RowFlow::divide(Value result, Value dividend, Value divisor) {
  std::optional<Size> quotient = divideExactly(batch.trace(dividend), batch.trace(divisor));
  std::optional<Size> ofRow = divideExactly(batch.trace(dividend), batch.getSize());
  bool dividesRows = !quotient && fixedBatch == 0 && ofRow && !ofRow->getKnown();
  if (dividesRows)
    quotient = emit.sizes.wrap(result) * (get(divisor).degree == 0 ? batch.getSize() : 1);
  batch.equate(result, quotient.value_or(emit.sizes.wrap(result)));
  return quotient.has_value();
}

Dependence RowFlow::followArithmetic(Operation *op) {
  if (op->getNumOperands() == 0)
    return {};
  Value result = op->getResult(0);
  Value first = op->getOperand(0);
  Value last = op->getOperands().back();
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    if (Value chosen = findChoice(select))
      return chooseSize(result, chosen);
    batch.equate(result, emit.sizes.wrap(result));
  }
  // The guard of a divisor.
  if (isa<arith::MaxUIOp>(op) && getKnownInteger(last) == 1)
    return chooseSize(result, first);
  if (isa<arith::AddIOp>(op))
    batch.equate(result, batch.trace(first) + batch.trace(last));
  if (isa<arith::MulIOp>(op))
    batch.equate(result, batch.trace(first) * batch.trace(last));
  bool divides = isa<arith::DivUIOp, arith::FloorDivSIOp>(op);
  bool isExact = divides && divide(result, first, last);

  for (Value operand : op->getOperands()) {
    Dependence data = get(operand);
    if (data.kind == Unknown || data.kind == OneRow)
      return {.kind = data.kind, .taint = data.taint};
    if (data.kind != None && !data.isUniform)
      return data.mix(result.getType());
  }
  Dependence a = get(isa<arith::SelectOp>(op) ? op->getOperand(1) : first);
  Dependence b = get(last);
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return compareSizes(comparison);
  if (isa<arith::AndIOp, arith::OrIOp>(op) && result.getType().isInteger(1)) {
    Dependence::Known decisive = isa<arith::AndIOp>(op) ? Dependence::Zero : Dependence::True;
    if (a.known == decisive || b.known == decisive)
      return {.known = decisive};
    return {.known = a.known == b.known ? a.known : Dependence::Any};
  }
  Dependence size = {.taint = std::max(a.taint, b.taint), .degree = a.degree};
  if (isa<arith::MulIOp>(op) || isExact)
    size.degree = isExact ? a.degree - b.degree : a.degree + b.degree;
  else if (a.degree != b.degree || (divides && a.degree != 0))
    size = {.taint = Dependence::Position};
  return size;
}

} // namespace sluice
