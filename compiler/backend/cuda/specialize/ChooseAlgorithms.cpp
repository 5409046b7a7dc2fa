#include "compiler/backend/Specializing.h"
#include "compiler/backend/cuda/Passes.h"
#include "compiler/backend/cuda/specialize/Routines.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Algorithms.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_CHOOSEALGORITHMSPASS
#include "compiler/backend/cuda/Passes.h.inc"

/// A library would need a copy of such an operand, as of the heads of attention.
static bool isOtherView(Value operand) {
  while (isMatrixView(operand.getDefiningOp()))
    operand = operand.getDefiningOp()->getOperand(0);
  return isa_and_nonnull<TransposeOp, SliceOp, BroadcastOp>(operand.getDefiningOp());
}

static Tensor multiplyPixels(Operation *op, Emitter &emitter) {
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv || conv.getGroups() != 1 || !conv.isPointwise() || conv.getTypes().areCodes() || getAlgorithm(op))
    return {};
  Tensor filter = emitter.wrap(conv.getFilter());
  Shape shape = emitter.wrap(conv).shape();
  Size pixels = product(ArrayRef(shape).drop_back());
  Tensor left = emitter.wrap(conv.getInput()).reshape({pixels, filter.size(-2)});
  return matmul(left, filter.reshape({filter.size(-2), filter.size(-1)})).reshape(shape);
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
    input = cuda::transposeOnce(input, inputOrder);
  if (!cuda::isSymmetric(conv, algorithm))
    input = takePadding(conv, input);
  conv.getInputMutable().assign(givesFilter ? cuda::viewAsBefore(input, inputOrder) : input.getValue());
  conv.getFilterMutable().assign(
      cuda::viewAsBefore(cuda::transposeOnce(emitter.wrap(conv.getFilter()), filterOrder), filterOrder));
}

namespace {
struct ChooseAlgorithmsPass : impl::ChooseAlgorithmsPassBase<ChooseAlgorithmsPass> {
  bool hasLibraryFor(RankedTensorType type) const {
    return target.getLibraries() && isa<FloatType>(type.getElementType());
  }

  std::optional<Algorithm> choose(MatMulOp op) const {
    if (!cuda::fillsTiles(op))
      return std::nullopt;
    bool needsCopies = op.getType().getRank() > 2 && (isOtherView(op.getLhs()) || isOtherView(op.getRhs()));
    bool hasTensorCores = target.getPrecision() == Precision::Tf32 || isHalf(op.getTypes().left);
    return hasLibraryFor(op.getType()) && (hasTensorCores || !needsCopies) ? Algorithm::LibraryGemm
                                                                           : Algorithm::Tiles;
  }

  std::optional<Algorithm> choose(ConvOp op) const {
    if (!cuda::fillsTiles(op))
      return std::nullopt;
    if (!hasLibraryFor(op.getType()) || !cuda::suitsCudnn(op))
      return Algorithm::Tiles;
    return cuda::isFilterGradient(op) ? Algorithm::LibraryFilterGradient : Algorithm::LibraryConv;
  }

  Tensor rewrite(Operation *op, Emitter &emitter) const {
    auto product = dyn_cast<MatMulOp>(op);
    auto conv = dyn_cast<ConvOp>(op);
    if ((!product && !conv) || getAlgorithm(op) || cast<Contraction>(op).getTypes().areCodes())
      return {};
    if (product && !isHalf(product.getTypes().left) &&
        (isNarrow(product) || emitter.wrap(product).size(-2) == 1))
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
