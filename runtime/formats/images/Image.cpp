#include "runtime/formats/images/Image.h"

#include "runtime/base/Error.h"
#include "runtime/base/Tensors.h"

#include <algorithm>

namespace sluice::runtime {

bool Image::allocate() {
  constexpr int64_t kMostSamples = int64_t{1} << 29;
  int64_t shape[] = {frames, height, width, channels};
  int64_t samples = std::ranges::min(shape) > 0 ? countElements(shape, std::size(shape)) : 0;
  if (samples == 0 || samples >= kMostSamples)
    return check(runtime::fail(SLUICE_INVALID_ARGUMENT, "an image of the shape %s is empty or too large",
                               Message().appendShape(shape, std::size(shape)).text()));
  if (!bytes.reserve(samples * sampleBytes))
    return check(SLUICE_RESOURCE_EXHAUSTED);
  std::memset(bytes.data(), 0, samples * sampleBytes);
  return true;
}

bool Image::fail(const char *format, const char *problem) {
  return check(runtime::fail(SLUICE_INVALID_ARGUMENT, "cannot read the %s file: %s", format, problem));
}

std::string_view recognizeImage(std::string_view file) {
  constexpr std::pair<std::string_view, std::string_view> kMarks[] = {
      {"\xff\xd8\xff", "JPEG"}, {"\x89PNG\r\n\x1a\n", "PNG"}, {"GIF8", "GIF"}, {"BM", "BMP"}};
  for (auto [mark, format] : kMarks)
    if (file.starts_with(mark))
      return format;
  return {};
}

} // namespace sluice::runtime
