// The decoders of image files. Each gives false if it has failed the call.
#pragma once

#include "runtime/ops/text/Text.h"

namespace sluice::runtime {

/// Rows of pixels from the top, whose channels are gray or RGB, and perhaps alpha.
class Image {
public:
  explicit Image(Call &call) : call(call), bytes(call.context.instance.allocator) {}

  /// Makes zeros for the sizes that have been set. A few bytes of a file can claim any size, so it is
  /// limited.
  bool allocate();
  uint8_t *getRow(int64_t row) const { return bytes.data() + row * getRowBytes(); }
  int64_t getRowBytes() const { return width * channels * sampleBytes; }
  bool fail(const char *format, const char *problem) const {
    return call.fail(SLUICE_INVALID_ARGUMENT, "cannot read the %s file: %s", format, problem);
  }

  Call &call;
  int64_t frames = 1;
  int64_t height = 0;
  int64_t width = 0;
  /// Before decoding: those that are wanted, or 0 for those of the file.
  int64_t channels = 0;
  /// 1 or 2. Before decoding: the most that are wanted.
  int64_t sampleBytes = 1;

private:
  Block<uint8_t> bytes;
};

struct JpegOptions {
  /// The image shrinks by this factor.
  int64_t ratio;
  bool upscalesSmoothly;
  bool isAccurate;
  /// Makes up an end for a file that is cut short.
  bool recovers;
  /// Of the rows. Those that are missing are black.
  float acceptableFraction;
  /// The top, left, height and width of the part that is wanted. Empty for all.
  std::span<const int64_t> window;
};

bool decodeBmp(std::string_view file, Image &image);
bool decodeGif(std::string_view file, Image &image);
bool decodeJpeg(std::string_view file, const JpegOptions &options, Image &image);
bool decodePng(std::string_view file, Image &image);

} // namespace sluice::runtime
