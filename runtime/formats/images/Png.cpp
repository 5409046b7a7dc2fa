// Reads PNG files, by libpng. It reports an error by a jump, so the functions that the jump leaves own
// nothing.
#include "runtime/base/Error.h"
#include "runtime/formats/images/Image.h"
#include "runtime/platform/Library.h"

#include <png.h>

namespace sluice::runtime {

// clang-format off
#define FOR_EACH_PNG_FUNCTION(X) \
  X(png_create_info_struct) X(png_create_read_struct) X(png_destroy_read_struct) X(png_error) \
  X(png_get_bit_depth) X(png_get_channels) X(png_get_color_type) X(png_get_error_ptr) \
  X(png_get_image_height) X(png_get_image_width) X(png_get_io_ptr) X(png_get_rowbytes) X(png_get_valid) \
  X(png_longjmp) X(png_read_end) X(png_read_info) X(png_read_row) X(png_read_update_info) \
  X(png_set_add_alpha) X(png_set_expand_gray_1_2_4_to_8) X(png_set_gray_to_rgb) \
  X(png_set_interlace_handling) X(png_set_longjmp_fn) X(png_set_packing) X(png_set_palette_to_rgb) \
  X(png_set_read_fn) X(png_set_rgb_to_gray_fixed) X(png_set_strip_16) X(png_set_strip_alpha) \
  X(png_set_swap) X(png_set_tRNS_to_alpha)
// clang-format on

static constinit struct {
  FOR_EACH_PNG_FUNCTION(SLUICE_DECLARE_FUNCTION) // NOLINT(readability-identifier-naming)
} table = {};

static sluice_status openLibrary() {
  static constinit Library library;
  const Library::Symbol symbols[] = {FOR_EACH_PNG_FUNCTION(SLUICE_LIST_FUNCTION)};
  return library.open("libpng16.so.16", "install libpng", symbols);
}

static void failImage(png_structp codec, const char *problem) {
  static_cast<Image *>(table.png_get_error_ptr(codec))->fail("PNG", problem);
  table.png_longjmp(codec, 1);
}

static void readBytes(png_structp codec, png_bytep target, size_t count) {
  auto &rest = *static_cast<std::string_view *>(table.png_get_io_ptr(codec));
  if (count > rest.size())
    table.png_error(codec, "the file is cut short");
  std::memcpy(target, rest.data(), count);
  rest.remove_prefix(count);
}

/// Settles the channels and the depth of `image`, and has libpng convert the file's to them.
static void chooseConversions(png_structp codec, png_infop header, Image &image) {
  int type = table.png_get_color_type(codec, header);
  int depth = table.png_get_bit_depth(codec, header);
  bool hasAlpha = (type & PNG_COLOR_MASK_ALPHA) != 0;
  bool hasColour = (type & PNG_COLOR_MASK_COLOR) != 0;
  bool hasTransparency = table.png_get_valid(codec, header, PNG_INFO_tRNS) != 0;
  if (image.channels == 0)
    image.channels =
        type == PNG_COLOR_TYPE_PALETTE ? 3 + hasTransparency : table.png_get_channels(codec, header);
  image.sampleBytes = depth == 16 ? image.sampleBytes : 1;

  if (image.channels % 2 == 1)
    table.png_set_strip_alpha(codec);
  else if (hasTransparency)
    table.png_set_tRNS_to_alpha(codec);
  else if (!hasAlpha) // TensorFlow takes the greatest value of the file's depth, even if that is below 8
                      // bits.
    table.png_set_add_alpha(codec, (1U << depth) - 1, PNG_FILLER_AFTER);

  if (image.sampleBytes == 2)
    table.png_set_swap(codec);
  else
    table.png_set_strip_16(codec);
  table.png_set_packing(codec);
  if (type == PNG_COLOR_TYPE_PALETTE)
    table.png_set_palette_to_rgb(codec);
  if (!hasColour && depth < 8)
    table.png_set_expand_gray_1_2_4_to_8(codec);
  if (hasColour && image.channels < 3)
    table.png_set_rgb_to_gray_fixed(codec, PNG_ERROR_ACTION_NONE, /*red=*/29900, /*green=*/58700);
  if (!hasColour && image.channels >= 3)
    table.png_set_gray_to_rgb(codec);
}

static bool readPixels(png_structp codec, png_infop header, Image &image) {
  table.png_read_info(codec, header);
  image.height = table.png_get_image_height(codec, header);
  image.width = table.png_get_image_width(codec, header);
  chooseConversions(codec, header, image);
  int passes = table.png_set_interlace_handling(codec);
  table.png_read_update_info(codec, header);
  if (std::cmp_not_equal(table.png_get_rowbytes(codec, header), image.getRowBytes()))
    return image.fail("PNG", "it cannot be converted to these channels");
  if (!image.allocate())
    return false;
  for (int pass = 0; pass < passes; ++pass)
    for (int64_t row = 0; row < image.height; ++row)
      table.png_read_row(codec, image.getRow(row), nullptr);
  table.png_read_end(codec, header);
  return true;
}

static bool readOrJumpBack(png_structp codec, png_infop header, Image &image) {
  // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
  if (setjmp(*table.png_set_longjmp_fn(codec, longjmp, sizeof(jmp_buf))) == 0)
    return readPixels(codec, header, image);
  return false;
}

bool decodePng(std::string_view file, Image &image) {
  if (!image.check(openLibrary()))
    return false;
  png_structp codec = table.png_create_read_struct(PNG_LIBPNG_VER_STRING, &image, failImage,
                                                   [](png_structp, const char *) {});
  png_infop header = table.png_create_info_struct(codec);
  table.png_set_read_fn(codec, &file, readBytes);
  bool succeeded = header ? readOrJumpBack(codec, header, image)
                          : image.check(fail(SLUICE_RESOURCE_EXHAUSTED, "libpng is out of memory"));
  table.png_destroy_read_struct(&codec, &header, nullptr);
  return succeeded;
}

} // namespace sluice::runtime
