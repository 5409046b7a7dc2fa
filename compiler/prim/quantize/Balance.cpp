#include "compiler/prim/quantize/Balance.h"

#include "compiler/prim/builder/Emitter.h"

using namespace mlir;

namespace sluice {

/// With fewer weights for each feature, their deviation says little.
static constexpr int64_t kLeastWeightsOfFeature = 64;
/// Balancing costs a little in each call, so it is only for a feature that is this much narrower than most.
static constexpr double kNarrowShare = 1.0 / 8;
static constexpr double kMostOctaves = 10;

namespace {
struct Moments {
  double getMean() const { return sum / count; }
  double getDeviation() const { return std::sqrt(std::max(squares / count - getMean() * getMean(), 0.0)); }

  double count = 0;
  double sum = 0;
  double squares = 0;
};
} // namespace

static std::vector<Moments> measureFeatures(const HostTensor &matrix, int64_t axis) {
  std::vector<Moments> features(matrix.getShape()[axis]);
  const char *next = matrix.getData();
  for (int64_t row = 0; row < matrix.getShape().front(); ++row)
    for (int64_t column = 0; column < matrix.getShape().back(); ++column, next += sizeof(float)) {
      float weight = 0;
      std::memcpy(&weight, next, sizeof weight);
      Moments &feature = features[axis == 0 ? row : column];
      feature = {feature.count + 1, feature.sum + weight,
                 feature.squares + static_cast<double>(weight) * weight};
    }
  return features;
}

std::optional<Balance> Balance::find(Tensor weights, int64_t axis) {
  if (weights.rank() != 2 || weights.getType().getDimSize(1 - axis) < kLeastWeightsOfFeature)
    return std::nullopt;
  auto constant = weights.getValue().getDefiningOp<prim::ConstantOp>();
  std::vector<Moments> features = measureFeatures(HostTensor::fromConstant(constant.getValue()), axis);
  if (!llvm::all_of(features, [](const Moments &feature) { return std::isfinite(feature.squares); }))
    return std::nullopt;
  auto deviations = llvm::map_to_vector(features, std::mem_fn(&Moments::getDeviation));
  llvm::sort(deviations);
  double usual = deviations[deviations.size() / 2];
  // Zeros are exact with any step.
  auto isNarrow = [&](const Moments &feature) {
    return feature.squares > 0 && feature.getDeviation() < kNarrowShare * usual;
  };
  if (llvm::none_of(features, isNarrow))
    return std::nullopt;

  Emitter &emitter = weights.getEmitter();
  auto tabulate = [&](auto compute) {
    HostTensor numbers(weights.element(), {std::ssize(features)});
    llvm::transform(features, reinterpret_cast<float *>(numbers.getData()),
                    [&](const Moments &feature) { return static_cast<float>(compute(feature)); });
    return emitter.constant(numbers);
  };
  Tensor means = tabulate(std::mem_fn(&Moments::getMean));
  Tensor spreads = tabulate([&](const Moments &feature) {
    return std::exp2(
        std::clamp(std::round(std::log2(feature.getDeviation() / usual)), -kMostOctaves, kMostOctaves));
  });
  Tensor balanced = (weights - means.alongAxis(axis, 2)) / spreads.alongAxis(axis, 2);
  if (!balanced.getValue().getDefiningOp<prim::ConstantOp>())
    return std::nullopt;
  return Balance{balanced, spreads, means};
}

} // namespace sluice
