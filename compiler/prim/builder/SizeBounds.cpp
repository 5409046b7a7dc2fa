#include "compiler/prim/builder/SizeBounds.h"

#include "dialects/prim/Sizes.h"

using namespace mlir;

namespace sluice {

/// The largest double below 2^63 stands for the end of the range.
static constexpr Bounds kAnyInt64 = {-0x1p63, 0x1p63 - 1024};
static constexpr Bounds kAnyInt32 = {INT32_MIN, INT32_MAX};
/// No pass may recurse on the depth of a graph.
static constexpr int kDeepest = 64;
/// Far past any overflow, and yet its square is finite.
static constexpr double kHuge = 0x1p100;

static Bounds enclose(std::initializer_list<double> numbers) {
  return {std::max(std::min(numbers), -kHuge), std::min(std::max(numbers), kHuge)};
}

/// Whether it is a select on `operand(lower) <= operand(higher)`, and so a minimum or a maximum.
static bool selectsByOrder(Operation *op, unsigned lower, unsigned higher) {
  auto test = isa<arith::SelectOp>(op) ? op->getOperand(0).getDefiningOp<arith::CmpIOp>() : nullptr;
  return test && test.getPredicate() == arith::CmpIPredicate::sle && test.getLhs() == op->getOperand(lower) &&
         test.getRhs() == op->getOperand(higher);
}

namespace {
struct BoundsFinder {
  Bounds find(Value size, int depth) {
    if (auto earlier = found.find(size); earlier != found.end())
      return earlier->second;
    Bounds bounds = compute(size, depth);
    return found[size] = bounds;
  }

  Bounds compute(Value size, int depth) {
    if (std::optional<int64_t> known = prim::getKnownInteger(size))
      return {static_cast<double>(*known), static_cast<double>(*known)};
    Operation *op = size.getDefiningOp();
    if (axes.contains(size) || isa_and_nonnull<prim::DimOp>(op))
      return {0, static_cast<double>(longestAxis)};
    if (auto extract = dyn_cast_or_null<prim::ExtractOp>(op))
      return extract.getInput().getType().getElementType().isSignlessInteger(32) ? kAnyInt32 : kAnyInt64;
    if (depth == kDeepest || !op || !isa<arith::ArithDialect>(op->getDialect()) || op->getNumOperands() < 2)
      return kAnyInt64;

    // The last two operands are a select's choices.
    Bounds a = find(op->getOperand(op->getNumOperands() - 2), depth + 1);
    Bounds b = find(op->getOperands().back(), depth + 1);
    if (isa<arith::AddIOp>(op))
      return enclose({a.low + b.low, a.high + b.high});
    if (isa<arith::MulIOp>(op))
      return enclose({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    if (selectsByOrder(op, 1, 2))
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    if (selectsByOrder(op, 2, 1))
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    if (isa<arith::SelectOp, arith::MaxUIOp>(op))
      return enclose({a.low, a.high, b.low, b.high});
    if (isa<arith::AndIOp>(op) && b.low >= 0)
      return {0, b.high};
    if (isa<arith::DivUIOp, arith::FloorDivSIOp>(op) && b.low >= 0) {
      double least = std::max(b.low, 1.0);
      return enclose({0, std::floor(a.low / least), std::floor(a.high / least)});
    }
    return kAnyInt64;
  }

  const DenseSet<Value> &axes;
  int64_t longestAxis;
  DenseMap<Value, Bounds> found;
};
} // namespace

Bounds findBounds(Value size, const DenseSet<Value> &axes, int64_t longestAxis) {
  return BoundsFinder{axes, longestAxis, DenseMap<Value, Bounds>()}.find(size, 0);
}

} // namespace sluice
