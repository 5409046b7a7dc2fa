// Softmax and its losses, batch normalisation and local response normalisation.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Algebra.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/nn/Windows.h"
#include "compiler/lower/ops/nn/Xla.h"

using namespace mlir;

namespace sluice::lower {

static Results lowerSoftmax(Node &node) {
  if (!node.hasRankAtLeast(0, 1))
    return {};
  Tensor powers = exp(shiftRows(node.input(0)));
  return withRule(Rule::Softmax, powers * (1 / sumRows(powers)), node.input(0));
}

static Results lowerLogSoftmax(Node &node) {
  if (!node.hasRankAtLeast(0, 1))
    return {};
  Tensor shifted = shiftRows(node.input(0));
  return withRule(Rule::LogSoftmax, shifted - log(sumRows(exp(shifted))), node.input(0));
}

/// The loss of each row, and its gradient.
static Results getCrossEntropy(Tensor logits, llvm::function_ref<Tensor(Tensor)> weigh, Tensor labels) {
  Tensor shifted = shiftRows(logits);
  Tensor powers = exp(shifted);
  Tensor sums = sumRows(powers);
  Tensor losses = weigh(log(sums) - shifted).reduce(Function::Add, 1);
  return {withRule(Rule::CrossEntropy, losses, {logits, labels}), powers / sums - stopGradient(labels)};
}

static Results lowerCrossEntropy(Node &node) {
  Shape shape = broadcastShapes(node.emit, node.input(0).shape(), node.input(1).shape());
  if (shape.size() != 2)
    return node.fail("the logits and the labels must broadcast to a matrix");
  Tensor labels = node.input(1).broadcastTo(shape);
  return getCrossEntropy(
      node.input(0).broadcastTo(shape), [&](Tensor losses) { return labels * losses; }, labels);
}

static Results lowerSparseCrossEntropy(Node &node) {
  if (!node.hasRank(0, 2) || !node.hasRank(1, 1))
    return {};
  Tensor logits = node.input(0);
  Tensor labels = node.input(1).toIndex().withShape(logits.size(0), "the numbers of labels and rows");
  node.emit.require(logits.size(1) > 0, "there must be a class");
  Tensor isLabel = labels.insertAxis(1) == node.emit.iota(logits.size(1));
  Tensor chances = isLabel.to(logits.element());
  if (xla::compiles(node)) {
    Tensor isClass = (labels >= 0) & (labels < labels.scalar(logits.size(1)));
    chances = where(isClass.insertAxis(1), chances, NAN);
    return getCrossEntropy(logits, [&](Tensor losses) { return where(isLabel, losses, chances); }, chances);
  }
  checkIndices(labels, logits.size(1));
  return getCrossEntropy(logits, [&](Tensor losses) { return where(isLabel, losses, 0); }, chances);
}

static Results lowerFusedBatchNormGrad(Node &node) {
  Tensor x = node.input(1);
  StringRef format = node.text("data_format");
  if (!node.hasRankAtLeast(1, 2) || !node.hasRank(1, std::ssize(format)) || !node.hasRank(0, x.rank()) ||
      !llvm::all_of(llvm::seq(2, 5), [&](int input) { return node.hasRank(input, 1); }))
    return {};
  int64_t axis = format.starts_with("NC") ? 1 : x.rank() - 1;
  constexpr const char *kWhat = "the numbers of channels and of their parameters";
  Size channels = node.emit.requireEqual(x.size(axis), node.input(2).size(0), kWhat);
  x = x.withSize(axis, channels, kWhat);
  Tensor dy = node.input(0).withShape(x.shape(), "the sizes of the gradient and the input");
  auto getParameter = [&](size_t input) { return node.input(input).withShape(channels, kWhat); };
  auto spread = [&](Tensor parameter) { return parameter.alongAxis(axis, x.rank()); };
  Axes others = getAxisRange(0, x.rank());
  others.erase(others.begin() + axis);

  Tensor inverse = 1 / sqrt(getParameter(4) + node.real("epsilon"));
  Tensor offsetGradient = dy.reduce(Function::Add, others);
  Tensor scaleGradient = (dy * (x - spread(getParameter(3)))).reduce(Function::Add, others) * inverse;
  if (node.flag("is_training")) {
    // The batch's own mean and variance depend on each element too.
    Tensor count =
        x.scalar(product(llvm::map_to_vector(others, [&](int64_t other) { return x.size(other); })));
    Tensor slope = scaleGradient * inverse / count;
    dy = dy - spread(offsetGradient / count) + (spread(getParameter(3)) - x) * spread(slope);
  }
  Tensor nothing = x.scalar(0.0).broadcastTo(Size(0));
  return {dy * spread(getParameter(2) * inverse), scaleGradient, offsetGradient, nothing, nothing};
}

static Results lowerFusedBatchNorm(Node &node) {
  StringRef format = node.text("data_format");
  if (!node.hasRankAtLeast(0, 2) || !node.hasRank(0, std::ssize(format)) ||
      !llvm::all_of(llvm::seq(1, 5), [&](int input) { return node.hasRank(input, 1); }))
    return {};
  auto [y, runningMean, runningVariance, mean, variance] =
      batchNorm(node.input(0), node.inputs().slice(1, 4),
                {.channelAxis = getChannelAxis(node, node.input(0).rank()),
                 .epsilon = node.real("epsilon"),
                 .isTraining = node.flag("is_training"),
                 .blend = node.real("exponential_avg_factor")});
  Results results = {y, runningMean, runningVariance, mean, variance};
  // A further output is space that only cuDNN uses.
  if (node.outputs.size() > results.size())
    results.push_back(y.scalar(0.0));
  return results;
}

/// TensorFlow's graph optimiser makes it of a batch normalisation, a sum and an activation.
static Results lowerFusedBatchNormEx(Node &node) {
  Results results = lowerFusedBatchNorm(node);
  if (results.empty())
    return {};
  Tensor &y = results.front();
  for (Tensor side : node.inputs().drop_front(5))
    y = y + side;
  if (StringRef mode = node.text("activation_mode"); mode == "Relu")
    y = max(y, 0);
  else if (mode != "Identity")
    return node.fail("the activation_mode must be Identity or Relu");
  return results;
}

static Results lowerLRN(Node &node) {
  int64_t radius = node.integer("depth_radius");
  if (!node.hasRank(0, 4) || radius < 0 || radius > INT16_MAX)
    return node.fail("depth_radius is out of range");
  Tensor x = node.input(0);
  Window window{.taps = {1, 1, 1, 2 * radius + 1},
                .strides = Axes(4, 1),
                .dilations = Axes(4, 1),
                .lows = {0, 0, 0, radius},
                .outputs = x.shape()};
  Tensor base = node.real("bias") + node.real("alpha") * pool(Function::Add, x * x, window);
  return x * exp(-node.real("beta") * log(base));
}

/// The batch normalization of the first Inception graphs.
static Results lowerGlobalNormalization(Node &node) {
  if (!node.hasRank(0, 4) ||
      !llvm::all_of(llvm::seq(1, 5), [&](int input) { return node.hasRank(input, 1); }))
    return {};
  auto get = [&](size_t input) {
    return node.input(input).withShape(node.input(0).size(3), "the numbers of channels");
  };
  Tensor scale = 1 / sqrt(get(2) + node.real("variance_epsilon"));
  return (node.input(0) - get(1)) * (node.flag("scale_after_normalization") ? scale * get(4) : scale) +
         get(3);
}

ArrayRef<OpRecord> getNormalizationOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"_FusedBatchNormEx", lowerFusedBatchNormEx, Widened},
      {"BatchNormWithGlobalNormalization", lowerGlobalNormalization, Widened},
      {"FusedBatchNorm", lowerFusedBatchNorm, Widened | ofRank(4) | BatchNorm},
      {"FusedBatchNormGrad", lowerFusedBatchNormGrad, Widened},
      {"FusedBatchNormGradV2", lowerFusedBatchNormGrad, Widened},
      {"FusedBatchNormGradV3", lowerFusedBatchNormGrad, Widened},
      {"FusedBatchNormV2", lowerFusedBatchNorm, Widened | ofRank(4) | BatchNorm},
      {"FusedBatchNormV3", lowerFusedBatchNorm, Widened | ofRank(4) | BatchNorm},
      {"LogSoftmax", lowerLogSoftmax, Widened | KeepsRank | AlongLastAxis},
      {"LRN", lowerLRN, Widened | ofRank(4)},
      {"Softmax", lowerSoftmax, Widened | KeepsRank | AlongLastAxis},
      {"SoftmaxCrossEntropyWithLogits", lowerCrossEntropy, Widened | CrossEntropy},
      {"SparseSoftmaxCrossEntropyWithLogits", lowerSparseCrossEntropy,
       Widened | takesRanks(2, 1) | CrossEntropy},
  };
  return kOps;
}

} // namespace sluice::lower
