#include "runtime/main/Pictures.h"

#include "runtime/core/Error.h"
#include "runtime/core/Half.h"
#include "runtime/core/Library.h"
#include "runtime/main/Literal.h"
#include "runtime/main/WholeFiles.h"

#include <algorithm>
#include <csetjmp>
#include <cstring>
#include <jpeglib.h>
#include <png.h>
#include <strings.h>

namespace sluice::runtime {

#define FOR_EACH_PNG_FUNCTION(X)                                                                             \
  X(png_image_begin_read_from_memory) X(png_image_finish_read) X(png_image_free)
#define FOR_EACH_JPEG_FUNCTION(X)                                                                            \
  X(jpeg_std_error)                                                                                          \
  X(jpeg_CreateDecompress)                                                                                   \
  X(jpeg_mem_src)                                                                                            \
  X(jpeg_read_header) X(jpeg_start_decompress) X(jpeg_read_scanlines) X(jpeg_destroy_decompress)
#define NAME_JPEG_LIBRARY(version) "libjpeg.so." SLUICE_QUOTE(version)
#if JPEG_LIB_VERSION == 80
static constexpr const char *kJpegLibrary = NAME_JPEG_LIBRARY(8);
#else
static constexpr const char *kJpegLibrary = NAME_JPEG_LIBRARY(JPEG_LIB_VERSION);
#endif

static constexpr uint64_t kMostPixels = uint64_t{1} << 27;

namespace {
struct Pixels {
  bool allocate(uint32_t rows, uint32_t columns, int64_t depth) {
    height = rows;
    width = columns;
    if (uint64_t{rows} * columns > kMostPixels)
      return false;
    samples.resize(height * width * depth);
    return true;
  }

