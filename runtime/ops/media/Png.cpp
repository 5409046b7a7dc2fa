// PNG files, by libpng. It reports an error by a jump, so the functions that the jump leaves own nothing.
#include "runtime/ops/media/Image.h"

#include <png.h>

namespace sluice::runtime {

static void failCall(png_structp codec, const char *problem) {
  static_cast<Call *>(png_get_error_ptr(codec))->fail(SLUICE_INVALID_ARGUMENT, "libpng failed: %s", problem);
  png_longjmp(codec, 1);
}

static void ignoreWarning(png_structp, const char *) {}

/// `header` is null if it or the codec could not be made.
template <typename Body>
static bool trapErrors(Call &call, png_structp codec, png_infop header, Body body) {
  if (!header)
    return call.fail(SLUICE_RESOURCE_EXHAUSTED, "libpng is out of memory");
  if (setjmp(png_jmpbuf(codec)) == 0) // NOLINT(modernize-avoid-setjmp-longjmp)
    return body();
  return false;
}

static void readBytes(png_structp codec, png_bytep target, size_t count) {
  auto &rest = *static_cast<std::string_view *>(png_get_io_ptr(codec));
  if (count > rest.size())
    png_error(codec, "the file is cut short");
  std::memcpy(target, rest.data(), count);
  rest.remove_prefix(count);
}

/// Settles the channels and the depth of `image`, and has libpng convert the file's to them.
static void chooseConversions(png_structp codec, png_infop header, Image &image) {
  int type = png_get_color_type(codec, header);
  int depth = png_get_bit_depth(codec, header);
  bool hasAlpha = (type & PNG_COLOR_MASK_ALPHA) != 0;
  bool hasColour = (type & PNG_COLOR_MASK_COLOR) != 0;
  bool hasTransparency = png_get_valid(codec, header, PNG_INFO_tRNS) != 0;
  if (image.channels == 0)
    image.channels = type == PNG_COLOR_TYPE_PALETTE ? 3 + hasTransparency : png_get_channels(codec, header);
  image.sampleBytes = depth == 16 ? image.sampleBytes : 1;

  if (image.channels % 2 == 1)
    png_set_strip_alpha(codec);
  else if (hasTransparency)
    png_set_tRNS_to_alpha(codec);
  else if (!hasAlpha) // TensorFlow takes the greatest value of the file's depth, even if that is below 8
                      // bits.
    png_set_add_alpha(codec, (1U << depth) - 1, PNG_FILLER_AFTER);

  if (image.sampleBytes == 2)
    png_set_swap(codec);
  else
    png_set_strip_16(codec);
  png_set_packing(codec);
  if (type == PNG_COLOR_TYPE_PALETTE)
    png_set_palette_to_rgb(codec);
  if (!hasColour && depth < 8)
    png_set_expand_gray_1_2_4_to_8(codec);
  if (hasColour && image.channels < 3)
    png_set_rgb_to_gray_fixed(codec, PNG_ERROR_ACTION_NONE, /*red=*/29900, /*green=*/58700);
  if (!hasColour && image.channels >= 3)
    png_set_gray_to_rgb(codec);
}

static bool readPixels(png_structp codec, png_infop header, Image &image) {
  png_read_info(codec, header);
  image.height = png_get_image_height(codec, header);
  image.width = png_get_image_width(codec, header);
  chooseConversions(codec, header, image);
  int passes = png_set_interlace_handling(codec);
  png_read_update_info(codec, header);
  if (std::cmp_not_equal(png_get_rowbytes(codec, header), image.getRowBytes()))
    return image.fail("PNG", "it cannot be converted to these channels");
  if (!image.allocate())
    return false;
  for (int pass = 0; pass < passes; ++pass)
    for (int64_t row = 0; row < image.height; ++row)
      png_read_row(codec, image.getRow(row), nullptr);
  png_read_end(codec, header);
  return true;
}

bool decodePng(std::string_view file, Image &image) {
  png_structp codec = png_create_read_struct(PNG_LIBPNG_VER_STRING, &image.call, failCall, ignoreWarning);
  png_infop header = png_create_info_struct(codec);
  bool succeeded = trapErrors(image.call, codec, header, [&] {
    png_set_read_fn(codec, &file, readBytes);
    return readPixels(codec, header, image);
  });
  png_destroy_read_struct(&codec, &header, nullptr);
  return succeeded;
}

} // namespace sluice::runtime

using namespace sluice::runtime;

static void writeBytes(png_structp codec, png_bytep bytes, size_t count) {
  static_cast<TextBuilder *>(png_get_io_ptr(codec))->writeBytes({reinterpret_cast<char *>(bytes), count});
}

static void writePixels(Call &call, int64_t index, png_structp codec, png_infop header) {
  constexpr int kTypes[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                            PNG_COLOR_TYPE_RGB_ALPHA};
  constexpr int kMostMemory = 9;
  const sluice_view &images = call.getInput(0);
  int64_t height = images.shape[1];
  int64_t width = images.shape[2];
  int64_t channels = images.shape[3];
  int64_t sampleBytes = getDTypeBytes(images.dtype);
  png_set_compression_level(codec, static_cast<int>(call.integer(1)));
  png_set_compression_mem_level(codec, kMostMemory);
  png_set_IHDR(codec, header, std::min<int64_t>(width, UINT32_MAX), std::min<int64_t>(height, UINT32_MAX),
               static_cast<int>(8 * sampleBytes), kTypes[channels - 1], PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(codec, header);
  png_set_swap(codec);
  for (int64_t row = index * height; row < (index + 1) * height; ++row)
    png_write_row(codec, static_cast<uint8_t *>(images.data) + row * width * channels * sampleBytes);
  png_write_end(codec, nullptr);
}

/// Takes a batch of images of u8 or u16, with one to four channels, and zlib's level. Gives a file for each.
SLUICE_OP(png_encode) {
  return buildStrings(call, [&](int64_t index, TextBuilder &file) {
    png_structp codec = png_create_write_struct(PNG_LIBPNG_VER_STRING, &call, failCall, ignoreWarning);
    png_infop header = png_create_info_struct(codec);
    bool succeeded = trapErrors(call, codec, header, [&] {
      png_set_write_fn(codec, &file, writeBytes, [](png_structp) {});
      writePixels(call, index, codec, header);
      return true;
    });
    png_destroy_write_struct(&codec, &header);
    return succeeded;
  });
}
