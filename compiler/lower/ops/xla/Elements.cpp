// XLA's other ops, and those that stand for StableHLO's where TensorFlow has none.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Narrow.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/nn/Levels.h"
#include "compiler/lower/ops/sparse/Groups.h"
#include "compiler/lower/ops/xla/Computation.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace sluice::lower {

/// The frontend has left it, because its module cannot be read.
static Results lowerCallModule(Node &node) {
  return node.fail("{0}", graph::getTextSetting(node.op, graph::kRefusalSetting));
}

static Results lowerHint(Node &node) {
  return {node.inputs().begin(), node.inputs().begin() + node.outputs.size()};
}

static Results lowerReplicaId(Node &node) { return node.emit.scalar(node.outputType(), 0); }

/// Makes axis `i` of `x` axis `axes[i]` of a tensor of `rank`, whose others have size 1. Null after an error.
static Tensor placeAxes(Node &node, Tensor x, ArrayRef<int64_t> axes, int64_t rank) {
  if (std::ssize(axes) != x.rank())
    (void)node.fail("it needs an axis for each of its input's");
  if (node.emit.hasFailed() || !areDistinctAxes(node, axes, rank))
    return {};
  Shape shape(rank, 1);
  for (auto [axis, size] : llvm::zip_equal(axes, x.shape()))
    shape[axis] = size;
  Axes order = getAxisRange(0, x.rank());
  std::ranges::sort(order, std::less(), [&](int64_t axis) { return axes[axis]; });
  return x.transpose(order).reshape(shape);
}

static Results lowerBroadcastInDim(Node &node) {
  std::optional<Shape> shape = node.shape(1);
  Tensor x = shape ? placeAxes(node, node.input(0), node.integers("broadcast_dimensions"), std::ssize(*shape))
                   : Tensor();
  return x ? x.broadcastTo(*shape) : Results();
}

static Results lowerBroadcastHelper(Node &node) {
  Results sides = {node.input(0), node.input(1)};
  std::optional<Axes> axes = node.constants(2);
  if (!axes || axes->empty())
    return sides;
  Tensor &lower = sides[sides[0].rank() < sides[1].rank() ? 0 : 1];
  lower = placeAxes(node, lower, *axes, std::max(sides[0].rank(), sides[1].rank()));
  return sides;
}

static Results lowerIota(Node &node) {
  std::optional<Shape> shape = node.shape(0);
  std::optional<int64_t> axis =
      shape ? node.checkAxis(node.integer("iota_dimension"), std::ssize(*shape)) : std::nullopt;
  if (!shape || !axis)
    return {};
  return node.emit.iota((*shape)[*axis])
      .to(node.outputType())
      .alongAxis(*axis, std::ssize(*shape))
      .broadcastTo(*shape);
}

/// A negative margin cuts elements off.
static Results lowerXlaPad(Node &node) {
  Tensor x = node.input(0);
  std::optional<Shape> lows = node.sizes(2, x.rank());
  std::optional<Shape> highs = node.sizes(3, x.rank());
  std::optional<Axes> strides = node.constants(4, x.rank());
  if (!lows || !highs || !strides || !node.hasRank(1, 0))
    return {};
  Shape shape = x.shape();
  for (auto [size, low, high, gap] : llvm::zip_equal(shape, *lows, *highs, *strides)) {
    if (gap < 0 || gap > INT32_MAX)
      return node.fail("its interior padding must not be negative");
    size =
        node.emit.requireNonNegative(low + size + maximum(size - 1, 0) * gap + high, "a size after padding");
    ++gap;
  }
  return x.pad(node.input(1), *lows, shape, *strides);
}

/// JAX writes `{0}`, `{1}` and so on where the sizes belong.
static Results lowerShapeAssertion(Node &node) {
  std::string message;
  Shape sizes;
  for (StringRef rest = node.text("message"); !rest.empty();) {
    auto [words, hole] = rest.split('{');
    message += words;
    size_t number = 0;
    if (!hole.consumeInteger(10, number) && hole.consume_front("}") && number < node.inputs().size() - 1) {
      message += "{}";
      sizes.push_back(node.size(number + 1).value_or(0));
    }
    rest = hole;
  }
  node.emit.require(isUnequal(node.size(0).value_or(0), 0), message, sizes);
  return {};
}

