// Ops that combine elements along axes.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/RunTimeAxes.h"
#include "compiler/lower/ops/nn/Recurrence.h"
#include "compiler/lower/ops/sparse/Groups.h"
#include "compiler/prim/builder/Complex.h"
#include "dialects/prim/Functions.h"

using namespace mlir;

namespace sluice::lower {

/// Whether only the order of the value's elements matters, as in TensorFlow's gradients.
static bool isOnlyReshaped(Value value) {
  return llvm::all_of(value.getUses(), [](OpOperand &use) {
    auto user = dyn_cast<graph::NodeOp>(use.getOwner());
    return user && use.getOperandNumber() == 0 &&
           (user.getOp() == "Reshape" || (user.getOp() == "Neg" && isOnlyReshaped(user.getResult(0))));
  });
}

/// `reduce` takes a tensor and ascending axes, and leaves those axes out.
static Results reduceListed(Node &node, llvm::function_ref<Tensor(Tensor, ArrayRef<int64_t>)> reduce) {
  Tensor x = node.input(0);
  bool keeps = node.flag("keep_dims");
  if (!isConstant(node.input(1))) {
    if (!keeps && !isOnlyReshaped(node.op->getResult(0)) && !node.fixSize(1, std::nullopt, x.rank()))
      return {};
    bool isCounted = node.input(1).count().getKnown().has_value();
    SplitAxes split = splitListedAxes(node, x, 1);
    // A graph that does not know a rank lists all the axes so.
    if (node.input(1).count() == x.rank())
      return reduce(x, getAxisRange(0, x.rank())).reshape(Shape(keeps ? x.rank() : 0, 1));
    return reduce(split.tensor, split.axes).reshape(keeps || !isCounted ? split.kept : split.dropped);
  }
  Axes axes = node.constants(1).value_or(Axes());
  for (int64_t &axis : axes)
    axis = node.checkAxis(axis, x.rank()).value_or(0);
  llvm::sort(axes);
  if (node.emit.hasFailed() || std::ranges::adjacent_find(axes) != axes.end())
    return node.fail("an axis is listed twice");
  Shape kept = x.shape();
  for (int64_t axis : axes)
    kept[axis] = 1;
  Tensor result = reduce(x, axes);
  return keeps ? result.reshape(kept) : result;
}

template <Function function>
static Results lowerReduction(Node &node) {
  return reduceListed(node, [](Tensor x, ArrayRef<int64_t> axes) { return x.reduce(function, axes); });
}

/// Where a broadcast may or may not have happened, the axes are not known, but the shape of the sum is.
static Results lowerSum(Node &node) {
  auto target = node.program.broadcastSources.find(node.input(1).getValue());
  if (target == node.program.broadcastSources.end() || std::ssize(target->second) != node.input(0).rank() ||
      (!node.flag("keep_dims") && !isOnlyReshaped(node.op->getResult(0))))
    return lowerReduction<Function::Add>(node);
  return node.input(0).sumTo(target->second);
}

/// Integers are summed in 64 bits, so that the mean of large ones does not wrap.
static Tensor average(Tensor x, ArrayRef<int64_t> axes) {
  Size count = product(llvm::map_to_vector(axes, [&](int64_t axis) { return x.size(axis); }));
  Tensor wide = isa<IntegerType>(x.element()) && !x.element().isInteger(64) ? x.toIndex() : x;
  return applyToParts(wide,
                      [&](Tensor part) { return part.reduce(Function::Add, axes) / part.scalar(count); })
      .to(x.element());
}

static Tensor getNorm(Tensor x, ArrayRef<int64_t> axes) {
  Tensor squares = realPart(x * conjugate(x)).reduce(Function::Add, axes);
  return sqrt(squares.isReal() ? squares : squares.to(x.getEmitter().builder.getF64Type())).to(x.element());
}

static Results lowerMean(Node &node) { return reduceListed(node, average); }
static Results lowerEuclideanNorm(Node &node) { return reduceListed(node, getNorm); }

static Results lowerL2Loss(Node &node) {
  return (node.input(0) * node.input(0)).reduceAll(Function::Add) / 2;
}

/// The first position of the extreme. TensorFlow passes over NaNs, and gives 0 if there is nothing else.
template <Function function>
static Results lowerArgExtreme(Node &node) {
  Tensor x = node.input(0);
  std::optional<int64_t> axis = node.axis(1, x.rank());
  if (!axis)
    return {};
  Size size = x.size(*axis);
  node.emit.require(size > 0, "the axis must not be empty");
  if (x.isReal())
    x = where(x == x, x, node.emit.scalar(prim::getIdentity(function, x.element())));
  Tensor positions = node.emit.iota(size).alongAxis(*axis, x.rank());
  Tensor candidates = where(x == x.reduce(function, *axis, /*keep=*/true), positions, positions.scalar(size));
  return candidates.reduce(Function::Min, *axis).to(node.outputType());
}

template <Function function>
static Results lowerCumulative(Node &node) {
  Tensor x = node.input(0);
  std::optional<int64_t> axis = node.axis(1, x.rank());
  if (!axis)
    return {};
  if (node.flag("reverse"))
    x = x.reverse(*axis);
  if (node.flag("exclusive")) {
    Shape shift(x.rank(), 0);
    shift[*axis] = 1;
    x = x.pad(x.scalar(function == Function::Mul ? 1.0 : 0.0), shift, x.shape());
  }
  x = x.scan(function, *axis);
  return node.flag("reverse") ? x.reverse(*axis) : x;
}

/// Each step adds to every element the one that lies twice as far back as in the step before.
static Results lowerCumulativeLogSumExp(Node &node) {
  Emitter &emit = node.emit;
  Tensor x = node.input(0);
  std::optional<int64_t> axis = node.axis(1, x.rank());
  if (!axis || !x.isReal())
    return node.fail("it needs real numbers");
  auto shift = [&](Tensor terms, Size by) {
    Shape lows(x.rank(), 0);
    lows[*axis] = by;
    return terms.pad(terms.scalar(-INFINITY), lows, terms.shape());
  };
  x = node.flag("reverse") ? x.reverse(*axis) : x;
  x = node.flag("exclusive") ? shift(x, 1) : x;
  Tensor isLeft = map(Function::Shr, {emit.integer(x.size(*axis) - 1), emit.iota(63)}) > 0;
  x = recur(readSize(isLeft.toIndex().reduceAll(Function::Add)), x,
            [&](Size step, ArrayRef<Tensor> sums) -> Tensors {
              Tensor earlier = shift(sums[0], readSize(map(Function::Shl, {1, emit.integer(step)})));
              Tensor larger = max(sums[0], earlier);
              Tensor gap = where(abs(larger) < INFINITY, min(sums[0], earlier) - larger, -INFINITY);
              return {larger + map(Function::Log1p, {exp(gap)})};
            })
          .front();
  return node.flag("reverse") ? x.reverse(*axis) : x;
}

ArrayRef<OpRecord> getReductionOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"All", lowerReduction<Function::Min>},
      {"Any", lowerReduction<Function::Max>},
      {"ArgMax", lowerArgExtreme<Function::Max>, Widened | axisIn(1)},
      {"ArgMin", lowerArgExtreme<Function::Min>, Widened | axisIn(1)},
      {"Cumprod", lowerCumulative<Function::Mul>, Widened | KeepsRank | axisIn(1)},
      {"Cumsum", lowerCumulative<Function::Add>, Widened | KeepsRank | axisIn(1)},
      {"CumulativeLogsumexp", lowerCumulativeLogSumExp, Widened | KeepsRank | axisIn(1)},
      {"EuclideanNorm", lowerEuclideanNorm, Widened},
      {"L2Loss", lowerL2Loss, Widened},
      {"Max", lowerReduction<Function::Max>, Widened},
      {"Mean", lowerMean, Widened},
      {"Min", lowerReduction<Function::Min>, Widened},
      {"Prod", lowerReduction<Function::Mul>, Widened},
      {"Sum", lowerSum, Widened},
  };
  return kOps;
}

} // namespace sluice::lower
