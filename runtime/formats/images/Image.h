// The decoders of image files, for the ops and for an executable's `--input`. Each gives false after a
// failure. libpng and libjpeg are opened when a file needs them, so that an executable starts without them.
#pragma once

#include "runtime/base/Memory.h"

#include <span>
#include <string_view>

namespace sluice::runtime {

/// Rows of pixels from the top, whose channels are gray or RGB, and perhaps alpha.
class Image {
public:
  explicit Image(const Allocator &allocator) : allocator(allocator), bytes(allocator) {}

  /// Makes zeros for the sizes that have been set. A few bytes of a file can claim any size, so it is
  /// limited.
  bool allocate();
  uint8_t *getRow(int64_t row) const { return bytes.data() + row * getRowBytes(); }
  int64_t getRowBytes() const { return width * channels * sampleBytes; }
  bool fail(const char *format, const char *problem);
  /// Keeps the result of a function that has left its own message.
  bool check(sluice_status result) {
    status = result;
    return status == SLUICE_OK;
  }

  const Allocator &allocator;
  sluice_status status = SLUICE_OK;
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

/// The defaults are those of TensorFlow's `decode_jpeg`.
struct JpegOptions {
  /// The image shrinks by this factor.
  int64_t ratio = 1;
  bool upscalesSmoothly = true;
  bool isAccurate = false;
  /// Makes up an end for a file that is cut short.
  bool recovers = false;
  /// Of the rows. Those that are missing are black.
  float acceptableFraction = 1;
  /// The top, left, height and width of the part that is wanted. Empty for all.
  std::span<const int64_t> window;
};

/// "JPEG", "PNG", "GIF", "BMP" or nothing.
std::string_view recognizeImage(std::string_view file);

bool decodeBmp(std::string_view file, Image &image);
bool decodeGif(std::string_view file, Image &image);
bool decodeJpeg(std::string_view file, const JpegOptions &options, Image &image);
/// Sets only the sizes, and the channels that the file has.
bool measureJpeg(std::string_view file, Image &image);
bool decodePng(std::string_view file, Image &image);

} // namespace sluice::runtime
