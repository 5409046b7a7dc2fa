// Reads PNG files, by libpng. It reports an error by a jump, so the functions that the jump leaves own
// nothing.
#include "runtime/base/Error.h"
#include "runtime/formats/images/Image.h"
#include "runtime/formats/images/PngLibrary.h"

namespace sluice::runtime {

sluice_status openPngLibrary() {
  static constinit Library library;
  auto &table = libpng;
  if (&sluice_linked_png)
    return library.adopt(table, sluice_linked_png);
  const Library::Symbol symbols[] = {FOR_EACH_PNG_FUNCTION(SLUICE_LIST_FUNCTION)};
  return library.open("libpng16.so.16", "install libpng, or compile with --static", symbols);
}

static void failImage(png_structp codec, const char *problem) {
  static_cast<Image *>(libpng.png_get_error_ptr(codec))->fail("PNG", problem);
  libpng.png_longjmp(codec, 1);
}

static void readBytes(png_structp codec, png_bytep target, size_t count) {
  auto &rest = *static_cast<std::string_view *>(libpng.png_get_io_ptr(codec));
  if (count > rest.size())
    libpng.png_error(codec, "the file is cut short");
  std::memcpy(target, rest.data(), count);
  rest.remove_prefix(count);
}

/// Settles the channels and the depth of `image`, and has libpng convert the file's to them.
static void chooseConversions(png_structp codec, png_infop header, Image &image) {
  int type = libpng.png_get_color_type(codec, header);
  int depth = libpng.png_get_bit_depth(codec, header);
  bool hasAlpha = (type & PNG_COLOR_MASK_ALPHA) != 0;
  bool hasColour = (type & PNG_COLOR_MASK_COLOR) != 0;
  bool hasTransparency = libpng.png_get_valid(codec, header, PNG_INFO_tRNS) != 0;
  if (image.channels == 0)
    image.channels =
        type == PNG_COLOR_TYPE_PALETTE ? 3 + hasTransparency : libpng.png_get_channels(codec, header);
  image.sampleBytes = depth == 16 ? image.sampleBytes : 1;

  if (image.channels % 2 == 1)
    libpng.png_set_strip_alpha(codec);
  else if (hasTransparency)
    libpng.png_set_tRNS_to_alpha(codec);
  else if (!hasAlpha) // TensorFlow takes the greatest value of the file's depth, even if that is below 8
                      // bits.
    libpng.png_set_add_alpha(codec, (1U << depth) - 1, PNG_FILLER_AFTER);

  if (image.sampleBytes == 2)
    libpng.png_set_swap(codec);
  else
    libpng.png_set_strip_16(codec);
  libpng.png_set_packing(codec);
  if (type == PNG_COLOR_TYPE_PALETTE)
    libpng.png_set_palette_to_rgb(codec);
  if (!hasColour && depth < 8)
    libpng.png_set_expand_gray_1_2_4_to_8(codec);
  if (hasColour && image.channels < 3)
    libpng.png_set_rgb_to_gray_fixed(codec, PNG_ERROR_ACTION_NONE, /*red=*/29900, /*green=*/58700);
  if (!hasColour && image.channels >= 3)
    libpng.png_set_gray_to_rgb(codec);
}

static bool readPixels(png_structp codec, png_infop header, Image &image) {
  libpng.png_read_info(codec, header);
  image.height = libpng.png_get_image_height(codec, header);
  image.width = libpng.png_get_image_width(codec, header);
  chooseConversions(codec, header, image);
  int passes = libpng.png_set_interlace_handling(codec);
  libpng.png_read_update_info(codec, header);
  if (std::cmp_not_equal(libpng.png_get_rowbytes(codec, header), image.getRowBytes()))
    return image.fail("PNG", "it cannot be converted to these channels");
  if (!image.allocate())
    return false;
  for (int pass = 0; pass < passes; ++pass)
    for (int64_t row = 0; row < image.height; ++row)
      libpng.png_read_row(codec, image.getRow(row), nullptr);
  libpng.png_read_end(codec, header);
  return true;
}

static bool readOrJumpBack(png_structp codec, png_infop header, Image &image) {
  // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
  if (setjmp(*libpng.png_set_longjmp_fn(codec, longjmp, sizeof(jmp_buf))) == 0)
    return readPixels(codec, header, image);
  return false;
}

bool decodePng(std::string_view file, Image &image) {
  if (!image.check(openPngLibrary()))
    return false;
  png_structp codec = libpng.png_create_read_struct(PNG_LIBPNG_VER_STRING, &image, failImage,
                                                    [](png_structp, const char *) {});
  png_infop header = libpng.png_create_info_struct(codec);
  libpng.png_set_read_fn(codec, &file, readBytes);
  bool succeeded = header ? readOrJumpBack(codec, header, image)
                          : image.check(fail(SLUICE_RESOURCE_EXHAUSTED, "libpng is out of memory"));
  libpng.png_destroy_read_struct(&codec, &header, nullptr);
  return succeeded;
}

} // namespace sluice::runtime
