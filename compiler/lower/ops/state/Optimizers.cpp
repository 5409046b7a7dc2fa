// The updates of TensorFlow's optimisers. One formula serves the dense and the sparse op, for refs and
// resources.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/state/Updates.h"
#include "compiler/prim/builder/Complex.h"
#include "compiler/prim/builder/Folding.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Marks.h"

using namespace mlir;

namespace sluice::lower {

namespace {
/// A formula replaces `weights` and `slots`. It uses each old value before it computes the new one, so that
/// the update can be in place.
struct Step {
  Tensor operator[](StringRef name) const { return node.input(node.findInput(name).value_or(0)); }
  bool has(StringRef name) const { return node.findInput(name).has_value(); }
  Tensor getRate() const { return (*this)[has("lr") ? "lr" : "alpha"]; }

  Node &node;
  Tensor gradient;
  Tensor &weights;
  MutableArrayRef<Tensor> slots;
};
} // namespace

using Formula = void (*)(Step &);

/// Moves an average towards `target` by the part that `decay` leaves.
static Tensor blend(Tensor average, Tensor target, Tensor decay) {
  return average + (target - average) * (1 - decay);
}

static void descend(Step &step) { step.weights = step.weights - step.gradient * step.getRate(); }

static void momentum(Step &step) {
  Tensor velocity = step.slots[0] = step.slots[0] * step["momentum"] + step.gradient;
  Tensor direction = step.node.flag("use_nesterov") ? step.gradient + velocity * step["momentum"] : velocity;
  step.weights = step.weights - direction * step.getRate();
}

static void kerasMomentum(Step &step) {
  Tensor velocity = step.slots[0] = step.slots[0] * step["momentum"] - step.gradient * step.getRate();
  step.weights = step.weights + (step.node.flag("use_nesterov")
                                     ? velocity * step["momentum"] + step.gradient * -step.getRate()
                                     : velocity);
}

static void adagrad(Step &step) {
  if (step.node.flag("update_slots"))
    step.slots[0] = step.slots[0] + step.gradient * step.gradient;
  Tensor root = sqrt(step.slots[0]);
  step.weights =
      step.weights - step.gradient * step.getRate() / (step.has("epsilon") ? root + step["epsilon"] : root);
}

static Tensor shrink(Tensor x, Tensor amount) {
  return where(amount > 0, sign(x) * max(abs(x) - amount, 0), x);
}

static void adagradDualAveraging(Step &step) {
  Tensor sum = step.slots[0] = step.slots[0] + step.gradient;
  Tensor squares = step.slots[1] = step.slots[1] + step.gradient * step.gradient;
  Tensor count = step["global_step"].to(sum.element());
  step.weights = -step.getRate() * shrink(sum, count * step["l1"]) /
                 (step["l2"] * count * step.getRate() + sqrt(squares));
}

static void adadelta(Step &step) {
  Tensor squares = step.slots[0] = blend(step.slots[0], step.gradient * step.gradient, step["rho"]);
  Tensor change = sqrt(step.slots[1] + step["epsilon"]) / sqrt(squares + step["epsilon"]) * step.gradient;
  step.slots[1] = blend(step.slots[1], change * change, step["rho"]);
  step.weights = step.weights - change * step.getRate();
}

/// With a third slot it is AMSGrad.
static void adam(Step &step) {
  Tensor rate = step.getRate() * sqrt(1 - step["beta2_power"]) / (1 - step["beta1_power"]);
  Tensor mean = step.slots[0] = blend(step.slots[0], step.gradient, step["beta1"]);
  Tensor squares = step.slots[1] = blend(step.slots[1], step.gradient * step.gradient, step["beta2"]);
  if (step.slots.size() == 3)
    squares = step.slots[2] = max(step.slots[2], squares);
  if (step.node.flag("use_nesterov"))
    mean = blend(mean, step.gradient, step["beta1"]);
  step.weights = step.weights - mean * rate / (sqrt(squares) + step["epsilon"]);
}

static void adaMax(Step &step) {
  Tensor mean = step.slots[0] = blend(step.slots[0], step.gradient, step["beta1"]);
  Tensor peak = step.slots[1] = max(step["beta2"] * step.slots[1], abs(step.gradient));
  step.weights =
      step.weights - step.getRate() / (1 - step["beta1_power"]) * (mean / (peak + step["epsilon"]));
}

/// AddSign and PowerSign.
static void followSigns(Step &step) {
  step.slots[0] = step.slots[0] * step["beta"] + step.gradient * (1 - step["beta"]);
  Tensor agreement = step["sign_decay"] * sign(step.gradient) * sign(step.slots[0]);
  Tensor scale = step.has("logbase") ? exp(step["logbase"] * agreement) : step["alpha"] + agreement;
  step.weights = step.weights - step.getRate() * scale * step.gradient;
}

/// With three slots it is centred, and the first holds the mean.
static void rmsProp(Step &step) {
  Tensor &squares = step.slots[step.slots.size() - 2];
  Tensor spread = squares = blend(squares, step.gradient * step.gradient, step["rho"]);
  if (step.slots.size() == 3) {
    Tensor mean = step.slots[0] = blend(step.slots[0], step.gradient, step["rho"]);
    spread = spread - mean * mean;
  }
  Tensor &velocity = step.slots.back();
  velocity = velocity * step["momentum"] + step.gradient * step.getRate() / sqrt(spread + step["epsilon"]);
  step.weights = step.weights - velocity;
}

static void ftrl(Step &step) {
  std::optional<HostTensor> exponent = getKnownValue(step["lr_power"].getValue(), 1);
  auto raise = [&](Tensor x) {
    return exponent && exponent->getReal(0) == -0.5 ? sqrt(x) : map(Function::Pow, {x, -step["lr_power"]});
  };
  Tensor before = raise(step.slots[0]);
  Tensor after = raise(step.slots[0] = step.slots[0] + step.gradient * step.gradient);
  Tensor pull =
      step.has("l2_shrinkage") ? step.gradient + 2 * step["l2_shrinkage"] * step.weights : step.gradient;
  // The linear term may be kept multiplied by the rate.
  Tensor scale = step.node.flag("multiply_linear_by_lr") ? step.getRate() : pull.scalar(1.0);
  Tensor divisor = step.node.flag("multiply_linear_by_lr") ? pull.scalar(1.0) : step.getRate();
  Tensor linear = step.slots[1] = step.slots[1] + (pull * scale - (after - before) / divisor * step.weights);
  Tensor threshold = step["l1"] * scale;
  step.weights = where(abs(linear) > threshold,
                       (threshold * sign(linear) - linear) / (after / divisor + 2 * step["l2"] * scale), 0);
}

/// With a slot its rate is Adagrad's.
static void proximal(Step &step) {
  Tensor rate = step.getRate();
  if (!step.slots.empty())
    rate = rate / sqrt(step.slots[0] = step.slots[0] + step.gradient * step.gradient);
  step.weights = shrink(step.weights - step.gradient * rate, rate * step["l1"]) / (1 + rate * step["l2"]);
}

static Tensor constrain(Node &node, Tensor weights) {
  static constexpr double kLeastNorm = 1e-7;
  auto constraint = cast<DictionaryAttr>(node.get(graph::kConstraintSetting));
  if (constraint.empty())
    return max(weights, 0);
  auto get = [&](StringRef name) { return constraint.getAs<FloatAttr>(name).getValueAsDouble(); };
  Tensor squares = weights * weights;
  for (int64_t given : constraint.getAs<DenseI64ArrayAttr>("axes").asArrayRef())
    if (std::optional<int64_t> axis = node.checkAxis(given, weights.rank()))
      squares = squares.reduce(Function::Add, *axis, /*keep=*/true);
  Tensor norms = sqrt(squares);
  Tensor wanted = get("rate") * min(max(norms, get("least")), get("most")) + (1 - get("rate")) * norms;
  return weights * (wanted / (norms + kLeastNorm));
}

/// The values of the variables, which are the first inputs, with one shape. Empty after an error.
static SmallVector<Tensor> loadVariables(Node &node) {
  SmallVector<Tensor> values;
  for (size_t input = 0; !node.input(input); ++input) {
    Tensor value = loadForUpdate(node, input);
    if (!value || !realPart(value).isReal() || (input > 0 && value.rank() != values.front().rank())) {
      (void)node.fail("its variables must hold floats or complex numbers, and have one rank");
      return {};
    }
    values.push_back(input == 0
                         ? value
                         : value.withShape(values.front().shape(), "the sizes of the variable and its slot"));
  }
  return values;
}

/// The slots come first, because the weights are computed from them.
static void applyFormula(Node &node, Formula formula, Tensor gradient, SmallVector<Tensor> values,
                         llvm::function_ref<Tensor(size_t, Tensor)> toWhole) {
  Type stored = values.front().element();
  for (Tensor &value : values)
    value = value.to(gradient.element());
  Step step{node, gradient, values.front(), MutableArrayRef(values).drop_front()};
  if (node.has(graph::kWeightDecaySetting))
    step.weights = step.weights * (1 - step.getRate() * node.real(graph::kWeightDecaySetting));
  formula(step);
  if (node.has(graph::kConstraintSetting))
    step.weights = constrain(node, step.weights);
  for (size_t turn = 1; turn <= values.size(); ++turn) {
    size_t input = turn % values.size();
    node.state.store(*node.object(input), toWhole(input, values[input].to(stored)));
  }
}

/// An index that occurs twice updates its row twice, in turn. Each round takes one occurrence of every index.
static void applyToRows(Node &node, Formula formula, Tensor gradient, Tensor indices) {
  Tensor repeats = findDistinct(indices).repeats;
  Size rounds = maximum(repeats.reduceAll(Function::Max).toSizes().front() + 1, 0);
  node.emit.repeat(rounds, [&](Size round) {
    Tensor rows = where(repeats == node.emit.integer(round), indices, -1);
    SmallVector<Tensor> wholes = loadVariables(node);
    auto parts = llvm::map_to_vector(
        wholes, [&](Tensor whole) { return whole.gather(rows, 0).reshape(gradient.shape()); });
    applyFormula(node, formula, gradient, parts,
                 [&](size_t input, Tensor part) { return wholes[input].scatter(std::nullopt, rows, part); });
  });
}

template <Formula formula>
static Results lowerUpdate(Node &node) {
  SmallVector<Tensor> values = loadVariables(node);
  if (node.emit.hasFailed())
    return {};
  size_t gradient = node.findInput("grad").value_or(node.inputs().size() - 1);
  std::optional<size_t> indices = node.findInput("indices");
  for (size_t input = values.size(); input < node.inputs().size(); ++input) {
    int64_t otherRank = input == indices ? 1 : 0;
    if (!node.hasRank(input, input == gradient ? values.front().rank() : otherRank))
      return {};
  }
  Shape shape = values.front().shape();
  if (indices && shape.empty())
    return node.fail("the variable must have rows");
  if (indices)
    checkIndices(node.input(*indices), std::exchange(shape.front(), node.input(*indices).count()));
  Tensor change = node.input(gradient).withShape(shape, "the sizes of the gradient and of what it updates");
  if (node.emit.hasFailed())
    return {};
  if (indices)
    applyToRows(node, formula, change, node.input(*indices).toIndex());
  else
    applyFormula(node, formula, change, values, [](size_t, Tensor value) { return value; });
  return giveRef(node);
}

#define UPDATE_ROW(name, formula) {name, lowerUpdate<formula>, Widened | Optimizer | KeepsRank}
#define DENSE_ROWS(name, formula) UPDATE_ROW("Apply" name, formula), UPDATE_ROW("ResourceApply" name, formula)
#define SPARSE_ROWS(name, formula)                                                                           \
  UPDATE_ROW("SparseApply" name, formula), UPDATE_ROW("ResourceSparseApply" name, formula)
#define ALL_ROWS(name, formula) DENSE_ROWS(name, formula), SPARSE_ROWS(name, formula)

ArrayRef<OpRecord> getOptimizerOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      ALL_ROWS("Adadelta", adadelta),
      ALL_ROWS("Adagrad", adagrad),
      ALL_ROWS("AdagradDA", adagradDualAveraging),
      ALL_ROWS("AdagradV2", adagrad),
      DENSE_ROWS("Adam", adam),
      DENSE_ROWS("AdaMax", adaMax),
      DENSE_ROWS("AddSign", followSigns),
      ALL_ROWS("CenteredRMSProp", rmsProp),
      ALL_ROWS("Ftrl", ftrl),
      ALL_ROWS("FtrlV2", ftrl),
      DENSE_ROWS("GradientDescent", descend),
      ALL_ROWS("Momentum", momentum),
      DENSE_ROWS("PowerSign", followSigns),
      ALL_ROWS("ProximalAdagrad", proximal),
      ALL_ROWS("ProximalGradientDescent", proximal),
      ALL_ROWS("RMSProp", rmsProp),
      {"ResourceApplyAdamWithAmsgrad", lowerUpdate<adam>, Widened | Optimizer | KeepsRank},
      {"ResourceApplyKerasMomentum", lowerUpdate<kerasMomentum>, Widened | Optimizer | KeepsRank},
      {"ResourceSparseApplyKerasMomentum", lowerUpdate<kerasMomentum>, Widened | Optimizer | KeepsRank},
  };
  return kOps;
}

} // namespace sluice::lower
