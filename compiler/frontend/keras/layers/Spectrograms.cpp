// Layers that turn sound into spectra.
#include "compiler/frontend/keras/Call.h"

#include <numbers>

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static Tensor countReals(Call &call, int64_t first, int64_t end) {
  return convert(call.writer.add("Range", {first, end, 1}), call.element);
}

/// In the middle of a frame of `frameLength`.
static Tensor makeWindow(Call &call, int64_t frameLength) {
  Config window = call.config["window"];
  int64_t length = call.config["sequence_length"].integer(frameLength);
  if (!window)
    return call.writer.addScalar(call.element, 1);
  if (window.text() != "hann" && window.text() != "hamming")
    return call.fail("only the windows of Hann and Hamming are supported");
  double mean = window.text() == "hann" ? 0.5 : 0.54;
  auto period = static_cast<double>(length - length % 2);
  Tensor values =
      mean - emit("Cos", {countReals(call, 0, length) * (2 * std::numbers::pi / period)}) * (1 - mean);
  int64_t before = (frameLength - length) / 2;
  return pad(values, Integers{before, frameLength - length - before});
}

/// A triangle for each band, from the bins of a transform of that length. The first bin counts for nothing.
static Tensor makeMelMatrix(Call &call, int64_t frameLength) {
  static constexpr double kBreakHertz = 700;
  double nyquist = call.config["sampling_rate"].number() / 2;
  double lowest = std::log1p(call.config["min_freq"].number() / kBreakHertz);
  double highest = std::log1p(call.config["max_freq"].number(nyquist) / kBreakHertz);
  int64_t bands = call.config["num_mel_bins"].integer();
  int64_t lastBin = frameLength / 2;
  Tensor pitches = emit(
      "Log1p", {countReals(call, 1, lastBin + 1) * (nyquist / static_cast<double>(lastBin) / kBreakHertz)});
  Tensor places = (pitches - lowest) * (static_cast<double>(bands + 1) / (highest - lowest));
  return pad(emit("Relu", {1.0 - emit("Abs", {expand(places, 1) - countReals(call, 1, bands + 1)})}),
             Integers{1, 0, 0, 0});
}

static Tensor toDecibels(Call &call, Tensor power) {
  static constexpr double kDecibelsPerNeper = 10 / std::numbers::ln10;
  double least = call.config["min_power"].number();
  double reference = std::max(std::abs(call.config["ref_power"].number(1)), least);
  Tensor levels = (emit("Log", {emit("Maximum", {power, least})}) - std::log(reference)) * kDecibelsPerNeper;
  return emit("Maximum",
              {levels, reduce("Max", reshape(levels, Integers{-1}), 0) - call.config["top_db"].number()});
}

static Tensors applyMelSpectrogram(Call &call) {
  int64_t length = call.config["fft_length"].integer();
  Tensor x = call.input();
  Tensor margins = call.writer.addOperand(Integers{0, 0, length / 2, length / 2}, {});
  Tensor padded = emit("MirrorPad", {x, reshape(margins, Integers{2, 2})}, {{"mode", StringRef("REFLECT")}});
  Tensor starts = emit("Range", {0, getSize(padded, 1) - static_cast<double>(length - 1),
                                 call.config["sequence_stride"].integer()});
  Tensor frames = emit("GatherV2", {padded, expand(starts, 1) + call.writer.add("Range", {0, length, 1}), 1});
  Tensor spectra =
      emit("ComplexAbs", {emit("RFFT", {toFloat32(frames * makeWindow(call, length)), Integers{length}})});
  Tensor power = emit("Pow", {convert(spectra, call.element), call.config["mag_exp"].number(2)});
  Tensor bands = project(power, makeMelMatrix(call, length));
  return {transpose(call.config["power_to_db"].flag() ? toDecibels(call, bands) : bands, Integers{0, 2, 1})};
}

static Weights listFourierKernels(Config config) {
  Weights weights;
  if (config["mode"].text() != "imag")
    weights.push_back({"real_kernel"});
  if (config["mode"].text() != "real")
    weights.push_back({"imag_kernel"});
  return weights;
}

/// `transform` gives one of the two parts, with the frequencies as its last axis.
static Tensor combineParts(StringRef mode, function_ref<Tensor(StringRef)> transform) {
  static constexpr double kLeast = 1e-7;
  if (mode == "real" || mode == "imag")
    return transform(mode);
  Tensor real = transform("real");
  Tensor imaginary = transform("imag");
  if (mode == "angle")
    return emit("Atan2", {imaginary, real});
  if (mode == "stft")
    return concatenate({real, imaginary}, -1);
  Tensor power = real * real + imaginary * imaginary;
  // The frequencies between the two ends stand for their negatives too.
  if (mode == "psd")
    return power + pad(slice(power, -1, 1, -1), Integers{0, 0, 0, 0, 0, 0, 1, 1});
  Tensor magnitude = emit("Sqrt", {emit("Maximum", {power, kLeast})});
  return mode == "magnitude" ? magnitude : emit("Log", {magnitude});
}

/// The channels are the rows of an image, and the transform is a convolution along them.
static Tensors applyStftSpectrogram(Call &call) {
  Tensor rows = call.isChannelsFirst() ? call.input() : transpose(call.input(), Integers{0, 2, 1});
  int64_t step = call.config["frame_step"].integer(call.config["frame_length"].integer() / 2);
  std::string padding = call.config["padding"].text("valid").upper();
  Tensor spectra = combineParts(call.config["mode"].text(), [&](StringRef part) {
    return emit("Conv2D", {expand(rows, -1), expand(call.weight((part + "_kernel").str()), 0)},
                {{"strides", Integers{1, 1, step, 1}}, {"padding", StringRef(padding)}});
  });
  if (call.config["expand_dims"].flag())
    return {call.isChannelsFirst() ? spectra : transpose(spectra, Integers{0, 2, 3, 1})};
  Tensor byTime = transpose(spectra, Integers{0, 2, 1, 3});
  return {call.fromChannelsLast(reshape(
      byTime, listSizes({getSize(byTime, 0), getSize(byTime, 1), getSize(byTime, 2) * getSize(byTime, 3)})))};
}

ArrayRef<LayerRecord> getSpectrogramLayers() {
  static const LayerRecord kRecords[] = {
      {"MelSpectrogram", applyMelSpectrogram, TakesFloats},
      {"STFTSpectrogram", applyStftSpectrogram, TakesFloats, listFourierKernels},
  };
  return kRecords;
}

} // namespace sluice::keras
