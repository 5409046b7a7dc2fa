#include "runtime/ops/media/Image.h"

namespace sluice::runtime {

bool Image::allocate() {
  constexpr int64_t kMostSamples = int64_t{1} << 29;
  int64_t shape[] = {frames, height, width, channels};
  int64_t samples = std::ranges::min(shape) > 0 ? countElements(shape, std::size(shape)) : 0;
  if (samples == 0 || samples >= kMostSamples)
    return call.fail(SLUICE_INVALID_ARGUMENT, "an image of the shape %s is empty or too large",
                     Message().appendShape(shape, std::size(shape)).text());
  if (!bytes.reserve(samples * sampleBytes))
    return call.check(SLUICE_RESOURCE_EXHAUSTED);
  std::memset(bytes.data(), 0, samples * sampleBytes);
  return true;
}

} // namespace sluice::runtime

using namespace sluice::runtime;

namespace {
/// The inputs of `image_decode`. `Formats` names those that the file may have, and `Frames` says what to do
/// with an animation if the result has no axis for it: "refuse" it, or take the "first" frame.
enum ImageInput : uint8_t {
  File,
  Formats,
  Frames,
  Channels,
  /// What eight bits are multiplied by to give sixteen, except in a PNG.
  WideningFactor,
  Ratio,
  UpscalesSmoothly,
  IsAccurate,
  Recovers,
  AcceptableFraction,
  Window
};
} // namespace

static std::string_view recognize(std::string_view file) {
  constexpr std::pair<std::string_view, std::string_view> kMarks[] = {
      {"\xff\xd8\xff", "JPEG"}, {"\x89PNG\r\n\x1a\n", "PNG"}, {"GIF8", "GIF"}, {"BM", "BMP"}};
  for (auto [mark, format] : kMarks)
    if (file.starts_with(mark))
      return format;
  return {};
}

static bool decode(Call &call, Image &image) {
  std::string_view file = call.text(File);
  std::string_view format = recognize(file);
  if (format.empty() || call.text(Formats).find(format) == std::string_view::npos)
    return call.fail(SLUICE_INVALID_ARGUMENT, "the file must be %.*s, but starts with %s",
                     static_cast<int>(call.text(Formats).size()), call.text(Formats).data(),
                     quote(slice(file, 0, 8)).text());
  if (format == "PNG")
    return decodePng(file, image);
  image.sampleBytes = 1;
  if (format != "JPEG")
    return format == "GIF" ? decodeGif(file, image) : decodeBmp(file, image);
  return decodeJpeg(file,
                    {.ratio = call.integer(Ratio),
                     .upscalesSmoothly = call.integer(UpscalesSmoothly) != 0,
                     .isAccurate = call.integer(IsAccurate) != 0,
                     .recovers = call.integer(Recovers) != 0,
                     .acceptableFraction = call.input<float>(AcceptableFraction).front(),
                     .window = call.input<int64_t>(Window)},
                    image);
}

/// Gives u8 or u16, of rank 3, or of rank 4 with the frames first.
SLUICE_OP(image_decode) {
  const sluice_view &output = call.getOutput(0);
  Image image(call);
  image.channels = call.integer(Channels);
  image.sampleBytes = getDTypeBytes(output.dtype);
  if (!decode(call, image))
    return false;
  if (output.rank == 3 && image.frames > 1 && call.text(Frames) != "first")
    return call.fail(SLUICE_INVALID_ARGUMENT,
                     "the file is an animation, but the result has no axis for frames");
  int64_t shape[] = {image.frames, image.height, image.width, image.channels};
  void *samples = call.allocate(0, std::span(shape).last(output.rank));
  if (!samples)
    return false;
  int64_t count = countElements(output);
  int64_t factor = recognize(call.text(File)) == "PNG" ? 0x101 : call.integer(WideningFactor);
  if (image.sampleBytes == getDTypeBytes(output.dtype))
    std::memcpy(samples, image.getRow(0), count * image.sampleBytes);
  else
    std::transform(image.getRow(0), image.getRow(0) + count, static_cast<uint16_t *>(samples),
                   [&](uint8_t sample) { return sample * factor; });
  return true;
}
