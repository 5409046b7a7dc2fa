// Writes PNG files, by libpng. It reports an error by a jump, so the functions that the jump leaves own
// nothing.
#include "runtime/formats/images/PngLibrary.h"
#include "runtime/ops/text/Text.h"

using namespace sluice::runtime;

static void failCall(png_structp codec, const char *problem) {
  static_cast<Call *>(libpng.png_get_error_ptr(codec))
      ->fail(SLUICE_INVALID_ARGUMENT, "libpng failed: %s", problem);
  libpng.png_longjmp(codec, 1);
}

/// `header` is null if it or the codec could not be made.
template <typename Body>
static bool trapErrors(Call &call, png_structp codec, png_infop header, Body body) {
  if (!header)
    return call.fail(SLUICE_RESOURCE_EXHAUSTED, "libpng is out of memory");
  // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
  if (setjmp(*libpng.png_set_longjmp_fn(codec, longjmp, sizeof(jmp_buf))) == 0)
    return body();
  return false;
}

static void writeBytes(png_structp codec, png_bytep bytes, size_t count) {
  static_cast<TextBuilder *>(libpng.png_get_io_ptr(codec))
      ->writeBytes({reinterpret_cast<char *>(bytes), count});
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
  libpng.png_set_compression_level(codec, static_cast<int>(call.integer(1)));
  libpng.png_set_compression_mem_level(codec, kMostMemory);
  libpng.png_set_IHDR(codec, header, std::min<int64_t>(width, UINT32_MAX),
                      std::min<int64_t>(height, UINT32_MAX), static_cast<int>(8 * sampleBytes),
                      kTypes[channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                      PNG_FILTER_TYPE_DEFAULT);
  libpng.png_write_info(codec, header);
  libpng.png_set_swap(codec);
  for (int64_t row = index * height; row < (index + 1) * height; ++row)
    libpng.png_write_row(codec, static_cast<uint8_t *>(images.data) + row * width * channels * sampleBytes);
  libpng.png_write_end(codec, nullptr);
}

/// Takes a batch of images of u8 or u16, with one to four channels, and zlib's level. Gives a file for each.
SLUICE_OP(png_encode) {
  return call.check(openPngLibrary()) && buildStrings(call, [&](int64_t index, TextBuilder &file) {
           png_structp codec = libpng.png_create_write_struct(PNG_LIBPNG_VER_STRING, &call, failCall,
                                                              [](png_structp, const char *) {});
           png_infop header = libpng.png_create_info_struct(codec);
           bool succeeded = trapErrors(call, codec, header, [&] {
             libpng.png_set_write_fn(codec, &file, writeBytes, [](png_structp) {});
             writePixels(call, index, codec, header);
             return true;
           });
           libpng.png_destroy_write_struct(&codec, &header);
           return succeeded;
         });
}
