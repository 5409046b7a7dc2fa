// Layers that change images at random in training.
#include "compiler/frontend/keras/layers/Images.h"

#include <numbers>

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

/// One number for each image.
static Tensor drawBetween(Tensor images, double least, double most) {
  Tensor unit = emit("RandomUniform", {getLeadingSizes(images, 1)}, {{"dtype", images.element()}});
  return unit * (most - least) + least;
}

/// The option is the two bounds, or one that holds on both sides of zero.
static Tensor drawFactor(Tensor images, Config factor) {
  return drawBetween(images, factor[0].number(-factor.number()), factor[1].number(factor.number()));
}

static Tensor spreadOverImage(Tensor numbers) { return reshape(numbers, Integers{-1, 1, 1, 1}); }

static Tensor flip(Call &call, Tensor images) {
  auto toss = [&] { return spreadOverImage(emit("Less", {drawBetween(images, 0, 1), 0.5})); };
  // Keras 3 makes one choice for both axes.
  Tensor shared = call.network.isAtLeast(3) ? toss() : Tensor();
  for (auto [mode, axis] : {std::pair("vertical", 1), {"horizontal", 2}})
    if (call.config["mode"].text("horizontal_and_vertical").contains(mode))
      images =
          emit("SelectV2", {shared ? shared : toss(), emit("ReverseV2", {images, Integers{axis}}), images});
  return images;
}

namespace {
/// For each image, it takes an output pixel's place to that of its input, both counted from the centre.
struct AffineMap {
  Tensor xFromX, xFromY, xShift;
  Tensor yFromX, yFromY, yShift;
};
} // namespace

static Tensor transform(Call &call, Tensor images, const AffineMap &map) {
  Tensor centerX = (convert(getSize(images, 2), images.element()) - 1.0) * 0.5;
  Tensor centerY = (convert(getSize(images, 1), images.element()) - 1.0) * 0.5;
  Tensor zeros = emit("ZerosLike", {map.xFromX});
  Tensor matrices = emit(
      "Pack",
      {map.xFromX, map.xFromY, map.xShift + centerX - map.xFromX * centerX - map.xFromY * centerY, map.yFromX,
       map.yFromY, map.yShift + centerY - map.yFromX * centerX - map.yFromY * centerY, zeros, zeros},
      {{"axis", 1}});
  std::string interpolation = call.config["interpolation"].text("bilinear").upper();
  std::string fillMode = call.config["fill_mode"].text("reflect").upper();
  Tensor filling =
      call.writer.addScalar(call.writer.builder.getF32Type(), call.config["fill_value"].number());
  return emit("ImageProjectiveTransformV3", {images, toFloat32(matrices), getImageSize(images), filling},
              {{"interpolation", StringRef(interpolation)}, {"fill_mode", StringRef(fillMode)}});
}

static Tensor rotate(Call &call, Tensor images) {
  Tensor angles = drawFactor(images, call.config["factor"]) * (2 * std::numbers::pi);
  Tensor cosines = emit("Cos", {angles});
  Tensor sines = emit("Sin", {angles});
  Tensor zeros = emit("ZerosLike", {angles});
  return transform(call, images, {cosines, 0.0 - sines, zeros, sines, cosines, zeros});
}

static Tensor translate(Call &call, Tensor images) {
  auto drawShift = [&](StringRef option, int64_t axis) {
    return 0.0 - drawFactor(images, call.config[option]) * convert(getSize(images, axis), images.element());
  };
  Tensor right = drawShift("width_factor", 2);
  Tensor zeros = emit("ZerosLike", {right});
  return transform(call, images,
                   {zeros + 1.0, zeros, right, zeros, zeros + 1.0, drawShift("height_factor", 1)});
}

static Tensor zoom(Call &call, Tensor images) {
  Tensor height = drawFactor(images, call.config["height_factor"]) + 1.0;
  Tensor width = call.config["width_factor"] ? drawFactor(images, call.config["width_factor"]) + 1.0 : height;
  Tensor zeros = emit("ZerosLike", {height});
  return transform(call, images, {width, zeros, zeros, zeros, height, zeros});
}

