// Fourier transforms over the last one, two or three axes.
#include "compiler/lower/OpRecord.h"
#include "compiler/prim/builder/Complex.h"

using namespace mlir;

namespace sluice::lower {

/// Calls the runtime on the last axis, which gets `length` elements of the type `element`.
static Tensor callOnRows(StringRef callee, Tensor rows, Type element, Size length) {
  Shape shape = rows.shape();
  shape.back() = length;
  return rows.getEmitter().call(callee, rows, {{element, shape}}).front();
}

static Tensor callAlong(StringRef callee, Tensor x, int64_t axis) {
  int64_t last = x.rank() - 1;
  return callOnRows(callee, x.moveAxis(axis, last), x.element(), x.size(axis)).moveAxis(last, axis);
}

static Tensor transform(Tensor x, int64_t axis) { return callAlong("fourier_transform", x, axis); }
static Tensor transformBack(Tensor x, int64_t axis) {
  return callAlong("inverse_fourier_transform", x, axis);
}

/// That of the real and imaginary parts with which the node's transforms are stored.
static Type getPartType(Node &node) {
  auto isDouble = [](Type type) {
    return type.isF64() || type == ComplexType::get(Float64Type::get(type.getContext()));
  };
  Builder &builder = node.emit.builder;
  return isDouble(node.input(0).element()) || isDouble(node.outputType()) ? builder.getF64Type()
                                                                          : builder.getF32Type();
}

static Type getComplexType(Node &node) { return ComplexType::get(getPartType(node)); }

template <int64_t axes, Tensor (*apply)(Tensor, int64_t)>
static Results lowerComplexTransform(Node &node) {
  if (!node.hasRankAtLeast(0, axes))
    return {};
  Tensor x = node.input(0).to(getComplexType(node));
  for (int64_t axis = x.rank() - axes; axis < x.rank(); ++axis)
    x = apply(x, axis);
  return x.to(node.outputType());
}

/// The other half of a real signal's spectrum mirrors this one.
static Size getHalfLength(Size length) { return select(length > 0, floorDiv(length, 2) + 1, 0); }

/// Input 0 with its last axes cut to `lengths`. An empty axis gives zeros, as in TensorFlow.
static Tensor crop(Node &node, ArrayRef<Size> lengths) {
  Tensor x = node.input(0);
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
  Tensor x = callOnRows("fourier_transform", crop(node, *lengths).to(getPartType(node)), getComplexType(node),
                        getHalfLength(lengths->back()));
  for (int64_t axis = x.rank() - axes; axis < x.rank() - 1; ++axis)
    x = transform(x, axis);
  return x.to(node.outputType());
}

template <int64_t axes>
static Results lowerRealInverse(Node &node) {
  std::optional<Shape> lengths = getLengths(node, axes);
  if (!lengths)
    return {};
  Size length = lengths->back();
  lengths->back() = getHalfLength(length);
  Tensor x = crop(node, *lengths).to(getComplexType(node));
  for (int64_t axis = x.rank() - axes; axis < x.rank() - 1; ++axis)
    x = transformBack(x, axis);
  return callOnRows("inverse_fourier_transform", x, getPartType(node), length).to(node.outputType());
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