  int64_t height = 0;
  int64_t width = 0;
  /// 1, 3 or 4.
  int64_t channels = 0;
  std::vector<uint8_t> samples;
};

struct JpegErrors : jpeg_error_mgr {
  std::jmp_buf escape;
  char text[JMSG_LENGTH_MAX];
};
} // namespace

/// As in TensorFlow, an alpha channel that is not wanted is dropped, and not blended.
static void keepChannels(Pixels &pixels) {
  auto count = static_cast<size_t>(pixels.height * pixels.width);
  size_t present = pixels.samples.size() / count;
  for (size_t pixel = 0; pixel < count; ++pixel)
    std::memmove(&pixels.samples[pixel * pixels.channels], &pixels.samples[pixel * present], pixels.channels);
  pixels.samples.resize(count * pixels.channels);
}

static Outcome decodePng(std::string_view file, Pixels &pixels) {
  static constinit Library library;
  static constinit struct {
    FOR_EACH_PNG_FUNCTION(SLUICE_DECLARE_FUNCTION) // NOLINT(readability-identifier-naming)
  } table = {};
  const Library::Symbol symbols[] = {FOR_EACH_PNG_FUNCTION(SLUICE_LIST_FUNCTION)};
  if (library.open("libpng16.so.16", "install libpng, or give a .npy file", symbols) != SLUICE_OK)
    return Problem{getLastReason()};
  png_image image = {.version = PNG_IMAGE_VERSION};
  if (!table.png_image_begin_read_from_memory(&image, file.data(), file.size()))
    return Problem{image.message};
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  image.format = pixels.channels == 1 ? PNG_FORMAT_GA : PNG_FORMAT_RGBA;
  if (!pixels.allocate(image.height, image.width, pixels.channels == 1 ? 2 : 4)) {
    table.png_image_free(&image);
    return Problem{"it has too many pixels"};
  }
  if (!table.png_image_finish_read(&image, nullptr, pixels.samples.data(), 0, nullptr))
    return Problem{image.message};
  keepChannels(pixels);
  return std::nullopt;
}

static Outcome decodeJpeg(std::string_view file, Pixels &pixels) {
  static constinit Library library;
  static constinit struct {
    FOR_EACH_JPEG_FUNCTION(SLUICE_DECLARE_FUNCTION) // NOLINT(readability-identifier-naming)
  } table = {};
  const Library::Symbol symbols[] = {FOR_EACH_JPEG_FUNCTION(SLUICE_LIST_FUNCTION)};
  if (library.open(kJpegLibrary, "install libjpeg-turbo, or give a .npy file", symbols) != SLUICE_OK)
    return Problem{getLastReason()};
  JpegErrors errors = {};
  jpeg_decompress_struct image = {.err = table.jpeg_std_error(&errors)};
  errors.error_exit = [](j_common_ptr failed) {
    auto &own = static_cast<JpegErrors &>(*failed->err);
    own.format_message(failed, own.text);
    std::longjmp(own.escape, 1); // NOLINT(modernize-avoid-setjmp-longjmp): the library has no other way.
  };
  // A warning means that data is missing or damaged.
  errors.emit_message = [](j_common_ptr failed, int level) {
    if (level < 0)
      failed->err->error_exit(failed);
  };
  if (setjmp(errors.escape) != 0) { // NOLINT(modernize-avoid-setjmp-longjmp)
    table.jpeg_destroy_decompress(&image);
    return Problem{errors.text};
  }
  table.jpeg_CreateDecompress(&image, JPEG_LIB_VERSION, sizeof image);
  table.jpeg_mem_src(&image, reinterpret_cast<const uint8_t *>(file.data()), file.size());
  table.jpeg_read_header(&image, TRUE);
  image.out_color_space = pixels.channels == 1 ? JCS_GRAYSCALE : JCS_EXT_RGBA;
  int64_t depth = pixels.channels == 1 ? 1 : 4;
  bool fits =
      pixels.allocate(image.image_height, image.image_width, depth) && table.jpeg_start_decompress(&image);
  while (fits && image.output_scanline < image.output_height) {
    uint8_t *row = &pixels.samples[image.output_scanline * pixels.width * depth];
    table.jpeg_read_scanlines(&image, &row, 1);
  }
  table.jpeg_destroy_decompress(&image);
  if (!fits)
    return Problem{"it has too many pixels"};
  keepChannels(pixels);
  return std::nullopt;
}

std::string getPicturePath(const std::string &source) {
  size_t colon = source.rfind(':');
  bool hasRange = colon != std::string::npos && source.find("..", colon) != std::string::npos &&
                  source.find('/', colon) == std::string::npos;
  return hasRange ? source.substr(0, colon) : source;
}

bool namesPicture(const std::string &source) {
  std::string path = getPicturePath(source);
  const char *extension = std::strrchr(path.c_str(), '.');
  return extension &&
         std::ranges::any_of(std::initializer_list<const char *>{".png", ".jpg", ".jpeg"},
                             [&](const char *known) { return strcasecmp(extension, known) == 0; });
}

template <typename Convert>
static std::vector<char> convertSamples(const Pixels &pixels, Convert convert) {
  using Element = decltype(convert(0));
  std::vector<char> bytes(pixels.samples.size() * sizeof(Element));
  std::ranges::transform(pixels.samples, reinterpret_cast<Element *>(bytes.data()), convert);
  return bytes;
}

static Outcome fillArray(const Pixels &pixels, const std::string &range, Array &array) {
  double low = 0;
  double high = 255;
  if (size_t dots = range.find(".."); !range.empty()) {
    std::optional<double> first = parseFloat(range.substr(1, dots - 1));
    std::optional<double> last = parseFloat(range.substr(dots + 2));
    if (!first || !last)
      return Problem{"write the range of its values as in F.png:-1..1"};
    low = *first;
    high = *last;
  }
  auto scale = [&](int sample) { return low + (high - low) * sample / 255; };
  if (array.dtype == SLUICE_FLOAT32)
    array.bytes = convertSamples(pixels, [&](int sample) { return static_cast<float>(scale(sample)); });
  else if (array.dtype == SLUICE_FLOAT16)
    array.bytes =
        convertSamples(pixels, [&](int sample) { return floatToHalf(static_cast<float>(scale(sample))); });
  else if (array.dtype == SLUICE_FLOAT64)
    array.bytes = convertSamples(pixels, scale);
  else if (array.dtype == SLUICE_UINT8 && range.empty())
    array.bytes.assign(pixels.samples.begin(), pixels.samples.end());
  else
    return Problem{"an image needs an input of floats, or of uint8 without a range"};
  return std::nullopt;
}

Result<Array> readPicture(const std::string &source, const sluice_tensor_info &input) {
  int32_t rank = input.rank < 0 ? 4 : input.rank;
  int64_t last = input.rank > 0 ? input.shape[input.rank - 1] : SLUICE_DYNAMIC;
  bool hasChannels = rank > 2 && (last == SLUICE_DYNAMIC || last == 1 || last == 3 || last == 4);
  if (rank < 2 || rank > (hasChannels ? 4 : 3))
    return Problem{"it is " + describeType(input) +
                   ", and an image is [1,height,width,channels] with 1, 3 or 4 channels"};
  Pixels pixels = {.channels = hasChannels ? last : 1};
  if (pixels.channels == SLUICE_DYNAMIC)
    pixels.channels = 3;

  std::string path = getPicturePath(source);
  Result<std::string> file = readWholeFile(path);
  if (!file)
    return file.getProblem();
  Array array = {.dtype = input.dtype == SLUICE_BFLOAT16 ? SLUICE_FLOAT32 : input.dtype};
  Outcome problem = file->starts_with("\xff\xd8") ? decodeJpeg(*file, pixels) : decodePng(*file, pixels);
  if (!problem)
    problem = fillArray(pixels, source.substr(path.size()), array);
  if (problem)
    return Problem{"cannot read " + path + ": " + problem->message};
  array.shape = {1, pixels.height, pixels.width, pixels.channels};
  array.shape.resize(hasChannels ? 4 : 3);
  array.shape.erase(array.shape.begin(), array.shape.end() - rank);
  return array;
}

} // namespace sluice::runtime
