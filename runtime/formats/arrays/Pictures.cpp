#include "runtime/formats/arrays/Pictures.h"

#include "runtime/base/Error.h"
#include "runtime/formats/arrays/Elements.h"
#include "runtime/formats/arrays/Literal.h"
#include "runtime/formats/arrays/WholeFiles.h"
#include "runtime/formats/images/Image.h"

#include <algorithm>
#include <cstring>
#include <strings.h>

namespace sluice::runtime {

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

static Outcome decode(std::string_view file, Image &image) {
  std::string_view format = recognizeImage(file);
  if (format != "PNG" && format != "JPEG")
    return Problem{"it is neither a PNG nor a JPEG"};
  // A JPEG has no alpha.
  if (format == "JPEG")
    image.channels = std::min<int64_t>(image.channels, 3);
  bool succeeded = format == "PNG" ? decodePng(file, image) : decodeJpeg(file, {}, image);
  return succeeded ? Outcome() : Problem{getLastReason()};
}

/// A channel that the image lacks is opaque.
static Outcome fillArray(const Image &image, int64_t channels, const std::string &range, Array &array) {
  double low = 0;
  double high = UINT8_MAX;
  if (size_t dots = range.find(".."); !range.empty()) {
    std::optional<double> first = parseFloat(range.substr(1, dots - 1));
    std::optional<double> last = parseFloat(range.substr(dots + 2));
    if (!first || !last)
      return Problem{"write the range of its values as in F.png:-1..1"};
    low = *first;
    high = *last;
  }
  if (!isFloat(array.dtype) && (array.dtype != SLUICE_UINT8 || !range.empty()))
    return Problem{"an image needs an input of floats, or of uint8 without a range"};
  for (int64_t pixel = 0; pixel < image.height * image.width; ++pixel) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      uint8_t sample =
          channel < image.channels ? image.getRow(0)[pixel * image.channels + channel] : UINT8_MAX;
      if (array.dtype == SLUICE_UINT8)
        append(array, sample);
      else
        appendReal(array, low + (high - low) * sample / UINT8_MAX);
    }
  }
  return std::nullopt;
}

Result<Array> readPicture(const std::string &source, const sluice_tensor_info &input) {
  int32_t rank = input.rank < 0 ? 4 : input.rank;
  int64_t last = input.rank > 0 ? input.shape[input.rank - 1] : SLUICE_DYNAMIC;
  bool hasChannels = rank > 2 && (last == SLUICE_DYNAMIC || last == 1 || last == 3 || last == 4);
  if (rank < 2 || rank > (hasChannels ? 4 : 3))
    return Problem{"it is " + describeType(input) +
                   ", and an image is [1,height,width,channels] with 1, 3 or 4 channels"};
  int64_t channels = hasChannels ? last : 1;
  if (channels == SLUICE_DYNAMIC)
    channels = 3;

  std::string path = getPicturePath(source);
  Result<std::string> file = readWholeFile(path);
  if (!file)
    return file.getProblem();
  Array array = {.dtype = input.dtype};
  Allocator allocator;
  Image image(allocator);
  image.channels = channels;
  Outcome problem = decode(*file, image);
  if (!problem)
    problem = fillArray(image, channels, source.substr(path.size()), array);
  if (problem)
    return Problem{"cannot read " + path + ": " + problem->message};
  array.shape = {1, image.height, image.width, channels};
  array.shape.resize(hasChannels ? 4 : 3);
  array.shape.erase(array.shape.begin(), array.shape.end() - rank);
  return array;
}

} // namespace sluice::runtime
