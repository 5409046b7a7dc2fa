// The ops that TensorFlow's gradients of element-wise and moving ops are made of.
#include "compiler/graph/CustomGradients.h"
#include "compiler/graph/Pipelines.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/Ranks.h"
#include "compiler/lower/formulas/Derivatives.h"
#include "compiler/prim/builder/Complex.h"
#include "compiler/prim/builder/Selu.h"

using namespace mlir;

namespace sluice::lower {

/// The two inputs have one shape.
template <Tensor (*formula)(Tensor, Tensor)>
static Results lowerGradient(Node &node) {
  Tensor first = node.input(0);
  if (!node.hasRank(1, first.rank()))
    return {};
  return formula(first, node.input(1).withShape(first.shape(), "the sizes of the two inputs"));
}

static Tensor reluGradient(Tensor dy, Tensor x) { return dy * (x > 0).to(dy.element()); }
static Tensor relu6Gradient(Tensor dy, Tensor x) { return dy * ((x > 0) & (x < 6)).to(dy.element()); }
static Tensor eluGradient(Tensor dy, Tensor y) { return where(y < 0, (y + 1) * dy, dy); }
static Tensor seluGradient(Tensor dy, Tensor y) {
  return dy * where(y < 0, y + kSeluScale * kSeluAlpha, kSeluScale);
}
static Tensor softplusGradient(Tensor dy, Tensor x) { return dy / (1 + exp(-x)); }
static Tensor softsignGradient(Tensor dy, Tensor x) { return dy / ((abs(x) + 1) * (abs(x) + 1)); }
static Tensor tanhGradient(Tensor y, Tensor dy) { return dy * (1 - y * y); }
static Tensor sigmoidGradient(Tensor y, Tensor dy) { return dy * y * (1 - y); }

/// An output that has no gradient passes none on, even where the slope is infinite, as at the root of 0.
static Tensor unlessZero(Tensor dy, Tensor dx) { return withRule(Rule::Through, where(dy == 0, 0, dx), dx); }
static Tensor sqrtGradient(Tensor y, Tensor dy) { return unlessZero(dy, 0.5 * dy / y); }
static Tensor rsqrtGradient(Tensor y, Tensor dy) { return unlessZero(dy, -0.5 * (dy * y) * (y * y)); }
static Tensor reciprocalGradient(Tensor y, Tensor dy) { return unlessZero(dy, -dy * (y * y)); }

/// For complex numbers these conjugate the derivative. For tanh and the sigmoid, the graph has done that.
template <Tensor (*formula)(Tensor, Tensor)>
static Tensor atConjugate(Tensor y, Tensor dy) {
  return formula(conjugate(y), dy);
}

static Results lowerLeakyReluGrad(Node &node) {
  Tensor dy = node.input(0);
  if (!node.hasRank(1, dy.rank()))
    return {};
  return where(node.input(1).withShape(dy.shape(), "the sizes of the two inputs") > 0, dy,
               dy * node.real("alpha"));
}

static Results lowerBiasAddGrad(Node &node) {
  if (!node.hasRankAtLeast(0, 2))
    return {};
  Axes others = getAxisRange(0, node.input(0).rank());
  others.erase(node.text("data_format") == "NCHW" ? others.begin() + 1 : others.end() - 1);
  return node.input(0).reduce(Function::Add, others);
}

/// A vector of the axes whose condition holds.
static Tensor listAxes(Emitter &emit, ArrayRef<Condition> isListed, Type element) {
  Shape axes(isListed.size(), 0);
  Size count = 0;
  for (auto [axis, condition] : llvm::enumerate(isListed)) {
    for (size_t place = 0; place <= axis; ++place)
      axes[place] =
          select(isEqual(count, static_cast<int64_t>(place)), static_cast<int64_t>(axis), axes[place]);
    count = count + select(condition, 1, 0);
  }
  return emit.fromSizes(axes, element, std::ssize(axes)).slice(0, 0, count);
}

static Results lowerBroadcastGradientArgs(Node &node) {
  std::optional<Shape> shapes[] = {node.shape(0), node.shape(1)};
  if (!shapes[0] || !shapes[1])
    return {};
  size_t rank = broadcastShapes(node.emit, *shapes[0], *shapes[1]).size();
  Condition differ = shapes[0]->size() != shapes[1]->size();
  for (auto [a, b] : llvm::zip(*shapes[0], *shapes[1]))
    differ = differ || isUnequal(a, b);
  Results results;
  for (std::optional<Shape> &shape : shapes) {
    shape->insert(shape->begin(), rank - shape->size(), 1);
    auto isSummed = llvm::map_to_vector(*shape, [&](Size size) { return differ && isEqual(size, 1); });
    results.push_back(listAxes(node.emit, isSummed, node.outputType()));
    if (!results.back().getValue().getDefiningOp<prim::ConstantOp>())
      node.program.broadcastSources[results.back().getValue()] = *shape;
  }
  return results;
}

/// Where each part starts in the result of a concatenation.
static Results lowerConcatOffset(Node &node) {
  Results offsets;
  Shape start;
  Shape first;
  for (size_t input = 1; input < node.inputs().size(); ++input) {
    std::optional<Shape> shape =
        node.sizes(input, input == 1 ? std::nullopt : std::optional(std::ssize(start)));
    std::optional<int64_t> axis = shape ? node.axis(0, std::ssize(*shape)) : std::nullopt;
    if (!shape || !axis)
      return {};
    if (input == 1)
      first = *shape;
    first[*axis] = (*shape)[*axis];
    for (auto [size, expected] : llvm::zip_equal(*shape, first))
      node.emit.requireEqual(size, expected, "the sizes of the parts");
    start.resize(shape->size());
    offsets.push_back(node.emit.fromSizes(start, node.outputType(), std::ssize(start)));
    start[*axis] = start[*axis] + (*shape)[*axis];
  }
  return offsets;
}

static Results lowerWatch(Node &node) { return watch(node.input(0)); }

static Results lowerGradientOf(Node &node) {
  size_t outputs = node.outputs.size();
  size_t count = (node.inputs().size() - outputs) / 2;
  ArrayRef<Tensor> ys = node.inputs().take_front(count);
  SmallVector<Tensor> xs;
  for (size_t input = 2 * count; input < node.inputs().size(); ++input) {
    const LoweredValue &x = node.lowered(input);
    xs.push_back(x.tensor ? x.tensor : node.state.getWatched(*x.objects.front()));
    if (!xs.back())
      return node.fail("the variable '{0}' has no value when the call starts", x.objects.front()->symbol);
  }
  Tensors dys;
  for (auto [index, y] : llvm::enumerate(ys)) {
    if (node.lowered(index).ranks.isEmpty() && !node.hasRank(count + index, y.rank()))
      return {};
    dys.push_back(toRank(node.input(count + index), y.rank())
                      .withShape(y.shape(), "the sizes of an output and its gradient"));
  }
  Results gradients = getGradients(ys, dys, xs);
  for (auto [index, gradient] : llvm::enumerate(gradients))
    if (const LoweredValue &x = node.lowered(2 * count + index); !x.ranks.isEmpty())
      node.outputs[index] = withOpenRank(std::exchange(gradient, {}), x.ranks, x.rank);
  return gradients;
}

static bool isContinuous(Tensor x) { return x && (x.isReal() || isComplex(x)); }

/// For each target of a custom gradient: the tensor whose gradient that is, or null if it can have none.
static SmallVector<Tensor> findTargets(Node &node) {
  SmallVector<Tensor> targets;
  for (size_t index : llvm::seq(graph::getGradientTargets(node.op).size())) {
    const LoweredValue &lowered = node.lowered(node.outputs.size() + index);
    Tensor x = node.input(node.outputs.size() + index);
    if (!x && lowered.objects.size() == 1)
      x = node.state.getWatched(*lowered.objects.front());
    targets.push_back(isContinuous(x) && !x.getValue().getDefiningOp<prim::ConstantOp>() ? x : Tensor());
  }
  return targets;
}

/// The arguments of a custom gradient's function. An output that cannot have a gradient gets zeros.
static LoweredValues listArguments(Node &node, Block &formula, size_t firstCapture) {
  LoweredValues arguments;
  for (Tensor y : node.inputs().take_front(node.outputs.size())) {
    if (isContinuous(y))
      arguments.push_back(node.emit.create<prim::ReshapeOp>(
          y.element(), y.shape(), formula.addArgument(y.getType(), node.emit.location)));
    else
      arguments.push_back(y ? y.zeros() : node.emit.integer(0));
  }
  LoweredValues captures;
  for (size_t input = firstCapture; input < node.inputs().size(); ++input)
    captures.push_back(node.input(input) ? node.input(input) : node.lowered(input));
  arguments.insert(node.flag("captures_first") ? arguments.begin() : arguments.end(), captures.begin(),
                   captures.end());
  return arguments;
}

static void emitFormula(Node &node, Block &formula, ArrayRef<Tensor> targets) {
  Emitter::Scope scope(node.emit, &formula);
  LoweredValues results =
      node.state.walk.call(node.program.findFunction(graph::getDatasetFunction(node.op)),
                           listArguments(node, formula, node.outputs.size() + targets.size()));
  // After a failure at run time there are none.
  results.resize(targets.size());
  SmallVector<Value> gradients;
  for (auto [x, result] : llvm::zip_equal(targets, results)) {
    if (!x)
      continue;
    Tensor dx = result.tensor && !result.list ? node.state.read(result) : x.zeros();
    node.emit.requireEqual(dx.count(), x.count(),
                           "the numbers of elements of an input and of its custom gradient");
    gradients.push_back(
        (node.emit.hasFailed() ? x : dx).to(x.element()).reshape(x.shape()).castTo(x.getType()));
  }
  prim::GradientYieldOp::create(node.emit.builder, node.emit.location, gradients);
}

static Results lowerCustomGradient(Node &node) {
  SmallVector<Tensor> targets = findTargets(node);
  SmallVector<Value> ys =
      getValues(llvm::filter_to_vector(node.inputs().take_front(node.outputs.size()), isContinuous));
  auto refusal = dyn_cast_or_null<StringAttr>(node.get("refusal"));
  if (!refusal && graph::getDatasetFunction(node.op).empty())
    return node.fail("it needs a function");
  auto op =
      prim::CustomGradientOp::create(node.emit.builder, node.emit.location, ValueRange(ys).getTypes(), ys,
                                     getValues(llvm::filter_to_vector(targets, isContinuous)), refusal);
  if (!refusal)
    emitFormula(node, op.getFormula().emplaceBlock(), targets);
  unsigned next = 0;
  for (auto [index, output] : llvm::enumerate(node.outputs)) {
    Tensor y = node.input(index);
    output = isContinuous(y) ? node.emit.create<prim::ReshapeOp>(y.element(), y.shape(), op.getResult(next++))
                             : node.lowered(index);
  }
  return {};
}

ArrayRef<OpRecord> getGradientOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"BiasAddGrad", lowerBiasAddGrad, Widened},
      {"BroadcastGradientArgs", lowerBroadcastGradientArgs},
      {"ConcatOffset", lowerConcatOffset, PassesText},
      {"EluGrad", lowerGradient<eluGradient>, Widened},
      {"InvGrad", lowerGradient<atConjugate<reciprocalGradient>>, Widened | aliasOf("ReciprocalGrad")},
      {"LeakyReluGrad", lowerLeakyReluGrad, Widened},
      {"ReciprocalGrad", lowerGradient<atConjugate<reciprocalGradient>>, Widened},
      {"Relu6Grad", lowerGradient<relu6Gradient>, Widened},
      {"ReluGrad", lowerGradient<reluGradient>, Widened},
      {"RsqrtGrad", lowerGradient<atConjugate<rsqrtGradient>>, Widened},
      {"SeluGrad", lowerGradient<seluGradient>, Widened},
      {"SigmoidGrad", lowerGradient<sigmoidGradient>, Widened},
      {"SoftplusGrad", lowerGradient<softplusGradient>, Widened},
      {"SoftsignGrad", lowerGradient<softsignGradient>, Widened},
      {"SqrtGrad", lowerGradient<atConjugate<sqrtGradient>>, Widened},
      {"TanhGrad", lowerGradient<tanhGradient>, Widened},
      {"_CustomGradient", lowerCustomGradient, Handles | OnlyReads | Internal},
      {"_Gradient", lowerGradientOf, TakesOpenRanks | Handles | OnlyReads | Internal},
      {"_Watch", lowerWatch, AlongLastAxis | Internal},
  };
  return kOps;
}

} // namespace sluice::lower
