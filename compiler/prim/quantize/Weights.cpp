#include "compiler/prim/quantize/Weights.h"

#include "compiler/prim/builder/Emitter.h"
#include "compiler/prim/builder/Quantizing.h"

#include <cfloat>

using namespace mlir;

namespace sluice {

static constexpr float kLargestHalf = 65504;

/// `values` has the shape [outer, group, inner], and a scale serves the middle axis. Int4 has one more
/// negative code than positive ones, so the weight of the greatest magnitude gets that.
static Tensor quantizeGroups(Emitter &emitter, ArrayRef<float> values, int64_t group, int64_t inner,
                             WeightFormat format) {
  int64_t outer = std::ssize(values) / (group * inner);
  // Kernels run their vectors along the last axis, so that must not be one of size 1.
  size_t rank = inner > 1 ? 3 : 2;
  HostTensor codes(emitter.builder.getI8Type(), ArrayRef({outer, group, inner}).take_front(rank));
  HostTensor scales(emitter.builder.getF32Type(), ArrayRef({outer, int64_t{1}, inner}).take_front(rank));
  float most = format == WeightFormat::Int4 ? 7 : INT8_MAX;
  for (int64_t block = 0; block < outer; ++block) {
    MutableArrayRef<float> steps(reinterpret_cast<float *>(scales.getData()) + block * inner, inner);
    auto forEachWeight = [&](auto visit) {
      for (int64_t start = block * group * inner; start < (block + 1) * group * inner; start += inner)
        for (int64_t column = 0; column < inner; ++column)
          visit(start + column, steps[column]);
    };
    forEachWeight([&](int64_t index, float &peak) {
      peak = std::abs(values[index]) > std::abs(peak) ? values[index] : peak;
    });
    for (float &step : steps) {
      step = format == WeightFormat::Int4 ? step / -(most + 1) : std::abs(step) / most;
      step = std::abs(step) < FLT_MIN ? FLT_MIN : step;
    }
    forEachWeight([&](int64_t index, float step) {
      codes.getData()[index] =
          static_cast<char>(static_cast<int8_t>(std::min(std::nearbyint(values[index] / step), most)));
    });
  }
  return dequantize(emitter.constant(codes), emitter.constant(scales), 0);
}

Tensor quantizeWeights(Tensor weights, WeightFormat format, bool sumsRows) {
  Emitter &emitter = weights.getEmitter();
  HostTensor stored =
      HostTensor::fromConstant(weights.getValue().getDefiningOp<prim::ConstantOp>().getValue());
  std::vector<float> values(stored.getCount());
  std::memcpy(values.data(), stored.getData(), values.size() * sizeof(float));
  float limit = format == WeightFormat::Float16 ? kLargestHalf : FLT_MAX;
  if (!llvm::all_of(values, [&](float value) { return std::abs(value) <= limit; }))
    return {};
  if (format == WeightFormat::Float16)
    return dequantize(weights.to(emitter.builder.getF16Type()), 1, 0);
  int64_t columns = stored.getShape().back();
  int64_t length = sumsRows ? stored.getCount() / columns : columns;
  int64_t inner = sumsRows ? columns : 1;
  for (int64_t group : {64, 32})
    if (format == WeightFormat::Int4 && length % group == 0)
      return quantizeGroups(emitter, values, group, inner, format).reshape(weights.shape());
  return quantizeGroups(emitter, values, length, inner, WeightFormat::Int8).reshape(weights.shape());
}

} // namespace sluice