static Results lowerReducePrecision(Node &node) {
  int64_t exponentBits = node.integer("exponent_bits");
  int64_t mantissaBits = node.integer("mantissa_bits");
  if (!node.input(0).isReal() || exponentBits < 1 || mantissaBits < 0)
    return node.fail("it needs floats, and at least one bit for the exponent");
  Tensor x = node.input(0);
  Tensor rounded = roundMantissa(x, mantissaBits);
  if (exponentBits < (x.element().isF64() ? 11 : 8)) {
    int bias = (1 << (exponentBits - 1)) - 1;
    rounded = where(abs(rounded) >= std::ldexp(1.0, bias + 1), rounded * INFINITY,
                    where(abs(rounded) < std::ldexp(1.0, 1 - bias), rounded * 0, rounded));
  }
  return withRule(Rule::Through, rounded, x);
}

static Results lowerTotalOrder(Node &node) {
  return toTotalOrder(widenHalf(node.input(0))).to(node.outputType());
}

static Results lowerRoundAway(Node &node) { return roundAway(node.input(0)); }

static Results lowerCubeRoot(Node &node) {
  Tensor x = node.input(0);
  return sign(x) * map(Function::Pow, {abs(x), 1.0 / 3});
}

static Results lowerCountLeadingZeros(Node &node) {
  Tensor x = node.input(0);
  if (!prim::accepts(Function::Shr, x.element()))
    return node.fail("it needs integers");
  Tensor shifts = node.emit.iota(x.element().getIntOrFloatBitWidth()).to(x.element());
  return (map(Function::Shr, {x.insertAxis(x.rank()), shifts}) == 0)
      .to(x.element())
      .reduce(Function::Add, x.rank());
}

/// The state is the key and then the counter, whose high half is the key if it is left out.
static Results lowerRngBitGenerator(Node &node) {
  constexpr int64_t kThreeFry = 2;
  Emitter &emit = node.emit;
  std::optional<Shape> shape = node.shape(2);
  Type element = node.outputType(1);
  if (!shape || !node.hasRank(1, 1) || !prim::accepts(Function::Shr, element))
    return node.fail("it gives only integers");
  if (!node.fixSize(1, 0, 3))
    return {};
  Tensor state = node.input(1);
  if (state.count() != 2 && state.count() != 3)
    return node.fail("its state must have two or three elements");
  emit.require(isUnequal(node.size(0).value_or(0), kThreeFry), "the algorithm must be Philox");
  Tensor key = state.slice(0, 0, 1);
  Tensor counter = state.count() == 3 ? state.slice(0, 1, 2) : state.reverse(0);
  unsigned bits = element.isInteger(64) ? 64 : 32;
  Tensor words =
      emit.call("random_bits", {key, counter}, {{emit.builder.getIntegerType(bits, false), *shape}}).front();
  Tensor low = counter.slice(0, 0, 1) + key.scalar(ceilDiv(product(*shape), 128 / bits));
  Tensor high = counter.slice(0, 1, 1) + (low < counter.slice(0, 0, 1)).to(key.element());
  return {concat({key, low, high}, 0).slice(0, 0, state.count()), words.to(element)};
}

ArrayRef<OpRecord> getXlaElementOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"XlaBroadcastHelper", lowerBroadcastHelper},
      {"XlaCallModule", lowerCallModule, Heavy, "See [JAX](../tasks/jax.md)"},
      {"XlaClusterOutput", lowerHint, KeepsRank | NoOp},
      {"XlaOptimizationBarrier", lowerHint, NoOp},
      {"XlaPad", lowerXlaPad, KeepsRank},
      {"XlaReducePrecision", lowerReducePrecision, Widened | Elementwise},
      {"XlaReplicaId", lowerReplicaId},
      {"XlaRngBitGenerator", lowerRngBitGenerator, {}, "The algorithm must be Philox"},
      {"XlaSetBound", lowerHint, KeepsRank | NoOp},
      {"XlaSharding", lowerHint, KeepsRank | NoOp},
      {"_BroadcastInDim", lowerBroadcastInDim, shapeIn(1) | Internal},
      {"_CountLeadingZeros", lowerCountLeadingZeros, Elementwise | Internal},
      {"_CubeRoot", lowerCubeRoot, Widened | Elementwise | Internal},
      {"_Iota", lowerIota, shapeIn(0) | Internal},
      {"_RoundAway", lowerRoundAway, Widened | Elementwise | Internal},
      {"_ShapeAssertion", lowerShapeAssertion, Internal},
      {"_TotalOrder", lowerTotalOrder, Elementwise | Internal},
  };
  return kOps;
}

} // namespace sluice::lower
