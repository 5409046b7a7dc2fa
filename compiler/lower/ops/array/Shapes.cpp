// Ops that make tensors, ask for their shapes or change only their shapes.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/Ranks.h"
#include "compiler/lower/formulas/Algebra.h"
#include "compiler/lower/ops/text/Strings.h"
#include "dialects/common/ElementTypes.h"
#include "sluice_rt.h"

using namespace mlir;

namespace sluice::lower {

static Results lowerConst(Node &node) {
  return node.program.makeConstant(node.emit, cast<ElementsAttr>(node.get("value")));
}

/// A view of a ref stays one, and all else is handed on as it is.
static Results lowerIdentity(Node &node) {
  for (auto [index, output] : llvm::enumerate(node.outputs))
    output = node.lowered(index);
  return {};
}

/// Where gradients are taken, these two copy, since a view would be loaded again past them.
static Results lowerStopGradient(Node &node) {
  Tensor x = node.input(0);
  if (!x || !node.emit.keepsRules)
    return lowerIdentity(node);
  node.outputs.front() = node.getOp() == "StopGradient" ? stopGradient(x) : withRule(Rule::Refused, x, x);
  return {};
}

static Results lowerSnapshot(Node &node) { return node.input(0) ? node.input(0) : lowerIdentity(node); }

/// A scalar is true unless it is zero or empty, and any other tensor unless it has no elements.
static Results lowerToBool(Node &node) {
  Tensor x = node.input(0);
  if (x.rank() > 0)
    return node.emit.integer(x.count()).to(node.outputType());
  return isString(x.element()) ? areEqual(x, x.scalar(0.0)) == 0 : x.to(node.outputType());
}

/// It fills an output that only the other branch of an `If` computes.
static Results lowerFakeParam(Node &) { return {}; }

/// Which branch of a `Case` is the CPU's. The one after those that are named serves all other devices.
static Results lowerDeviceIndex(Node &node) {
  auto names = cast<ArrayAttr>(node.get("device_names")).getAsValueRange<StringAttr>();
  return node.emit.fromSizes(Size(std::distance(names.begin(), llvm::find(names, "CPU"))), node.outputType(),
                             {});
}

static Results makeSizes(Node &node, ArrayRef<Size> sizes, ArrayRef<int64_t> shape) {
  if (!isa<IntegerType>(node.outputType()))
    return node.fail("its output must be of an integer type");
  return node.emit.fromSizes(sizes, node.outputType(), shape);
}

static Results lowerShape(Node &node) {
  Results shapes;
  for (auto [index, input] : llvm::enumerate(node.inputs())) {
    Size rank = getRank(node.lowered(index).tensor ? node.lowered(index) : input);
    for (Tensor sizes : makeSizes(node, input.shape(), input.rank()))
      shapes.push_back(sizes.slice(0, input.rank() - rank, rank));
  }
  return shapes;
}

static Results lowerSize(Node &node) { return makeSizes(node, node.input(0).count(), {}); }

static Results lowerRank(Node &node) {
  return makeSizes(node, getRank(node.lowered(0).tensor ? node.lowered(0) : node.input(0)), {});
}

static Results lowerBroadcastArgs(Node &node) {
  std::optional<Shape> first = node.shape(0);
  std::optional<Shape> second = node.shape(1);
  if (!first || !second)
    return {};
  Shape both = broadcastShapes(node.emit, *first, *second);
  return makeSizes(node, both, std::ssize(both));
}

static Results lowerEnsureShape(Node &node) {
  auto expected = cast<TensorType>(cast<TypeAttr>(node.get("shape")).getValue());
  Tensor x = node.input(0);
  if (!expected.hasRank() || !node.hasRank(0, expected.getRank()))
    return x;
  for (auto [axis, size] : llvm::enumerate(expected.getShape()))
    if (!ShapedType::isDynamic(size))
      x = x.withSize(static_cast<int64_t>(axis), size, "the actual and the expected size");
  return x;
}

static Results lowerReshape(Node &node) {
  std::optional<Shape> shape = node.sizes(1);
  return shape ? reshapeInferring(node.input(0), *shape) : Results();
}

static Results lowerExpandDims(Node &node) {
  std::optional<int64_t> axis = node.axis(1, node.input(0).rank() + 1);
  return axis ? node.input(0).insertAxis(*axis) : Results();
}

/// Each dynamic size that turns out to be 1 lowers the rank. The others move up to close the gap.
static LoweredValue squeezeAtRunTime(Tensor x) {
  Shape shape(x.rank(), 1);
  Size rank = 0;
  for (Shape sizes = x.shape(); Size size : llvm::reverse(sizes)) {
    for (auto [place, result] : llvm::enumerate(llvm::reverse(shape)))
      result = select(isEqual(rank, static_cast<int64_t>(place)), size, result);
    rank = rank + (size.getKnown() ? 1 : select(isEqual(size, 1), 0, 1));
  }
  int64_t lowest = llvm::count_if(x.getType().getShape(), ShapedType::isStatic);
  LoweredValue squeezed = withOpenRank(x.reshape(shape), {lowest, x.rank()}, rank);
  squeezed.unsqueezed = x;
  return squeezed;
}

static Results lowerSqueeze(Node &node) {
  Tensor x = node.input(0);
  Axes listed;
  for (int64_t axis : node.integers("squeeze_dims"))
    listed.push_back(node.checkAxis(axis, x.rank()).value_or(0));
  Shape kept;
  for (auto [axis, size] : llvm::enumerate(x.shape())) {
    if (llvm::is_contained(listed, axis)) {
      node.emit.require(isEqual(size, 1), "only an axis of size 1 can be squeezed, but its size is {}", size);
    } else if (!listed.empty() || size != 1) {
      if (listed.empty() && node.program.hasOneBatch)
        node.emit.require(isUnequal(size, 1),
                          "a dynamic size turned out to be 1, which would change the rank "
                          "in only one part of the batch; give the Squeeze its axes");
      kept.push_back(size);
    }
  }
  x = x.reshape(kept);
  if (!listed.empty() || x.getType().hasStaticShape() || node.program.hasOneBatch)
    return x;
  node.outputs.front() = squeezeAtRunTime(x);
  return {};
}

static Results lowerFill(Node &node) {
  std::optional<Shape> shape = node.shape(0);
  node.emit.require(isEqual(node.input(1).count(), 1), "the value must be a scalar");
  return shape ? node.input(1).reshape({}).broadcastTo(*shape) : Results();
}

static Results lowerBroadcastTo(Node &node) {
  std::optional<Shape> shape = node.shape(1);
  if (shape && std::ssize(*shape) < node.input(0).rank())
    return node.fail("the new shape has fewer axes than the input");
  return shape ? node.input(0).broadcastTo(*shape) : Results();
}

static Results lowerRange(Node &node) {
  if (!node.hasRank(0, 0) || !node.hasRank(1, 0) || !node.hasRank(2, 0))
    return {};
  Tensor start = node.input(0);
  Tensor limit = node.input(1);
  Tensor delta = node.input(2);
  constexpr const char *kWrongWay = "delta must not be 0, and must lead from start towards limit";
  Size length;
  if (start.isReal()) {
    node.emit.requireAll(((delta > 0) & (start <= limit)) | ((delta < 0) & (start >= limit)), kWrongWay);
    // The rounding to a 16-bit type can decide the length.
    auto round = [&](Tensor x) { return x.to(node.outputType()).to(x.element()); };
    length = map(Function::Ceil, {abs(round(round(limit - start) / delta))}).toIndex().toSizes().front();
  } else {
    Size span = limit.toSizes().front() - start.toSizes().front();
    Size step = delta.toSizes().front();
    node.emit.require((step > 0 && span >= 0) || (step < 0 && span <= 0), kWrongWay);
    length = -floorDiv(-span, step);
  }
  return start +
         node.emit.iota(node.emit.requireNonNegative(length, "the length")).to(start.element()) * delta;
}

static Results lowerLinSpace(Node &node) {
  std::optional<Size> count = node.size(2);
  if (!count || !node.hasRank(0, 0) || !node.hasRank(1, 0))
    return {};
  node.emit.require(*count > 0, "the number of values must be positive, but is {}", *count);
  Tensor start = node.input(0);
  Tensor stop = node.input(1);
  Tensor steps = start.scalar(maximum(*count - 1, 1));
  Tensor index = node.emit.iota(*count).to(start.element());
  return where(index == steps, stop, start + (stop - start) / steps * index);
}

ArrayRef<OpRecord> getShapeOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"BroadcastArgs", lowerBroadcastArgs},
      {"BroadcastTo", lowerBroadcastTo},
      {"Const", lowerConst, PassesText},
      {"Copy", lowerSnapshot, Handles | Identity | NoOp},
      {"CopyHost", lowerSnapshot, Handles | Identity | NoOp},
      {"DebugGradientIdentity", lowerSnapshot, Handles | Identity | NoOp},
      {"DebugIdentity", lowerSnapshot, Handles | Identity | NoOp},
      {"DebugIdentityV2", lowerSnapshot, Handles | Identity | NoOp},
      {"DebugIdentityV3", lowerSnapshot, Handles | Identity | NoOp},
      {"DeviceIndex", lowerDeviceIndex},
      {"EnsureShape", lowerEnsureShape},
      {"ExpandDims", lowerExpandDims, AddsAxis | axisIn(1) | View},
      {"FakeParam", lowerFakeParam, Handles},
      {"Fill", lowerFill, shapeIn(0) | PassesText},
      {"HostConst", lowerConst, PassesText | aliasOf("Const")},
      {"Identity", lowerIdentity, Handles | Identity | View | GradientFromInputs | NoOp},
      {"IdentityN", lowerIdentity, Handles | Identity | View | NoOp},
      {"LinSpace", lowerLinSpace, Widened},
      {"LoopCond", lowerSnapshot, takesRanks(0) | NoOp},
      {"NoOp", lowerIdentity, Handles | NoOp},
      {"PlaceholderWithDefault", lowerIdentity, Handles | Identity | View | PassesText | NoOp},
      {"PreventGradient", lowerStopGradient, Handles | Identity | View | NoOp},
      {"Range", lowerRange, Widened | takesRanks(0, 0, 0)},
      {"Rank", lowerRank, IgnoresValues | OnlyLooks | TakesOpenRanks},
      {"RefIdentity", lowerIdentity, Handles | Identity | View | NoOp},
      {"Reshape", lowerReshape, shapeIn(1) | View | TakesOpenRanks},
      {"Shape", lowerShape, IgnoresValues | OnlyLooks | TakesOpenRanks},
      {"ShapeN", lowerShape, IgnoresValues | OnlyLooks | TakesOpenRanks},
      {"Size", lowerSize, IgnoresValues | OnlyLooks | TakesOpenRanks},
      {"Snapshot", lowerSnapshot, Handles | Identity | GradientFromInputs | NoOp},
      {"Squeeze", lowerSqueeze, View},
      {"StopGradient", lowerStopGradient, Handles | Identity | View | GradientFromInputs | NoOp},
      {"ToBool", lowerToBool, takesRanks(0)},
      {"_EagerConst", lowerSnapshot, Handles | Identity | NoOp},
  };
  return kOps;
}

} // namespace sluice::lower
