// Measures and writes JPEG files, by libjpeg-turbo.
#include "runtime/formats/images/Image.h"
#include "runtime/formats/images/JpegLibrary.h"
#include "runtime/ops/text/Text.h"

using namespace sluice::runtime;

/// Takes one file. Gives its height, width and channels.
SLUICE_OP(jpeg_shape) {
  Image image(call.context.instance.allocator);
  if (!measureJpeg(call.text(0), image))
    return call.check(image.status);
  std::ranges::copy(std::initializer_list<int64_t>{image.height, image.width, image.channels},
                    call.output<int64_t>(0).begin());
  return true;
}

namespace {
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
  libjpeg.jpeg_set_defaults(&codec);
  codec.optimize_coding = static_cast<boolean>(call.integer(OptimizesSize));
  codec.density_unit = call.integer(DensityUnit);
  codec.X_density = call.integer(XDensity);
  codec.Y_density = call.integer(YDensity);
  libjpeg.jpeg_set_quality(&codec, static_cast<int>(call.integer(Quality)), TRUE);
  if (call.integer(IsProgressive))
    libjpeg.jpeg_simple_progression(&codec);
  if (!call.integer(DownsamplesChroma))
    for (jpeg_component_info &component : std::span(codec.comp_info, codec.num_components))
      component.h_samp_factor = component.v_samp_factor = 1;
  libjpeg.jpeg_start_compress(&codec, TRUE);
  if (std::string_view metadata = call.text(Metadata); !metadata.empty())
    libjpeg.jpeg_write_marker(&codec, JPEG_APP0 + 1, reinterpret_cast<const JOCTET *>(metadata.data()),
                              metadata.size());
  for (int64_t row = 0; row < shape[0]; ++row) {
    auto *samples = static_cast<uint8_t *>(call.getInput(Pixels).data) + row * shape[1] * shape[2];
    libjpeg.jpeg_write_scanlines(&codec, &samples, 1);
  }
  libjpeg.jpeg_finish_compress(&codec);
}

/// Gives one file.
SLUICE_OP(jpeg_encode) {
  return call.check(openJpegLibrary()) && buildStrings(call, [&](int64_t, TextBuilder &file) {
           JpegTrap trap;
           Destination destination(file);
           jpeg_compress_struct codec{.err = &trap};
           auto encode = [&] {
             libjpeg.jpeg_CreateCompress(&codec, JPEG_LIB_VERSION, sizeof codec);
             codec.dest = &destination;
             writePixels(call, codec);
             return true;
           };
           bool succeeded = trap.run(encode, [&](const char *problem) {
             return call.fail(SLUICE_INVALID_ARGUMENT, "libjpeg failed: %s", problem);
           });
           libjpeg.jpeg_destroy_compress(&codec);
           return succeeded;
         });
}
