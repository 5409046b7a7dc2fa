// Layers that rearrange, pad, crop and repeat.
#include "compiler/frontend/keras/layers/Images.h"
#include "compiler/frontend/keras/layers/Window.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static Tensors applyFlatten(Call &call) {
  Tensor x = call.toChannelsLast(call.input());
  return {reshape(x, listSizes({getSize(x, 0), reduce("Prod", getTrailingSizes(x, 1), 0)}))};
}

/// The open size is worked out without the batch, so that it is known if the others are.
static Tensors applyReshape(Call &call) {
  Tensor x = call.input();
  Integers target = call.config["target_shape"].integers();
  double known = 1;
  for (int64_t size : target)
    known = std::min<double>(known * static_cast<double>(std::max<int64_t>(size, 1)), INT32_MAX);
  SmallVector<Operand> sizes = {getSize(x, 0)};
  for (int64_t size : target)
    sizes.push_back(size >= 0 ? Operand(size)
                              : emit("FloorDiv", {reduce("Prod", getTrailingSizes(x, 1), 0), known}));
  return {reshape(x, listSizes(sizes))};
}

static Tensors applyPermute(Call &call) {
  Integers order = {0};
  order.append(call.config["dims"].integers());
  return {transpose(call.input(), order)};
}

static Tensors applyRepeatVector(Call &call) {
  return {emit("Tile", {expand(call.input(), 1), Integers{1, call.config["n"].integer(), 1}})};
}

/// What comes before and after the data, for each of its axes.
static Integers listMargins(const Call &call, StringRef option) {
  Integers margins(call.isChannelsFirst() ? 4 : 2, 0);
  margins.append(call.config[option].integers(2 * countSpatialAxes(call), 0));
  margins.append(call.isChannelsFirst() ? 0 : 2, 0);
  return margins;
}

static Tensors applyZeroPadding(Call &call) { return {pad(call.input(), listMargins(call, "padding"))}; }

static Tensors applyCropping(Call &call) {
  Integers margins = listMargins(call, "cropping");
  Integers begin;
  Integers end;
  int64_t uncut = 0;
  for (size_t axis = 0; 2 * axis < margins.size(); ++axis) {
    begin.push_back(margins[2 * axis]);
    end.push_back(-margins[2 * axis + 1]);
    uncut |= end.back() == 0 ? int64_t{1} << axis : 0;
  }
  return {emit("StridedSlice", {call.input(), begin, end, Integers(begin.size(), 1)}, {{"end_mask", uncut}})};
}

static Tensors applyUpSampling(Call &call) {
  Integers factors = call.config["size"].integers(countSpatialAxes(call), 2);
  Tensor x = call.toChannelsLast(call.input());
  if (StringRef method = call.config["interpolation"].text("nearest"); method != "nearest") {
    Tensor size = listSizes({getSize(x, 1), getSize(x, 2)}) * call.writer.addOperand(factors, {});
    return {call.fromChannelsLast(resize(call, x, size, method))};
  }
  for (auto [index, factor] : llvm::enumerate(factors))
    x = repeat(x, static_cast<int64_t>(index) + 1, factor);
  return {call.fromChannelsLast(x)};
}

ArrayRef<LayerRecord> getShapeLayers() {
  static const LayerRecord kRecords[] = {
      {"Cropping1D", applyCropping},       {"Cropping2D", applyCropping},
      {"Cropping3D", applyCropping},       {"Flatten", applyFlatten},
      {"Permute", applyPermute},           {"RepeatVector", applyRepeatVector},
      {"Reshape", applyReshape},           {"UpSampling1D", applyUpSampling},
      {"UpSampling2D", applyUpSampling},   {"UpSampling3D", applyUpSampling},
      {"ZeroPadding1D", applyZeroPadding}, {"ZeroPadding2D", applyZeroPadding},
      {"ZeroPadding3D", applyZeroPadding},
  };
  return kRecords;
}

} // namespace sluice::keras
