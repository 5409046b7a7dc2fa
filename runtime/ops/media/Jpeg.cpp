// JPEG files, by libjpeg-turbo. It reports an error by a jump, so the functions that the jump leaves own
// nothing.
#include "runtime/ops/media/Image.h"

#include <csetjmp>
#include <cstdio>
#include <jpeglib.h>

namespace sluice::runtime {

namespace {
/// Catches the errors of one codec, and keeps its warnings off the host's terminal.
class ErrorTrap : public jpeg_error_mgr {
public:
  ErrorTrap() {
    jpeg_std_error(this);
    output_message = [](j_common_ptr) {};
    error_exit = [](j_common_ptr codec) {
      auto &trap = *static_cast<ErrorTrap *>(codec->err);
      trap.format_message(codec, trap.problem);
      std::longjmp(trap.target, 1); // NOLINT(modernize-avoid-setjmp-longjmp)
    };
  }

  template <typename Body>
  bool run(Call &call, Body body) {
    if (setjmp(target) == 0) // NOLINT(modernize-avoid-setjmp-longjmp)
      return body();
    return call.fail(SLUICE_INVALID_ARGUMENT, "libjpeg failed: %s", problem);
  }

private:
  std::jmp_buf target;
  char problem[JMSG_LENGTH_MAX] = {};
};

/// At the end of the bytes the decoder stops, unless it recovers: then it gets one mark for the end of the
/// image.
struct Source : jpeg_source_mgr {
  Source(std::string_view file, bool recovers) : jpeg_source_mgr{}, recovers(recovers) {
    next_input_byte = reinterpret_cast<const JOCTET *>(file.data());
    bytes_in_buffer = file.size();
    init_source = term_source = [](j_decompress_ptr) {};
    resync_to_restart = jpeg_resync_to_restart;
    skip_input_data = [](j_decompress_ptr codec, long count) {
      size_t skipped = std::min<size_t>(std::max(count, 0L), codec->src->bytes_in_buffer);
      codec->src->next_input_byte += skipped;
      codec->src->bytes_in_buffer -= skipped;
    };
    fill_input_buffer = [](j_decompress_ptr codec) -> boolean {
      static constexpr JOCTET kEnd[] = {0xff, JPEG_EOI};
      auto &source = *static_cast<Source *>(codec->src);
      if (!std::exchange(source.recovers, false))
        return FALSE;
      source.next_input_byte = kEnd;
      source.bytes_in_buffer = sizeof kEnd;
      return TRUE;
    };
  }

  bool recovers;
};

struct Destination : jpeg_destination_mgr {
  explicit Destination(TextBuilder &file) : jpeg_destination_mgr{}, file(file) {
    init_destination = [](j_compress_ptr codec) { static_cast<Destination *>(codec->dest)->flush(0); };
    empty_output_buffer = [](j_compress_ptr codec) -> boolean {
      static_cast<Destination *>(codec->dest)->flush(sizeof buffer);
      return TRUE;
    };
    term_destination = [](j_compress_ptr codec) {
      static_cast<Destination *>(codec->dest)->flush(sizeof buffer - codec->dest->free_in_buffer);
    };
  }

  void flush(size_t count) {
    file.writeBytes({buffer, count});
    next_output_byte = reinterpret_cast<JOCTET *>(buffer);
    free_in_buffer = sizeof buffer;
  }