static std::pair<double, double> getValueRange(const Call &call) {
  return {call.config["value_range"][0].number(0), call.config["value_range"][1].number(UINT8_MAX)};
}

static Tensor changeBrightness(Call &call, Tensor images) {
  auto [least, most] = getValueRange(call);
  return clip(images + spreadOverImage(drawFactor(images, call.config["factor"])) * (most - least), least,
              most);
}

static Tensor changeContrast(Call &call, Tensor images) {
  auto [least, most] = getValueRange(call);
  Config factor = call.config["factor"];
  Tensor scale =
      drawBetween(images, 1 - factor[0].number(factor.number()), 1 + factor[1].number(factor.number()));
  Tensor mean = reduce("Mean", images, Integers{1, 2}, /*keepsAxes=*/true);
  return clip((images - mean) * spreadOverImage(scale) + mean, least, most);
}

template <Tensor (*change)(Call &, Tensor)>
static Tensors augment(Call &call) {
  Tensor x = call.input();
  return {
      changeInTraining(call, x, [&] { return call.fromChannelsLast(change(call, call.toChannelsLast(x))); })};
}

static Tensors applyRandomCrop(Call &call) {
  Tensor x = call.toChannelsLast(call.input());
  Tensor size = getTargetSize(call);
  auto drawPlace = [&](Tensor room) {
    Tensor unit = emit("RandomUniform", {emit("Shape", {room})}, {{"dtype", call.element}});
    return emit("Minimum", {convert(unit * convert(room + 1.0, call.element), room.element()), room});
  };
  if (call.network.isAtLeast(3, 6) && !call.network.isAtLeast(3, 8))
    return {call.fail("Keras 3.6 and 3.7 crop off the centre at inference, which is not supported")};
  Tensor fixed = call.network.isAtLeast(3, 8) ? x : cropAndResize(call, x, size);
  return {
      call.fromChannelsLast(changeInTraining(call, fixed, [&] { return cropTo(call, x, size, drawPlace); }))};
}

static Tensors applyAtInference(Call &call) {
  call.network.inferenceOnlyLayers.push_back(call.layer.path);
  return {call.input()};
}

ArrayRef<LayerRecord> getAugmentationLayers() {
  static const LayerRecord kRecords[] = {
      {"AugMix", applyAtInference, TakesFloats},
      {"CutMix", applyAtInference, TakesFloats},
      {"Equalization", applyAtInference, TakesFloats},
      {"MaxNumBoundingBoxes", applyAtInference, TakesFloats},
      {"MixUp", applyAtInference, TakesFloats},
      {"Mosaic", applyAtInference, TakesFloats},
      {"RandAugment", applyAtInference, TakesFloats},
      {"RandomBrightness", augment<changeBrightness>, TakesFloats},
      {"RandomColorDegeneration", applyAtInference, TakesFloats},
      {"RandomColorJitter", applyAtInference, TakesFloats},
      {"RandomContrast", augment<changeContrast>, TakesFloats},
      {"RandomCrop", applyRandomCrop, TakesFloats},
      {"RandomElasticTransform", applyAtInference, TakesFloats},
      {"RandomErasing", applyAtInference, TakesFloats},
      {"RandomFlip", augment<flip>, TakesFloats},
      {"RandomGaussianBlur", applyAtInference, TakesFloats},
      {"RandomGrayscale", applyAtInference, TakesFloats},
      {"RandomHeight", applyAtInference, TakesFloats},
      {"RandomHue", applyAtInference, TakesFloats},
      {"RandomInvert", applyAtInference, TakesFloats},
      {"RandomPerspective", applyAtInference, TakesFloats},
      {"RandomPosterization", applyAtInference, TakesFloats},
      {"RandomRotation", augment<rotate>, TakesFloats},
      {"RandomSaturation", applyAtInference, TakesFloats},
      {"RandomSharpness", applyAtInference, TakesFloats},
      {"RandomShear", applyAtInference, TakesFloats},
      {"RandomTranslation", augment<translate>, TakesFloats},
      {"RandomWidth", applyAtInference, TakesFloats},
      {"RandomZoom", augment<zoom>, TakesFloats},
      {"Solarization", applyAtInference, TakesFloats},
  };
  return kRecords;
}

} // namespace sluice::keras
