// Resizing images.
#include "compiler/lower/formulas/Resize.h"
#include "compiler/lower/OpRecord.h"

using namespace mlir;

namespace sluice::lower {

static ResizeOptions readResizeOptions(Node &node, ResizeMethod method) {
  if (method == ResizeMethod::Kernel)
    return {.method = method,
            .kernel = node.text("kernel_type"),
            .antialiases = node.flag("antialias"),
            .scales = node.input(2),
            .translations = node.input(3)};
  return {method, node.flag("align_corners"), node.flag("half_pixel_centers")};
}

template <ResizeMethod method>
static Results lowerResize(Node &node) {
  std::optional<Shape> sizes = node.sizes(1, 2);
  if (!sizes || !node.hasRank(0, 4))
    return {};
  return resize(node.input(0), *sizes, readResizeOptions(node, method));
}

/// Input 1 is the original image, or for the nearest neighbour its height and width.
template <ResizeMethod method>
static Results lowerResizeGradient(Node &node) {
  std::optional<Shape> sizes;
  if (method == ResizeMethod::Nearest)
    sizes = node.sizes(1, 2);
  else if (node.hasRank(1, 4))
    sizes = {node.input(1).size(1), node.input(1).size(2)};
  if (!sizes || !node.hasRank(0, 4))
    return {};
  Tensor dx = getResizeGradient(node.input(0), *sizes, readResizeOptions(node, method));
  return dx ? dx.to(node.outputType()) : Results();
}

ArrayRef<OpRecord> getResizeOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"ResizeArea", lowerResize<ResizeMethod::Area>},
      {"ResizeBicubic", lowerResize<ResizeMethod::Cubic>},
      {"ResizeBicubicGrad", lowerResizeGradient<ResizeMethod::Cubic>, Widened},
      {"ResizeBilinear", lowerResize<ResizeMethod::Linear>, ofRank(4)},
      {"ResizeBilinearGrad", lowerResizeGradient<ResizeMethod::Linear>, Widened},
      {"ResizeNearestNeighbor", lowerResize<ResizeMethod::Nearest>, ofRank(4)},
      {"ResizeNearestNeighborGrad", lowerResizeGradient<ResizeMethod::Nearest>, Widened},
      {"ScaleAndTranslate", lowerResize<ResizeMethod::Kernel>},
      {"ScaleAndTranslateGrad", lowerResizeGradient<ResizeMethod::Kernel>},
  };
  return kOps;
}

} // namespace sluice::lower
