#include "compiler/frontend/keras/layers/Window.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

size_t countSpatialAxes(const Call &call) {
  return call.layer.kind[call.layer.kind.find_first_of("123")] - '0';
}

Integers Window::list(Config option) const {
  Integers sizes(axes == 1 ? 2 : 1, 1);
  sizes.append(option.integers(axes, 1));
  sizes.push_back(1);
  return sizes;
}

Setting Window::getPadding() const {
  return {"padding", StringRef(isSame() && !call.network.isOfTheano ? "SAME" : "VALID")};
}

SmallVector<Setting> Window::getSettings() const {
  return {getPadding(),
          {"strides", list(call.config["strides"])},
          {"dilations", list(call.config["dilation_rate"])}};
}

Tensor Window::narrow(Tensor y) const {
  return axes == 1 ? emit("Squeeze", {y}, {{"squeeze_dims", Integers{1}}}) : y;
}

Tensor Window::getKernel(StringRef name) const {
  Tensor kernel = call.weight(name);
  Integers spatial = llvm::to_vector(llvm::seq<int64_t>(0, static_cast<int64_t>(axes)));
  // In Keras 1 a kernel with one axis has a second of size 1, and others have the layout of their data.
  if (!call.network.isAtLeast(2) && axes == 1) {
    kernel = emit("Squeeze", {kernel}, {{"squeeze_dims", Integers{1}}});
  } else if (!call.network.isAtLeast(2) && call.isChannelsFirst()) {
    Integers order = llvm::map_to_vector(spatial, [](int64_t axis) { return axis + 2; });
    order.append({1, 0});
    kernel = transpose(kernel, order);
  }
  if (call.network.isOfTheano)
    kernel = emit("ReverseV2", {kernel, spatial});
  return axes == 1 ? expand(kernel, 0) : kernel;
}

Tensor Window::padForKernel(Tensor x) const {
  StringRef padding = call.config["padding"].text();
  if (padding != "causal" && padding != "full" && !(isSame() && call.network.isOfTheano))
    return x;
  Integers margins;
  for (auto [size, dilation] :
       llvm::zip(list(call.config["kernel_size"]), list(call.config["dilation_rate"]))) {
    int64_t reach = dilation * (size - 1);
    int64_t before = isSame() ? (reach + 1) / 2 : reach;
    margins.append({before, padding == "full" ? reach : reach - before});
  }
  return pad(x, margins);
}

Tensor Window::convolve(Tensor x, Tensor kernel) const {
  return emit(axes == 3 ? "Conv3D" : "Conv2D", {padForKernel(x), kernel}, getSettings());
}

} // namespace sluice::keras
