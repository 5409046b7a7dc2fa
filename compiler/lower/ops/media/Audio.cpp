// Ops that read and write sound, and find its features. Like TensorFlow's, they compute in float64.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/text/TextCalls.h"
#include "compiler/prim/builder/Complex.h"

#include <numbers>

using namespace mlir;

namespace sluice::lower {

static Results lowerDecodeWav(Node &node) {
  if (!node.hasRank(0, 0) || !isBetween(node, "desired_samples", -1) ||
      !isBetween(node, "desired_channels", -1))
    return {};
  auto getSize = [&](StringRef name) {
    return node.integer(name) < 0 ? ShapedType::kDynamic : node.integer(name);
  };
  ValueRange outputs = node.emit.callAllocating(
      "decode_wav",
      {node.input(0), passAttribute(node, "desired_samples"), passAttribute(node, "desired_channels")},
      {RankedTensorType::get({getSize("desired_samples"), getSize("desired_channels")}, node.outputType(0)),
       RankedTensorType::get({}, node.outputType(1))});
  return {node.emit.wrap(outputs[0]), node.emit.wrap(outputs[1])};
}

static Results lowerEncodeWav(Node &node) {
  if (!node.hasRank(0, 2) || !node.hasRank(1, 0))
    return {};
  return callFor(node.outputType(), {}, "encode_wav", {node.input(0).insertAxis(0), node.input(1).toIndex()});
}

/// The windows that lie wholly within each channel of `[samples, channels]`, as `[channels, windows,
/// length]`.
static Tensor cutWindows(Tensor samples, int64_t length, int64_t stride) {
  Emitter &emit = samples.getEmitter();
  Size count = maximum(floorDiv(samples.size(0) - length, stride) + 1, 0);
  Tensor starts = emit.iota(count).insertAxis(1) * emit.integer(stride);
  return samples.transpose({1, 0}).gather(starts + emit.iota(length), 1);
}

static Results lowerAudioSpectrogram(Node &node) {
  if (!node.hasRank(0, 2) || !isBetween(node, "window_size", 2) || !isBetween(node, "stride", 1))
    return {};
  Emitter &emit = node.emit;
  Type f64 = emit.builder.getF64Type();
  int64_t length = node.integer("window_size");
  Tensor angles = emit.iota(length).to(f64) * (2 * std::numbers::pi / static_cast<double>(length));
  Tensor hann = 0.5 - 0.5 * map(Function::Cos, {angles});
  Tensor windows = cutWindows(node.input(0), length, node.integer("stride")).to(f64) * hann;

  auto padded = static_cast<int64_t>(llvm::PowerOf2Ceil(length));
  windows = windows.pad(windows.scalar(0.0), {0, 0, 0}, {windows.size(0), windows.size(1), padded});
  Shape shape = {windows.size(0), windows.size(1), padded / 2 + 1};
  Tensor spectra = emit.call("fourier_transform", windows, {{ComplexType::get(f64), shape}}).front();
  Tensor power = (realPart(spectra) * realPart(spectra) + imaginaryPart(spectra) * imaginaryPart(spectra))
                     .to(node.outputType());
  return node.flag("magnitude_squared") ? power : sqrt(power);
}

/// The matrix that gives the first `coefficients` of the DCT-II of `length` numbers.
static Tensor makeCosineBasis(Emitter &emit, int64_t length, int64_t coefficients) {
  Type f64 = emit.builder.getF64Type();
  auto count = static_cast<double>(length);
  Tensor angles = (emit.iota(length).to(f64).insertAxis(1) + 0.5) * emit.iota(coefficients).to(f64);
  return map(Function::Cos, {angles * (std::numbers::pi / count)}) * std::sqrt(2 / count);
}

static Results lowerMfcc(Node &node) {
  Emitter &emit = node.emit;
  int64_t filters = node.integer("filterbank_channel_count");
  double lowest = node.real("lower_frequency_limit");
  double highest = node.real("upper_frequency_limit");
  if (!node.hasRank(0, 3) || !node.hasRank(1, 0) || !isBetween(node, "filterbank_channel_count", 1) ||
      !isBetween(node, "dct_coefficient_count", 1, filters))
    return {};
  if (bool isOrdered = 0 <= lowest && lowest < highest; !isOrdered)
    return node.fail("the limits of the frequency must ascend from 0 or more");

  Type f64 = emit.builder.getF64Type();
  Tensor magnitudes = sqrt(node.input(0).to(f64));
  SmallVector<Tensor> bank =
      emit.call("mel_bank", {node.input(1).toIndex(), emit.scalar(f64, lowest), emit.scalar(f64, highest)},
                {{f64, {magnitudes.size(2), filters}}, {emit.builder.getI1Type(), {}}});
  Tensor levels = log(max(matmul(magnitudes, bank[0]), 1e-12));
  Tensor coefficients = matmul(levels, makeCosineBasis(emit, filters, node.integer("dct_coefficient_count")));
  // TensorFlow gives zeros if the spectrum does not reach the upper limit.
  return where(bank[1], coefficients, 0).to(node.outputType());
}

ArrayRef<OpRecord> getAudioOps() {
  static constexpr OpRecord kOps[] = {
      {"AudioSpectrogram", lowerAudioSpectrogram, takesRanks(2),
       "The runtime library computes the Fourier transform"},
      {"DecodeWav", lowerDecodeWav, takesRanks(0)},
      {"EncodeWav", lowerEncodeWav},
      {"Mfcc", lowerMfcc, ofRank(3) | takesRanks(3, 0),
       "The runtime library computes the mel filters, because the sample rate is an input"},
  };
  return kOps;
}

} // namespace sluice::lower
