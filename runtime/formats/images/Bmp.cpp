// BMP files without compression. As in TensorFlow, one byte for a pixel is gray, whatever the palette says.
#include "runtime/base/Slice.h"
#include "runtime/formats/Wire.h"
#include "runtime/formats/images/Image.h"
#include <algorithm>
#include <cstring>

namespace sluice::runtime {

bool decodeBmp(std::string_view file, Image &image) {
  constexpr size_t kShortestHeader = 32;
  if (file.size() < kShortestHeader)
    return image.fail("BMP", "it is cut short");
  if (image.channels == 1)
    return image.fail("BMP", "it cannot be made gray");
  auto read = [&](size_t offset, size_t bytes) { return WireReader(slice(file, offset)).readFixed(bytes); };
  std::string_view pixels = slice(file, read(10, 4));
  int64_t signedHeight = static_cast<int32_t>(read(22, 4));
  auto stored = static_cast<int64_t>(read(28, 2) / 8);
  if (stored != 1 && stored != 3 && stored != 4)
    return image.fail("BMP", "its pixels do not have 8, 24 or 32 bits");
  image.width = static_cast<int32_t>(read(18, 4));
  image.height = std::abs(signedHeight);
  image.channels = image.channels == 0 ? stored : image.channels;
  int64_t stride = (image.width * stored + 3) / 4 * 4;
  if (stride > 0 && image.height > std::ssize(pixels) / stride)
    return image.fail("BMP", "it is cut short");
  if (!image.allocate())
    return false;

  // The rows go upwards unless the height is negative, and the colours are blue first.
  for (int64_t row = 0; row < image.height; ++row) {
    const char *pixel = pixels.data() + (signedHeight < 0 ? row : image.height - 1 - row) * stride;
    uint8_t *sample = image.getRow(row);
    for (int64_t column = 0; column < image.width; ++column, pixel += stored) {
      for (int64_t channel = 0; channel < std::min<int64_t>(image.channels, 3); ++channel)
        *sample++ = pixel[stored == 1 ? 0 : 2 - channel];
      if (image.channels == 4)
        *sample++ = stored == 4 ? pixel[3] : UINT8_MAX;
    }
  }
  return true;
}

} // namespace sluice::runtime
