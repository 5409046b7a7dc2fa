#include "compiler/backend/kernel/LongSum.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace sluice::codegen {

/// Knuth's two-sum.
Settled settle(Code &code, Value total, Value running) {
  auto add = [&](Value a, Value b) -> Value { return arith::AddFOp::create(code, a, b); };
  auto subtract = [&](Value a, Value b) -> Value { return arith::SubFOp::create(code, a, b); };
  Value sum = add(total, running);
  Value ofRunning = subtract(sum, total);
  Value lostOfTotal = subtract(total, subtract(sum, ofRunning));
  Value lost = add(lostOfTotal, subtract(running, ofRunning));
  Value isNumber = arith::CmpFOp::create(code, arith::CmpFPredicate::ORD, lost, lost);
  return {sum, arith::SelectOp::create(code, isNumber, lost, code.getZero(lost.getType()))};
}

LongSum::LongSum(Code &code, prim::Function combiner, ValueRange initial, Int terms, int64_t termsInBlock)
    : code(code), termsInBlock(termsInBlock) {
  Type type = initial.front().getType();
  if (combiner != prim::Function::Add || !isa<FloatType>(getElementTypeOrSelf(type)) ||
      (terms <= termsInBlock).is(1))
    return;
  totals = code.reserve(type, std::ssize(initial));
  // The totals of a whole tile would push its running sums out of their registers.
  if (initial.size() > 1)
    totals = code.hide(totals);
  for (size_t index = 0; index < initial.size(); ++index)
    code.store(code.getZero(type), getTotal(index, type));
  unsettledTerms = code.makeArray(code.toValue(0));
}

Value LongSum::getTotal(size_t index, Type type) {
  return code.advance(totals, type, static_cast<int64_t>(index));
}

/// Settles the sums if `count` more terms would not fit their block.
Values LongSum::makeRoom(Int count, ValueRange running) {
  Int terms = code.toInt(code.load(code.getI64Type(), unsettledTerms)) + count;
  Int isFull = termsInBlock < terms;
  code.store(code.toValue(select(isFull, count, terms)), unsettledTerms);
  auto settleAll = [&] {
    Values remainders;
    for (auto [index, sum] : llvm::enumerate(running)) {
      Value address = getTotal(index, sum.getType());
      auto [total, remainder] = settle(code, code.load(sum.getType(), address), sum);
      code.store(total, address);
      remainders.push_back(remainder);
    }
    return remainders;
  };
  return code.ifElse(isFull, settleAll, [&] { return Values(running); });
}

Values LongSum::add(Int count, ValueRange running, AddRange addRange) {
  if (!totals)
    return addRange(0, count, running);
  return code.forCarrying(0, count, termsInBlock, running, [&](Int begin, ValueRange carried) {
    Int end = min(begin + termsInBlock, count);
    return addRange(begin, end, makeRoom(end - begin, carried));
  });
}

Values LongSum::finish(ValueRange running) {
  Values sums(running);
  if (totals)
    for (auto [index, sum] : llvm::enumerate(sums))
      sum = arith::AddFOp::create(code, code.load(sum.getType(), getTotal(index, sum.getType())), sum);
  return sums;
}

} // namespace sluice::codegen
