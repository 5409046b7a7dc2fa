// Fourier transforms over the last one, two or three axes.
#include "compiler/lower/OpRecord.h"
#include "compiler/prim/builder/Complex.h"

using namespace mlir;

namespace sluice::lower {

static Tensor widen(Tensor x) { return x.to(ComplexType::get(x.getEmitter().builder.getF64Type())); }

static Tensor transform(Tensor x, int64_t axis) {
  Tensor rows = x.moveAxis(axis, x.rank() - 1);
  return x.getEmitter()
      .call("fourier_transform", rows, {{x.element(), rows.shape()}})
      .front()
      .moveAxis(x.rank() - 1, axis);
}

static Tensor transformBack(Tensor x, int64_t axis) {
  Tensor length = realPart(x).scalar(x.size(axis));
  return applyToParts(conjugate(transform(conjugate(x), axis)), [&](Tensor part) { return part / length; });
}

template <int64_t axes, Tensor (*apply)(Tensor, int64_t)>
static Results lowerComplexTransform(Node &node) {
  if (!node.hasRankAtLeast(0, axes))
    return {};
  Tensor x = widen(node.input(0));
  for (int64_t axis = x.rank() - axes; axis < x.rank(); ++axis)
    x = apply(x, axis);
  return x.to(node.outputType());
}

/// The other half of a real signal's spectrum mirrors this one.
static Size getHalfLength(Size length) { return select(length > 0, floorDiv(length, 2) + 1, 0); }

/// Input 0 with its last axes cut to `lengths`. An empty axis gives zeros, as in TensorFlow.
static Tensor crop(Node &node, ArrayRef<Size> lengths) {
  Tensor x = widen(node.input(0));
  Shape shape = x.shape();
  for (auto [size, length] : llvm::zip_equal(MutableArrayRef(shape).take_back(lengths.size()), lengths)) {
    node.emit.require(size >= length || isEqual(size, 0), "an axis has {} elements, but fft_length needs {}",
                      {size, length});
    size = length;
  }
  return x.pad(x.scalar(0.0), Shape(x.rank(), 0), shape);
}

static std::optional<Shape> getLengths(Node &node, int64_t axes) {
  std::optional<Shape> lengths =
      node.hasRankAtLeast(0, axes) && node.hasRank(1, 1) ? node.sizes(1, axes) : std::nullopt;
  if (lengths)
    for (Size &length : *lengths)
      length = node.emit.requireNonNegative(length, "fft_length");
  return lengths;
}

template <int64_t axes>
static Results lowerRealTransform(Node &node) {
  std::optional<Shape> lengths = getLengths(node, axes);
  if (!lengths)
    return {};
  Tensor x = crop(node, *lengths);
  int64_t last = x.rank() - 1;
  x = transform(x, last).slice(last, 0, getHalfLength(lengths->back()));
  for (int64_t axis = x.rank() - axes; axis < last; ++axis)
    x = transform(x, axis);
  return x.to(node.outputType());
}

template <int64_t axes>
static Results lowerRealInverse(Node &node) {
  std::optional<Shape> lengths = getLengths(node, axes);
  if (!lengths)
    return {};
  Size length = lengths->back();
  Size half = lengths->back() = getHalfLength(length);
  Tensor x = crop(node, *lengths);
  int64_t last = x.rank() - 1;
  for (int64_t axis = x.rank() - axes; axis < last; ++axis)
    x = transformBack(x, axis);
  Tensor mirrored = conjugate(x.slice(last, length - half, length - half, -1));
  return transformBack(concat({x, mirrored}, last).withSize(last, length, "the lengths"), last)
      .to(node.outputType());
}

ArrayRef<OpRecord> getFourierOps() {
  static constexpr StringLiteral kNote = "Computed by the runtime library, in float64";
  static constexpr OpRecord kOps[] = {
      {"FFT", lowerComplexTransform<1, transform>, {}, kNote},
      {"FFT2D", lowerComplexTransform<2, transform>, {}, kNote},
      {"FFT3D", lowerComplexTransform<3, transform>, {}, kNote},
      {"IFFT", lowerComplexTransform<1, transformBack>, {}, kNote},
      {"IFFT2D", lowerComplexTransform<2, transformBack>, {}, kNote},
      {"IFFT3D", lowerComplexTransform<3, transformBack>, {}, kNote},
      {"IRFFT", lowerRealInverse<1>, {}, kNote},
      {"IRFFT2D", lowerRealInverse<2>, {}, kNote},
      {"IRFFT3D", lowerRealInverse<3>, {}, kNote},
      {"RFFT", lowerRealTransform<1>, {}, kNote},
      {"RFFT2D", lowerRealTransform<2>, {}, kNote},
      {"RFFT3D", lowerRealTransform<3>, {}, kNote},
  };
  return kOps;
}

} // namespace sluice::lower
