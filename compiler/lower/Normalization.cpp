// Softmax, batch normalisation and local response normalisation.
#include "compiler/lower/OpTable.h"
#include "compiler/lower/Windows.h"

using namespace mlir;

namespace sluice::lower {

/// Subtracting the row's maximum keeps exp from overflowing.
static Tensor shiftRows(Tensor logits) {
  return logits - logits.reduce(Function::Max, logits.rank() - 1, true);
}

static Tensor sumRows(Tensor x) { return x.reduce(Function::Add, x.rank() - 1, /*keep=*/true); }

static Results lowerSoftmax(Node &node) {
  if (!node.hasRankAtLeast(0, 1))
    return {};
  Tensor powers = exp(shiftRows(node.input(0)));
  return powers * (1 / sumRows(powers));
}

static Results lowerLogSoftmax(Node &node) {
  if (!node.hasRankAtLeast(0, 1))
    return {};
  Tensor shifted = shiftRows(node.input(0));
  return shifted - log(sumRows(exp(shifted)));
}

static Results lowerFusedBatchNorm(Node &node) {
  Tensor x = node.input(0);
  StringRef format = node.text("data_format");
  if (!node.hasRankAtLeast(0, 2) || !node.hasRank(0, std::ssize(format)) ||
      !llvm::all_of(llvm::seq(1, 5), [&](int input) { return node.hasRank(input, 1); }))
    return {};
  int64_t axis = format.starts_with("NC") ? 1 : x.rank() - 1;
  constexpr const char *kWhat = "the numbers of channels and of their parameters";
  Size channels = node.emit.requireEqual(x.size(axis), node.input(1).size(0), kWhat);
  x = x.withSize(axis, channels, kWhat);
  auto getParameter = [&](size_t input) { return node.input(input).withShape(channels, kWhat); };
  auto spread = [&](Tensor parameter) { return parameter.alongAxis(axis, x.rank()); };

  bool isTraining = node.flag("is_training");
  Axes others = getAxisRange(0, x.rank());
  others.erase(others.begin() + axis);
  Size count = product(llvm::map_to_vector(others, [&](int64_t other) { return x.size(other); }));
  Tensor mean = isTraining ? x.reduce(Function::Add, others) / x.scalar(count) : getParameter(3);
  Tensor centred = x - spread(mean);
  Tensor variance =
      isTraining ? (centred * centred).reduce(Function::Add, others) / x.scalar(count) : getParameter(4);
  Tensor y =
      centred * spread(getParameter(1) / sqrt(variance + node.real("epsilon"))) + spread(getParameter(2));

  Results results = {y, mean, variance, mean, variance};
  if (isTraining) {
    // The variance that is handed on is the unbiased one, and both may be blended into running averages.
    results[2] = variance * (x.scalar(count) / x.scalar(maximum(count - 1, 1)));
    double blend = node.real("exponential_avg_factor");
    for (size_t output = 1; output <= 2 && blend != 1; ++output)
      results[output] = (1 - blend) * getParameter(output + 2) + blend * results[output];
  }
  if (node.getOp() == "FusedBatchNormV3")
    results.push_back(x.scalar(0.0));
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

ArrayRef<Lowering> getNormalizationOps() {
  using enum Inputs;
  static constexpr Lowering kOps[] = {
      {"FusedBatchNorm", lowerFusedBatchNorm, Widened},
      {"FusedBatchNormV2", lowerFusedBatchNorm, Widened},
      {"FusedBatchNormV3", lowerFusedBatchNorm, Widened},
      {"LogSoftmax", lowerLogSoftmax, Widened},
      {"LRN", lowerLRN, Widened},
      {"Softmax", lowerSoftmax, Widened},
  };
  return kOps;
}

} // namespace sluice::lower
