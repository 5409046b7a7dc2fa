#include "compiler/backend/Specializing.h"
#include "compiler/backend/cuda/Passes.h"
#include "dialects/prim/Algorithms.h"
#include "dialects/prim/Sizes.h"
#include "sluice_gpu.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_CHOOSEALGORITHMSPASS
#include "compiler/backend/cuda/Passes.h.inc"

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

/// A library would need a copy of such an operand, as of the heads of attention.
static bool isOtherView(Value operand) {
  while (isMatrixView(operand.getDefiningOp()))
    operand = operand.getDefiningOp()->getOperand(0);
  return isa_and_nonnull<TransposeOp, SliceOp, BroadcastOp>(operand.getDefiningOp());
}

/// The gradient of a filter has been lowered to a convolution whose window is an activation.
static bool isFilterGradient(ConvOp conv) {
  std::optional<int64_t> pixels = count(getSpace(conv));
  return conv.getGroups() == 1 && pixels && *pixels < count(getTaps(conv)).value_or(INT64_MAX) &&
         !isa_and_nonnull<ConstantOp, LoadOp>(skipReshapes(conv.getFilter()).getDefiningOp());
}

/// Whether the sizes are known to be those that cuDNN derives from the same padding on both sides.
static bool isSymmetric(ConvOp conv, Algorithm algorithm) {
  for (auto [axis, input, taps, output] :
       llvm::enumerate(getSpace(conv.getInput()), getTaps(conv), getSpace(conv))) {
    int64_t low = conv.getLows().empty() ? 0 : getKnownInteger(conv.getLows()[axis]).value_or(-1);
    if (low < 0 || ShapedType::isDynamicShape({input, taps, output}))
      return false;
    int64_t stride = conv.getStrides()[axis];
    int64_t dilation = conv.getDilations()[axis];
    int64_t unused = input + 2 * low - ((output - 1) * stride + (taps - 1) * dilation + 1);
    if (unused < 0 || unused >= (algorithm == Algorithm::LibraryConv ? stride : dilation))
      return false;
  }
  return true;
}

static Tensor multiplyPixels(Operation *op, Emitter &emitter) {
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv || conv.getGroups() != 1 || !conv.isPointwise() || conv.getTypes().areCodes())
    return {};
  Tensor filter = emitter.wrap(conv.getFilter());
  Shape shape = emitter.wrap(conv).shape();
  Size pixels = product(ArrayRef(shape).drop_back());
  Tensor left = emitter.wrap(conv.getInput()).reshape({pixels, filter.size(-2)});
  return matmul(left, filter.reshape({filter.size(-2), filter.size(-1)})).reshape(shape);
}

static Tensor transposeOnce(Tensor tensor, ArrayRef<int64_t> permutation) {
  auto inner = tensor.getValue().getDefiningOp<TransposeOp>();
  if (!inner)
    return tensor.transpose(permutation);
  return tensor.getEmitter()
      .wrap(inner.getInput())
      .transpose(applyPermutation(inner.getPermutation(), permutation));
}

/// Undoes `permutation` with an op that stays, even if it is of a constant or moves nothing.
static Value viewAsBefore(Tensor laidOut, ArrayRef<int64_t> permutation) {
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

static void layOutOperands(ConvOp conv, Algorithm algorithm, Emitter &emitter) {
  int64_t rank = conv.getType().getRank();
  bool givesFilter = algorithm == Algorithm::LibraryFilterGradient;
  Axes inputOrder = getAxisRange(0, rank);
  Axes filterOrder = getAxisRange(0, rank);
  if (givesFilter)
    std::swap(inputOrder.front(), inputOrder.back());
  auto *first = filterOrder.end() - (givesFilter ? 2 : 1);
  std::rotate(filterOrder.begin(), first, first + 1);

  Tensor input = emitter.wrap(conv.getInput());
  if (givesFilter)
    input = transposeOnce(input, inputOrder);
  if (!isSymmetric(conv, algorithm))
    input = takePadding(conv, input);
  conv.getInputMutable().assign(givesFilter ? viewAsBefore(input, inputOrder) : input.getValue());
  conv.getFilterMutable().assign(
      viewAsBefore(transposeOnce(emitter.wrap(conv.getFilter()), filterOrder), filterOrder));
}

namespace {
struct ChooseAlgorithmsPass : impl::ChooseAlgorithmsPassBase<ChooseAlgorithmsPass> {
  bool hasLibraryFor(RankedTensorType type) const {
    return target.getLibraries() && (type.getElementType().isF32() || type.getElementType().isF64());
  }

  std::optional<Algorithm> choose(MatMulOp op) const {
    ArrayRef<int64_t> shape = op.getType().getShape();
    bool isBatched = shape.size() > 2;
    if (isBatched && count(shape.take_back(2)).value_or(INT64_MAX) < kLeastResultsInMatrix)
      return std::nullopt;
    bool needsCopies = isBatched && (isOtherView(op.getLhs()) || isOtherView(op.getRhs()));
    return hasLibraryFor(op.getType()) && (target.getPrecision() == Precision::Tf32 || !needsCopies)
               ? Algorithm::LibraryGemm
               : Algorithm::Tiles;
  }

  std::optional<Algorithm> choose(ConvOp op) const {
    int64_t groups = op.getGroupsAttr().getInt();
    if (groups > 1 && op.getType().getShape().back() / groups < kLeastOutputsInGroup)
      return std::nullopt;
    size_t spatialAxes = op.getStrides().size();
    if (!hasLibraryFor(op.getType()) || spatialAxes < 2 || spatialAxes > SLUICE_MOST_SPATIAL_AXES)
      return Algorithm::Tiles;
    return isFilterGradient(op) ? Algorithm::LibraryFilterGradient : Algorithm::LibraryConv;
  }

  Tensor rewrite(Operation *op, Emitter &emitter) const {
    auto product = dyn_cast<MatMulOp>(op);
    auto conv = dyn_cast<ConvOp>(op);
    if ((!product && !conv) || getAlgorithm(op) || cast<Contraction>(op).getTypes().areCodes())
      return {};
    if (product && (isNarrow(product) || emitter.wrap(product).size(-2) == 1))
      return multiplyBySumming(product, emitter);
    std::optional<Algorithm> algorithm = product ? choose(product) : choose(conv);
    if (algorithm)
      product ? product.setAlgorithm(algorithm) : conv.setAlgorithm(algorithm);
    if (algorithm == Algorithm::LibraryConv || algorithm == Algorithm::LibraryFilterGradient)
      layOutOperands(conv, *algorithm, emitter);
    return {};
  }

  void runOnOperation() override {
    target = getTarget(getOperation());
    rewriteOnGpu(getOperation(), multiplyPixels);
    rewriteOnGpu(getOperation(), [&](Operation *op, Emitter &emitter) { return rewrite(op, emitter); });
  }

  TargetAttr target;
};
} // namespace

} // namespace sluice
