#include "compiler/backend/cuda/specialize/Routines.h"

#include "dialects/prim/Sizes.h"
#include "sluice_gpu.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

/// With fewer results in each matrix of a batch, or in each pixel of a group, a tile would be mostly empty.
static constexpr int64_t kLeastResultsInMatrix = 64;
static constexpr int64_t kLeastOutputsInGroup = 4;

/// Nothing if a size is unknown.
static std::optional<int64_t> count(ArrayRef<int64_t> shape) {
  return ShapedType::isDynamicShape(shape) ? std::nullopt : std::optional(llvm::product_of(shape));
}

static ArrayRef<int64_t> getSpace(Value images) {
  return getTensorType(images).getShape().drop_front().drop_back();
}

static ArrayRef<int64_t> getTaps(ConvOp conv) { return conv.getFilter().getType().getShape().drop_back(2); }

bool fillsTiles(Operation *contraction) {
  ArrayRef<int64_t> shape = getTensorType(contraction->getResult(0)).getShape();
  if (auto conv = dyn_cast<ConvOp>(contraction))
    return conv.getGroups() == 1 || shape.back() / conv.getGroupsAttr().getInt() >= kLeastOutputsInGroup;
  return shape.size() == 2 || count(shape.take_back(2)).value_or(INT64_MAX) >= kLeastResultsInMatrix;
}

bool suitsCudnn(ConvOp conv) {
  return conv.getStrides().size() >= 2 && conv.getStrides().size() <= SLUICE_MOST_SPATIAL_AXES;
}

bool isFilterGradient(ConvOp conv) {
  std::optional<int64_t> pixels = count(getSpace(conv));
  return conv.getGroups() == 1 && pixels && *pixels < count(getTaps(conv)).value_or(INT64_MAX) &&
         !isa_and_nonnull<ConstantOp, LoadOp>(skipReshapes(conv.getFilter()).getDefiningOp());
}

bool isSymmetric(ConvOp conv, Algorithm algorithm) {
  for (auto [axis, input, taps, output] :
       llvm::enumerate(getSpace(conv.getInput()), getTaps(conv), getSpace(conv))) {
    int64_t low = conv.getLows().empty() ? 0 : getKnownInteger(conv.getLows()[axis]).value_or(-1);
    if (low < 0 || ShapedType::isDynamicShape({input, taps, output}))
      return false;
    int64_t stride = conv.getStrides()[axis];
    int64_t dilation = conv.getDilations()[axis];
    int64_t unused = input + 2 * low - ((output - 1) * stride + (taps - 1) * dilation + 1);
    if (unused < 0 || unused >= (algorithm == Algorithm::LibraryFilterGradient ? dilation : stride))
      return false;
  }
  return true;
}

Tensor transposeOnce(Tensor tensor, ArrayRef<int64_t> permutation) {
  auto inner = tensor.getValue().getDefiningOp<TransposeOp>();
  if (!inner)
    return tensor.transpose(permutation);
  return tensor.getEmitter()
      .wrap(inner.getInput())
      .transpose(applyPermutation(inner.getPermutation(), permutation));
}

Value viewAsBefore(Tensor laidOut, ArrayRef<int64_t> permutation) {
  Emitter &emitter = laidOut.getEmitter();
  Axes inverse = invertPermutationVector(permutation);
  SmallVector<int64_t> shape;
  SmallVector<Value> sizes;
  for (const Extent &extent : applyPermutation(getExtents(laidOut.getValue()), inverse)) {
    shape.push_back(extent.fixed);
    if (extent.value)
      sizes.push_back(extent.value);
  }
  return TransposeOp::create(emitter.builder, emitter.location, laidOut.getType().clone(shape),
                             laidOut.getValue(), inverse, sizes);
}

} // namespace sluice::cuda
