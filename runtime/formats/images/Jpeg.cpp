// Reads JPEG files, by libjpeg-turbo.
#include "runtime/formats/images/Image.h"
#include "runtime/formats/images/JpegLibrary.h"

#include <algorithm>

namespace sluice::runtime {

/// The file is named after the version of the interface that the library was built with.
static constexpr const char *kLibraryFile = JPEG_LIB_VERSION == 80 ? "libjpeg.so.8" : "libjpeg.so.62";

sluice_status openJpegLibrary() {
  static constinit Library library;
  auto &table = libjpeg;
  if (&sluice_linked_jpeg)
    return library.adopt(table, sluice_linked_jpeg);
  const Library::Symbol symbols[] = {FOR_EACH_JPEG_FUNCTION(SLUICE_LIST_FUNCTION)};
  return library.open(kLibraryFile, "install libjpeg-turbo, or compile with --static", symbols);
}

namespace {
/// At the end of the bytes the decoder stops, unless it recovers. Then, as in TensorFlow, it reads the
/// block that it has begun again until the image is full, or between blocks gets one mark for the end.
struct Source : jpeg_source_mgr {
  Source(std::string_view file, bool recovers) : jpeg_source_mgr{}, recovers(recovers) {
    next_input_byte = reinterpret_cast<const JOCTET *>(file.data());
    bytes_in_buffer = file.size();
    init_source = term_source = [](j_decompress_ptr) {};
    resync_to_restart = libjpeg.jpeg_resync_to_restart;
    skip_input_data = [](j_decompress_ptr codec, long count) {
      size_t skipped = std::min<size_t>(std::max(count, 0L), codec->src->bytes_in_buffer);
      codec->src->next_input_byte += skipped;
      codec->src->bytes_in_buffer -= skipped;
    };
    fill_input_buffer = [](j_decompress_ptr codec) -> boolean {
      static constexpr JOCTET kEnd[] = {0xff, JPEG_EOI};
      auto &source = *static_cast<Source *>(codec->src);
      if (source.recovers && source.bytes_in_buffer > 0) {
        source.bytesReadAgain += source.bytes_in_buffer;
        return static_cast<boolean>(source.bytesReadAgain < kMostReadAgain);
      }
      if (!std::exchange(source.recovers, false))
        return FALSE;
      source.next_input_byte = kEnd;
      source.bytes_in_buffer = sizeof kEnd;
      return TRUE;
    };
  }

  /// A file that ends in padding would be read again for ever.
  static constexpr size_t kMostReadAgain = size_t{1} << 27;

  bool recovers;
  size_t bytesReadAgain = 0;
};
} // namespace

/// Runs `body` on a decoder that has read the header.
template <typename Body>
static bool withDecoder(std::string_view file, bool recovers, Image &image, Body body) {
  if (!image.check(openJpegLibrary()))
    return false;
  JpegTrap trap;
  Source source(file, recovers);
  jpeg_decompress_struct codec{.err = &trap};
  auto decode = [&] {
    libjpeg.jpeg_CreateDecompress(&codec, JPEG_LIB_VERSION, sizeof codec);
    codec.src = &source;
    return libjpeg.jpeg_read_header(&codec, TRUE) == JPEG_HEADER_OK ? body(codec)
                                                                    : image.fail("JPEG", "it is cut short");
  };
  bool succeeded = trap.run(decode, [&](const char *problem) { return image.fail("JPEG", problem); });
  libjpeg.jpeg_destroy_decompress(&codec);
  return succeeded;
}

/// Adobe's programs store the inks inverted.
static void convertInks(const uint8_t *inks, bool areInverted, uint8_t *colours, int64_t width) {
  int flip = areInverted ? 0 : UINT8_MAX;
  for (int64_t column = 0; column < width; ++column, inks += 4)
    for (int channel = 0; channel < 3; ++channel)
      *colours++ = (inks[channel] ^ flip) * (inks[3] ^ flip) / UINT8_MAX;
}

static void configure(jpeg_decompress_struct &codec, const JpegOptions &options, int64_t channels) {
  if (channels == 1)
    codec.out_color_space = JCS_GRAYSCALE;
  else if (codec.out_color_space != JCS_CMYK)
    codec.out_color_space = JCS_RGB;
  codec.do_fancy_upsampling = static_cast<boolean>(options.upscalesSmoothly);
  codec.dct_method = options.isAccurate ? JDCT_ISLOW : JDCT_IFAST;
  codec.scale_num = 1;
  codec.scale_denom = options.ratio;
  libjpeg.jpeg_calc_output_dimensions(&codec);
}

/// Gives the number of rows that the file had. Those above `top` are decoded and dropped, because skipping
/// them needs a source that never runs dry.
static int64_t readRows(jpeg_decompress_struct &codec, int64_t top, uint8_t *line, Image &image) {
  // Cropping may have kept more columns on the left.
  const uint8_t *wanted = line + (codec.output_width - image.width) * codec.output_components;
  for (int64_t row = -top; row < image.height; ++row) {
    if (libjpeg.jpeg_read_scanlines(&codec, &line, 1) == 0)
      return std::max<int64_t>(row, 0);
    if (row >= 0 && codec.out_color_space == JCS_CMYK)
      convertInks(wanted, codec.saw_Adobe_marker != 0, image.getRow(row), image.width);
    else if (row >= 0)
      std::memcpy(image.getRow(row), wanted, image.getRowBytes());
  }
  return image.height;
}

static bool readPixels(jpeg_decompress_struct &codec, const JpegOptions &options, Block<uint8_t> &line,
                       Image &image) {
  if (image.channels == 0)
    image.channels = std::min(codec.num_components, 3);
  if (image.channels != 1 && image.channels != 3)
    return image.fail("JPEG", "it can only give one channel or three");
  configure(codec, options, image.channels);
  int64_t whole[] = {0, 0, codec.output_height, codec.output_width};
  std::span<const int64_t> window = options.window.empty() ? whole : options.window;
  int64_t top = window[0];
  int64_t left = window[1];
  image.height = window[2];
  image.width = window[3];
  if (top < 0 || left < 0 || image.height > codec.output_height - top ||
      image.width > codec.output_width - left)
    return image.fail("JPEG", "the window does not lie within it");
  if (!line.reserve(int64_t{codec.output_width} * codec.output_components))
    return image.check(SLUICE_RESOURCE_EXHAUSTED);
  if (!image.allocate())
    return false;
  if (!libjpeg.jpeg_start_decompress(&codec))
    return image.fail("JPEG", "it is cut short");
  JDIMENSION firstColumn = left;
  JDIMENSION columns = image.width;
  libjpeg.jpeg_crop_scanline(&codec, &firstColumn, &columns);
  float fraction =
      static_cast<float>(readRows(codec, top, line.data(), image)) / static_cast<float>(image.height);
  return fraction >= std::min(options.acceptableFraction, 1.F) || image.fail("JPEG", "it is cut short");
}

bool decodeJpeg(std::string_view file, const JpegOptions &options, Image &image) {
  Block<uint8_t> line(image.allocator);
  return withDecoder(file, options.recovers, image,
                     [&](jpeg_decompress_struct &codec) { return readPixels(codec, options, line, image); });
}

bool measureJpeg(std::string_view file, Image &image) {
  return withDecoder(file, /*recovers=*/false, image, [&](jpeg_decompress_struct &codec) {
    image.height = codec.image_height;
    image.width = codec.image_width;
    image.channels = codec.num_components;
    return true;
  });
}

} // namespace sluice::runtime