  TextBuilder &file;
  char buffer[4096] = {};
};
} // namespace

/// Runs `body` on a decoder that has read the header.
template <typename Body>
static bool withDecoder(Call &call, std::string_view file, bool recovers, Body body) {
  ErrorTrap trap;
  Source source(file, recovers);
  jpeg_decompress_struct codec{.err = &trap};
  bool succeeded = trap.run(call, [&] {
    jpeg_create_decompress(&codec);
    codec.src = &source;
    if (jpeg_read_header(&codec, TRUE) != JPEG_HEADER_OK)
      return call.fail(SLUICE_INVALID_ARGUMENT, "cannot read the JPEG file: it is cut short");
    return body(codec);
  });
  jpeg_destroy_decompress(&codec);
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
  jpeg_calc_output_dimensions(&codec);
}

/// Gives the number of rows that the file had. Those above `top` are decoded and dropped, because skipping
/// them needs a source that never runs dry.
static int64_t readRows(jpeg_decompress_struct &codec, int64_t top, uint8_t *line, Image &image) {
  // Cropping may have kept more columns on the left.
  const uint8_t *wanted = line + (codec.output_width - image.width) * codec.output_components;
  for (int64_t row = -top; row < image.height; ++row) {
    if (jpeg_read_scanlines(&codec, &line, 1) == 0)
      return std::max<int64_t>(row, 0);
    if (row >= 0 && codec.out_color_space == JCS_CMYK)
      convertInks(wanted, codec.saw_Adobe_marker != 0, image.getRow(row), image.width);
    else if (row >= 0)
      std::memcpy(image.getRow(row), wanted, image.getRowBytes());
  }
  return image.height;
}

static bool readPixels(jpeg_decompress_struct &codec, const JpegOptions &options, Image &image) {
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
  auto *line = reinterpret_cast<uint8_t *>(
      image.call.context.getScratch(int64_t{codec.output_width} * codec.output_components));
  if (!line || !image.allocate())
    return false;
  if (!jpeg_start_decompress(&codec))
    return image.fail("JPEG", "it is cut short");
  JDIMENSION firstColumn = left;
  JDIMENSION columns = image.width;
  jpeg_crop_scanline(&codec, &firstColumn, &columns);
  float fraction = static_cast<float>(readRows(codec, top, line, image)) / static_cast<float>(image.height);
  return fraction >= std::min(options.acceptableFraction, 1.F) || image.fail("JPEG", "it is cut short");
}

bool decodeJpeg(std::string_view file, const JpegOptions &options, Image &image) {
  return withDecoder(image.call, file, options.recovers,
                     [&](jpeg_decompress_struct &codec) { return readPixels(codec, options, image); });
}

} // namespace sluice::runtime

using namespace sluice::runtime;

/// Takes one file. Gives its height, width and channels.
SLUICE_OP(jpeg_shape) {
  return withDecoder(call, call.text(0), false, [&](jpeg_decompress_struct &codec) {
    std::ranges::copy(
        std::initializer_list<int64_t>{codec.image_height, codec.image_width, codec.num_components},
        call.output<int64_t>(0).begin());
    return true;
  });
}

namespace {
/// The inputs of `jpeg_encode`. The pixels are u8, with one channel or three.
enum EncodingInput : uint8_t {
  Pixels,
  Quality,
  IsProgressive,
  OptimizesSize,
  DownsamplesChroma,
  DensityUnit,
  XDensity,
  YDensity,
  /// The content of an APP1 marker, if it is not empty.
  Metadata
};
} // namespace

static void writePixels(Call &call, jpeg_compress_struct &codec) {
  std::span<const int64_t> shape = getShape(call.getInput(Pixels));
  codec.image_height = std::min<int64_t>(shape[0], UINT32_MAX);
  codec.image_width = std::min<int64_t>(shape[1], UINT32_MAX);
  codec.input_components = static_cast<int>(shape[2]);
  codec.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec);
  codec.optimize_coding = static_cast<boolean>(call.integer(OptimizesSize));
  codec.density_unit = call.integer(DensityUnit);
  codec.X_density = call.integer(XDensity);
  codec.Y_density = call.integer(YDensity);
  jpeg_set_quality(&codec, static_cast<int>(call.integer(Quality)), TRUE);
  if (call.integer(IsProgressive))
    jpeg_simple_progression(&codec);
  if (!call.integer(DownsamplesChroma))
    for (jpeg_component_info &component : std::span(codec.comp_info, codec.num_components))
      component.h_samp_factor = component.v_samp_factor = 1;
  jpeg_start_compress(&codec, TRUE);
  if (std::string_view metadata = call.text(Metadata); !metadata.empty())
    jpeg_write_marker(&codec, JPEG_APP0 + 1, reinterpret_cast<const JOCTET *>(metadata.data()),
                      metadata.size());
  for (int64_t row = 0; row < shape[0]; ++row) {
    auto *samples = static_cast<uint8_t *>(call.getInput(Pixels).data) + row * shape[1] * shape[2];
    jpeg_write_scanlines(&codec, &samples, 1);
  }
  jpeg_finish_compress(&codec);
}

/// Gives one file.
SLUICE_OP(jpeg_encode) {
  return buildStrings(call, [&](int64_t, TextBuilder &file) {
    ErrorTrap trap;
    Destination destination(file);
    jpeg_compress_struct codec{.err = &trap};
    bool succeeded = trap.run(call, [&] {
      jpeg_create_compress(&codec);
      codec.dest = &destination;
      writePixels(call, codec);
      return true;
    });
    jpeg_destroy_compress(&codec);
    return succeeded;
  });
}
