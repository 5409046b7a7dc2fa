#include "runtime/formats/images/Image.h"
#include "runtime/ops/text/Text.h"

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

static bool decode(Call &call, std::string_view format, Image &image) {
  std::string_view file = call.text(File);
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
  std::string_view format = recognizeImage(call.text(File));
  if (format.empty() || call.text(Formats).find(format) == std::string_view::npos)
    return call.fail(SLUICE_INVALID_ARGUMENT, "the file must be %.*s, but starts with %s",
                     static_cast<int>(call.text(Formats).size()), call.text(Formats).data(),
                     quote(slice(call.text(File), 0, 8)).text());
  Image image(call.context.instance.allocator);
  image.channels = call.integer(Channels);
  image.sampleBytes = getDTypeBytes(output.dtype);
  if (!decode(call, format, image))
    return call.check(image.status);
  if (output.rank == 3 && image.frames > 1 && call.text(Frames) != "first")
    return call.fail(SLUICE_INVALID_ARGUMENT,
                     "the file is an animation, but the result has no axis for frames");
  int64_t shape[] = {image.frames, image.height, image.width, image.channels};
  void *samples = call.allocate(0, std::span(shape).last(output.rank));
  if (!samples)
    return false;
  int64_t count = countElements(output);
  int64_t factor = format == "PNG" ? 0x101 : call.integer(WideningFactor);
  if (image.sampleBytes == getDTypeBytes(output.dtype))
    std::memcpy(samples, image.getRow(0), count * image.sampleBytes);
  else
    std::transform(image.getRow(0), image.getRow(0) + count, static_cast<uint16_t *>(samples),
                   [&](uint8_t sample) { return sample * factor; });
  return true;
}
