// The nodes that `--loss` and `--minimize` add: losses, schedules, and what prepares gradients for an
// optimiser.
#include "compiler/graph/training/Training.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

#include <numbers>

using namespace mlir;

namespace sluice::lower {

static Tensor average(Tensor x) { return x.reduceAll(Function::Add) / x.scalar(x.count()); }

/// `mayBeClasses` allows an integer for each row, which is then the default. Null after an error.
static Tensor getLabels(Node &node, bool mayBeClasses) {
  Tensor prediction = node.input(0);
  TensorType wanted = graph::getShapeSetting(node.op, "labels_shape");
  int64_t rank = prediction.rank() - (mayBeClasses ? 1 : 0);
  if (node.inputs().size() > 2)
    rank = node.input(2).rank();
  else if (wanted && wanted.hasRank())
    rank = wanted.getRank();
  // One number for each row needs no axis of its own.
  bool dropsAxis = rank == prediction.rank() - 1 && (mayBeClasses || prediction.size(-1) == 1);
  if (rank != prediction.rank() && !dropsAxis) {
    (void)node.fail("labels of rank {0} do not fit a prediction of shape {1}", rank,
                    describeShape(prediction.getType().getShape()));
    return {};
  }
  Type element = dropsAxis && mayBeClasses ? node.emit.builder.getI64Type() : node.outputType();
  Tensor labels = node.inputs().size() > 2
                      ? node.input(2)
                      : node.state.walk.addInput(
                            graph::kLabelsName,
                            RankedTensorType::get(prediction.getType().getShape().take_front(rank), element));
  labels = labels.withShape(ArrayRef(prediction.shape()).take_front(rank),
                            "the sizes of the labels and the prediction");
  if (dropsAxis && mayBeClasses)
    return checkIndices(labels.toIndex(), prediction.size(-1)).insertAxis(rank) ==
           node.emit.iota(prediction.size(-1));
  return labels.reshape(prediction.shape());
}

static Tensor measureDistance(Node &node, StringRef kind, Tensor error) {
  if (kind == "mse")
    return error * error;
  if (kind == "mae")
    return abs(error);
  double delta = node.real("delta");
  return where(abs(error) <= delta, 0.5 * error * error, delta * abs(error) - 0.5 * delta * delta);
}

/// Of probabilities that come from no softmax or sigmoid, they are worked out with Keras's margin.
static Tensor getLogits(Node &node, bool isBinary) {
  static constexpr double kMargin = 1e-7;
  Tensor given = node.input(1);
  if (!node.has("from_logits") || node.real("from_logits") != 0)
    return given;
  Tensor probabilities = min(max(given, kMargin), 1 - kMargin);
  return isBinary ? log(probabilities) - log(1 - probabilities) : log(probabilities);
}

/// Each is the mean over the examples. One that has no classes is also that over their elements.
static Results lowerLoss(Node &node) {
  Tensor prediction = node.input(0);
  StringRef kind = node.text("kind");
  if (kind == "cross-entropy" && (prediction.rank() < 2 || prediction.size(-1) == 1) &&
      node.input(1).getValue() == prediction.getValue())
    kind = prediction.rank() == 1 && prediction.size(0).getKnown() > 1 ? kind : "binary_crossentropy";
  bool mayBeClasses = kind == "cross-entropy" || kind == "sparse_categorical_crossentropy";
  bool hasClasses = mayBeClasses || kind == "categorical_crossentropy";
  if (hasClasses && !node.hasRankAtLeast(0, 1))
    return {};
  Tensor labels = getLabels(node, mayBeClasses);
  if (!labels)
    return {};
  labels = labels.to(prediction.element());
  if (double smoothing = node.has("label_smoothing") ? node.real("label_smoothing") : 0; smoothing > 0)
    labels = labels * (1 - smoothing) + smoothing / labels.scalar(hasClasses ? prediction.size(-1) : Size(2));
  if (kind == "binary_crossentropy") {
    Tensor logits = getLogits(node, /*isBinary=*/true).reshape(prediction.shape());
    Tensor softplus = max(logits, 0) + map(Function::Log1p, {exp(-abs(logits))});
    return average(withRule(Rule::Softplus, softplus, logits) - logits * labels);
  }
  if (!hasClasses)
    return average(measureDistance(node, kind, prediction - labels));
  Size classes = node.emit.requireEqual(node.input(1).size(-1), prediction.size(-1),
                                        "the classes of the softmax and the prediction");
  Shape rows = {product(ArrayRef(prediction.shape()).drop_back()), classes};
  Tensor logits = getLogits(node, /*isBinary=*/false).reshape(rows);
  labels = labels.reshape(rows);
  Tensor shifted = shiftRows(logits);
  Tensor terms = where(labels == 0, 0, labels * (log(sumRows(exp(shifted))) - shifted));
  return average(withRule(Rule::CrossEntropy, terms.reduce(Function::Add, 1), {logits, labels}));
}

static Tensor power(double base, Tensor exponent) { return map(Function::Pow, {base, exponent}); }

/// From 1 to `alpha` as `fraction` goes from 0 to 1, and lower by `height`.
static Tensor decayAsCosine(Tensor fraction, Operand height, double alpha) {
  return (1 - alpha) * (0.5 * (1 + map(Function::Cos, {std::numbers::pi * fraction})) * height) + alpha;
}

static Tensor decayWithRestarts(Node &node, Tensor step) {
  Tensor fraction = step / node.real("first_decay_steps");
  double growth = node.real("t_mul");
  Tensor restarts = floor(fraction);
  if (growth == 1) {
    fraction = fraction - restarts;
  } else {
    // The step of a restart must not be rounded to just before it.
    restarts = floor(log(1 - fraction * (1 - growth)) / std::log(growth) + 1e-12);
    Tensor length = power(growth, restarts);
    fraction = (fraction - (1 - length) / (1 - growth)) / length;
  }
  return decayAsCosine(fraction, power(node.real("m_mul"), restarts), node.real("alpha"));
}

static Tensor chooseByStep(Node &node, Tensor step) {
  auto get = [&](StringRef name) { return cast<DenseF64ArrayAttr>(node.get(name)).asArrayRef(); };
  Tensor rate = step.scalar(get("values").front());
  for (auto [boundary, value] : llvm::zip(get("boundaries"), get("values").drop_front()))
    rate = where(step > boundary, value, rate);
  return rate;
}

static Tensor computeRate(Node &node, Tensor step) {
  StringRef schedule = node.text("schedule");
  if (schedule == "piecewise_constant")
    return chooseByStep(node, step);
  double first = node.real("learning_rate");
  if (schedule == "constant")
    return step.scalar(first);
  if (schedule == "cosine_decay_restarts")
    return first * decayWithRestarts(node, step);
  Tensor fraction = step / node.real("decay_steps");
  if (schedule == "cosine_decay")
    return first * decayAsCosine(min(fraction, 1), 1, node.real("alpha"));
  if (schedule == "exponential_decay")
    return first * power(node.real("decay_rate"), node.real("staircase") != 0 ? floor(fraction) : fraction);
  if (schedule == "inverse_time_decay")
    return first / (1 + node.real("decay_rate") * (node.real("staircase") != 0 ? floor(fraction) : fraction));
  fraction = node.real("cycle") != 0 ? fraction / max(map(Function::Ceil, {fraction}), 1) : min(fraction, 1);
  double last = node.real("end_learning_rate");
  return (first - last) * map(Function::Pow, {1 - fraction, node.real("power")}) + last;
}

static Results lowerLearningRate(Node &node) {
  Tensor step = node.input(0).to(node.emit.builder.getF64Type());
  if (!node.has("warmup_steps"))
    return computeRate(node, step).to(node.outputType());
  double length = node.real("warmup_steps");
  double start = node.real("warmup_start");
  Tensor scheduled = computeRate(node, max(step - length, 0));
  return where(step < length, start + (scheduled - start) * (step / length), scheduled).to(node.outputType());
}

static Results lowerClip(Node &node) {
  Tensor squares = node.emit.scalar(node.input(0).element(), 0);
  for (Tensor gradient : node.inputs())
    squares = squares + (gradient * gradient).reduceAll(Function::Add).to(squares.element());
  Tensor scale = node.real("norm") * min(1 / sqrt(squares), 1 / node.real("norm"));
  return llvm::to_vector_of<Tensor, 2>(llvm::map_range(
      node.inputs(), [&](Tensor gradient) { return gradient * scale.to(gradient.element()); }));
}

/// Gives each index once, with the sum of its rows.
static Results lowerMergeRows(Node &node) {
  size_t count = node.inputs().size() / 2;
  SmallVector<Tensor> indices;
  SmallVector<Tensor> rows;
  for (auto [chosen, gradient] :
       llvm::zip_equal(node.inputs().take_front(count), node.inputs().take_back(count))) {
    indices.push_back(chosen.reshape(chosen.count()));
    rows.push_back(
        gradient.reshape(join(chosen.count(), ArrayRef(gradient.shape()).drop_front(chosen.rank()))));
  }
  Tensor all = concat(indices, 0);
  Distinct distinct = findDistinct(all);
  Shape shape = rows.front().shape();
  shape.front() = distinct.firsts.count();
  return {all.gather(distinct.firsts, 0), rows.front().scalar(0.0).broadcastTo(shape).scatter(
                                              Function::Add, distinct.numbers, concat(rows, 0))};
}

ArrayRef<OpRecord> getTrainingOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"_ClipByGlobalNorm", lowerClip, Widened | Internal},
      {"_LearningRate", lowerLearningRate, Internal},
      {"_Loss", lowerLoss, Widened | Internal},
      {"_MergeRows", lowerMergeRows, Widened | Internal},
  };
  return kOps;
}

} // namespace sluice::lower
