// Random crops that keep enough of some object. For the same crops as TensorFlow, it rounds as that does.
#include "runtime/ops/Draws.h"

#include <algorithm>
#include <optional>

using namespace sluice::runtime;

namespace {
struct Region {
  int64_t getArea() const { return (bottom - top) * (right - left); }

  int64_t top = 0;
  int64_t left = 0;
  int64_t bottom = 0;
  int64_t right = 0;
};
} // namespace

static float toFloat(int64_t number) { return static_cast<float>(number); }

/// From 0 up to `count`, without a draw if that is 0.
static int64_t drawBelow(Philox &stream, int64_t count) { return count == 0 ? 0 : stream.nextWord() % count; }

/// A region of the image that is `ratio` times as wide as high, and whose area is between two shares.
static std::optional<Region> drawRegion(Philox &stream, const Region &image, float ratio,
                                        std::span<const float> shares) {
  if (image.getArea() == 0 || shares[0] > shares[1])
    return std::nullopt;
  auto getWidth = [&](int64_t height) { return std::llrint(toFloat(height) * ratio); };
  auto getArea = [&](int64_t height) { return toFloat(height * getWidth(height)); };
  float least = shares[0] * toFloat(image.right) * toFloat(image.bottom);
  float most = shares[1] * toFloat(image.right) * toFloat(image.bottom);

  auto findHeight = [&](float area) { return std::llrint(std::min(std::sqrt(area / ratio), 0x1p31F)); };
  int64_t tallest = findHeight(most);
  if (getWidth(tallest) > image.right) {
    tallest = static_cast<int64_t>((static_cast<double>(image.right) + 0.5 - 1e-7) / ratio);
    tallest -= getWidth(tallest) > image.right ? 1 : 0;
  }
  tallest = std::min(tallest, image.bottom);
  int64_t height = std::min<int64_t>(findHeight(least), tallest);
  if (height < tallest)
    height += drawBelow(stream, tallest - height + 1);
  height += getArea(height) < least ? 1 : 0;
  height -= getArea(height) > most ? 1 : 0;
  int64_t width = getWidth(height);
  if (getArea(height) < least || getArea(height) > most || std::min(height, width) <= 0 ||
      height > image.bottom || width > image.right)
    return std::nullopt;
  int64_t top = drawBelow(stream, image.bottom - height);
  int64_t left = drawBelow(stream, image.right - width);
  return Region{top, left, top + height, left + width};
}

static bool covers(const Region &crop, const Region &object, float share) {
  int64_t height = std::min(crop.bottom, object.bottom) - std::max(crop.top, object.top);
  int64_t width = std::min(crop.right, object.right) - std::max(crop.left, object.left);
  int64_t shared = std::max<int64_t>(height, 0) * std::max<int64_t>(width, 0);
  return object.getArea() > 0 && toFloat(shared) / toFloat(object.getArea()) >= share;
}

/// After the key and the counter, it takes the image's height and width, the boxes, the share of one that
/// must be kept, the least and most ratio and area, and the number of attempts. Gives the crop's top, left,
/// bottom and right, or else the image's.
SLUICE_OP(sample_crop) {
  Philox stream = getStream(call);
  Region image = {0, 0, call.input<int64_t>(2)[0], call.input<int64_t>(2)[1]};
  std::span<const float> boxes = call.input<float>(3);
  float share = call.input<float>(4).front();
  std::span<const float> limits = call.input<float>(5);
  auto keepsAnObject = [&](const Region &crop) {
    auto getEdge = [&](size_t index) {
      return static_cast<int64_t>(boxes[index] * toFloat(index % 2 == 0 ? image.bottom : image.right));
    };
    for (size_t box = 0; box < boxes.size(); box += 4)
      if (covers(crop, {getEdge(box), getEdge(box + 1), getEdge(box + 2), getEdge(box + 3)}, share))
        return true;
    return boxes.empty() && covers(crop, image, share);
  };
  Region chosen = image;
  for (int64_t attempt = 0; attempt < call.integer(6); ++attempt) {
    float ratio = drawUniform<float>(stream) * (limits[1] - limits[0]) + limits[0];
    if (std::optional<Region> crop = drawRegion(stream, image, ratio, limits.last(2));
        crop && keepsAnObject(*crop)) {
      chosen = *crop;
      break;
    }
  }
  std::ranges::copy(std::array{chosen.top, chosen.left, chosen.bottom, chosen.right},
                    call.output<int64_t>(0).begin());
  return true;
}
