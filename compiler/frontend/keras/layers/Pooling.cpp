// Pooling.
#include "compiler/frontend/keras/layers/Window.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

/// Theano pads mostly before the data.
static Integers listTheanoMargins(const Integers &sizes) {
  Integers margins;
  for (int64_t size : sizes) {
    int64_t after = size > 2 ? size % 2 : 0;
    margins.append({size - 1 - after, after});
  }
  return margins;
}

static Tensors applyPooling(Call &call) {
  Window window(call);
  bool isMax = call.layer.kind.starts_with("Max");
  Integers sizes = window.list(call.config["pool_size"]);
  auto pool = [&](Tensor x) {
    return emit(std::string(isMax ? "MaxPool" : "AvgPool") + (window.axes == 3 ? "3D" : ""), {x},
                {window.getPadding(),
                 {"ksize", sizes},
                 {"strides", window.list(call.config["strides"].orElse(call.config["pool_size"]))}});
  };
  Tensor x = window.getInput();
  if (!call.network.isOfTheano || !window.isSame())
    return {call.fromChannelsLast(window.narrow(pool(x)))};
  Integers margins = listTheanoMargins(sizes);
  Tensor pooled = isMax ? pool(pad(x, margins, -INFINITY))
                        : pool(pad(x, margins)) / pool(pad(emit("OnesLike", {x}), margins));
  return {call.fromChannelsLast(window.narrow(pooled))};
}

static Tensors applyGlobalPooling(Call &call) {
  int64_t first = call.isChannelsFirst() ? 2 : 1;
  Integers axes =
      llvm::to_vector(llvm::seq<int64_t>(first, first + static_cast<int64_t>(countSpatialAxes(call))));
  bool keepsAxes = call.config["keepdims"].flag();
  Tensor x = call.input();
  if (call.layer.kind == "GlobalAveragePooling1D" && call.mask()) {
    Tensor counted = expand(convert(call.mask(), x.element()), call.isChannelsFirst() ? 1 : 2);
    return {reduce("Sum", x * counted, axes, keepsAxes) / reduce("Sum", counted, axes, keepsAxes)};
  }
  return {reduce(call.layer.kind.starts_with("GlobalMax") ? "Max" : "Mean", x, axes, keepsAxes)};
}

/// Window `i` of `count` covers the part from `i / count` to `(i + 1) / count` of the axis, rounded outwards.
static Tensor poolAdaptively(Tensor x, int64_t axis, int64_t count, int64_t rank, bool isMax) {
  auto divideUp = [&](Tensor size) {
    return emit("FloorDiv", {size + static_cast<double>(count - 1), count});
  };
  Tensor length = getSize(x, axis);
  Tensor shares = expand(x.writer->add("Range", {0, count, 1}), 1) * length;
  Tensor starts = emit("FloorDiv", {shares, count});
  Tensor ends = divideUp(shares + length);
  Tensor places = starts + countTo(divideUp(length) + 1.0);
  Tensor windows = emit("GatherV2", {x, emit("Minimum", {places, ends - 1.0}), axis});
  if (isMax)
    return reduce("Max", windows, axis + 1);
  Tensor weights = convert(emit("Less", {places, ends}), x.element()) / convert(ends - starts, x.element());
  weights = reshape(weights, joinSizes({emit("Shape", {weights}), Integers(rank - axis - 1, 1)}));
  return reduce("Sum", windows * weights, axis + 1);
}

static Tensors applyAdaptivePooling(Call &call) {
  Tensor x = call.toChannelsLast(call.input());
  Integers sizes = call.config["output_size"].integers(countSpatialAxes(call), 1);
  for (auto [index, size] : llvm::enumerate(sizes))
    x = poolAdaptively(x, static_cast<int64_t>(index) + 1, size, std::ssize(sizes) + 2,
                       call.layer.kind.contains("Max"));
  return {call.fromChannelsLast(x)};
}

ArrayRef<LayerRecord> getPoolingLayers() {
  static const LayerRecord kRecords[] = {
      {"AdaptiveAveragePooling1D", applyAdaptivePooling, TakesFloats},
      {"AdaptiveAveragePooling2D", applyAdaptivePooling, TakesFloats},
      {"AdaptiveAveragePooling3D", applyAdaptivePooling, TakesFloats},
      {"AdaptiveMaxPooling1D", applyAdaptivePooling, TakesFloats},
      {"AdaptiveMaxPooling2D", applyAdaptivePooling, TakesFloats},
      {"AdaptiveMaxPooling3D", applyAdaptivePooling, TakesFloats},
      {"AveragePooling1D", applyPooling, TakesFloats},
      {"AveragePooling2D", applyPooling, TakesFloats},
      {"AveragePooling3D", applyPooling, TakesFloats},
      {"GlobalAveragePooling1D", applyGlobalPooling, TakesFloats},
      {"GlobalAveragePooling2D", applyGlobalPooling, TakesFloats},
      {"GlobalAveragePooling3D", applyGlobalPooling, TakesFloats},
      {"GlobalMaxPooling1D", applyGlobalPooling, TakesFloats},
      {"GlobalMaxPooling2D", applyGlobalPooling, TakesFloats},
      {"GlobalMaxPooling3D", applyGlobalPooling, TakesFloats},
      {"MaxPooling1D", applyPooling, TakesFloats},
      {"MaxPooling2D", applyPooling, TakesFloats},
      {"MaxPooling3D", applyPooling, TakesFloats},
  };
  return kRecords;
}

} // namespace sluice::keras
