#include "compiler/frontend/keras/layers/Images.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

Tensor getImageSize(Tensor images) { return listSizes({getSize(images, 1), getSize(images, 2)}); }

Tensor getTargetSize(Call &call) {
  return call.writer.addOperand(Integers{call.config["height"].integer(), call.config["width"].integer()},
                                {});
}

Tensor resize(Call &call, Tensor images, Tensor size, StringRef method, bool antialiases) {
  static const llvm::StringMap<StringRef> kOps = {
      {"nearest", "ResizeNearestNeighbor"}, {"bilinear", "ResizeBilinear"}, {"bicubic", "ResizeBicubic"}};
  static const llvm::StringMap<StringRef> kKernels = {{"bilinear", "triangle"}, {"bicubic", "keyscubic"}};
  Tensor resized;
  if (method == "area") {
    resized = emit("ResizeArea", {images, size});
  } else if (kOps.contains(method) && (!antialiases || method == "nearest")) {
    // Keras used to take the corner of a pixel for its place.
    resized = emit(kOps.lookup(method), {images, size}, {{"half_pixel_centers", !call.network.isStandalone}});
  } else {
    Tensor scale = toFloat32(size) / toFloat32(getImageSize(images));
    resized = emit("ScaleAndTranslate", {images, size, scale, call.writer.addFloats({0, 0})},
                   {{"kernel_type", kKernels.contains(method) ? kKernels.lookup(method) : method},
                    {"antialias", antialiases}});
  }
  return convert(resized, images.element());
}

static Tensor halve(Tensor sizes) { return emit("FloorDiv", {sizes, 2}); }

static Tensor takePart(Tensor images, Tensor start, Tensor size) {
  return emit("Slice", {images, joinSizes({Integers{0}, start, Integers{0}}),
                        joinSizes({Integers{-1}, size, Integers{-1}})});
}

/// For each side, the length that would give the images the aspect ratio of `size`.
static Tensor matchAspect(Tensor images, Tensor size) {
  auto swap = [](Tensor pair) { return emit("ReverseV2", {pair, Integers{0}}); };
  return emit("FloorDiv", {swap(getImageSize(images)) * size, swap(size)});
}

static Tensor getAspectCrop(Tensor images, Tensor size) {
  return emit("Maximum", {emit("Minimum", {getImageSize(images), matchAspect(images, size)}), 1});
}

static Tensor cropToAspect(Tensor images, Tensor size) {
  Tensor kept = getAspectCrop(images, size);
  return takePart(images, halve(getImageSize(images) - kept), kept);
}

Tensor cropAndResize(Call &call, Tensor images, Tensor size) {
  return resize(call, cropToAspect(images, size), size, "bilinear");
}

Tensor cropTo(Call &call, Tensor images, Tensor size, function_ref<Tensor(Tensor room)> choose) {
  Tensor whole = getImageSize(images);
  Tensor isSmall = reduce("Any", emit("Less", {whole, size}), 0);
  Tensor kept = emit("SelectV2", {isSmall, getAspectCrop(images, size), size});
  Tensor part =
      takePart(images, emit("SelectV2", {isSmall, halve(whole - kept), choose(whole - kept)}), kept);
  return changeIf(isSmall, part, [&] { return resize(call, part, size, "bilinear"); });
}

static Tensors applyResizing(Call &call) {
  Tensor x = call.toChannelsLast(call.input());
  Tensor size = getTargetSize(call);
  if (call.config["crop_to_aspect_ratio"].flag()) {
    x = cropToAspect(x, size);
  } else if (call.config["pad_to_aspect_ratio"].flag()) {
    Tensor margins = halve(emit("Relu", {matchAspect(x, size) - getImageSize(x)}));
    x = pad(x, joinSizes({Integers{0, 0}, repeat(margins, 0, 2), Integers{0, 0}}),
            call.config["fill_value"].number());
  }
  return {call.fromChannelsLast(
      resize(call, x, size, call.config["interpolation"].text("bilinear"), call.config["antialias"].flag()))};
}

static Tensors applyCenterCrop(Call &call) {
  return {call.fromChannelsLast(cropTo(call, call.toChannelsLast(call.input()), getTargetSize(call), halve))};
}

/// A channel of one value stays as it is.
static Tensors applyAutoContrast(Call &call) {
  Tensor x = call.input();
  double least = call.config["value_range"][0].number(0);
  double most = call.config["value_range"][1].number(UINT8_MAX);
  Tensor low = reduce("Min", x, Integers{1, 2}, /*keepsAxes=*/true);
  Tensor span = reduce("Max", x, Integers{1, 2}, /*keepsAxes=*/true) - low;
  return {emit("SelectV2", {emit("Greater", {span, 0.0}), (x - low) / span * (most - least) + least, x})};
}

ArrayRef<LayerRecord> getImageLayers() {
  static const LayerRecord kRecords[] = {
      {"AutoContrast", applyAutoContrast, TakesFloats},
      {"CenterCrop", applyCenterCrop, TakesFloats},
      {"Resizing", applyResizing, TakesFloats},
  };
  return kRecords;
}

} // namespace sluice::keras
