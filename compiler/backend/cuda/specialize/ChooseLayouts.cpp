#include "compiler/backend/Specializing.h"
#include "compiler/backend/cuda/Passes.h"
#include "compiler/backend/cuda/specialize/Routines.h"
#include "dialects/common/Processes.h"
#include "dialects/prim/Sizes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_CHOOSELAYOUTSPASS
#include "compiler/backend/cuda/Passes.h.inc"

/// Stands for any size that is unknown.
static constexpr int64_t kTypicalExtent = 32;

static double estimateElements(Value tensor) {
  double count = 1;
  for (int64_t size : getTensorType(tensor).getShape())
    count *= static_cast<double>(ShapedType::isDynamic(size) ? kTypicalExtent : size);
  return count;
}

/// The operands that are in planes if the op's result is.
static OperandRange getImages(Operation *op) {
  if (auto map = dyn_cast<MapOp>(op))
    return map.getInputs();
  if (auto concat = dyn_cast<ConcatOp>(op); concat && concat.getSpare().empty())
    return concat.getInputs();
  return op->getOperands().take_front(isa<ConvOp, PadOp, PoolOp>(op) ? 1 : 0);
}

static bool prefersPlanes(ConvOp conv) {
  return conv.getTypes().left.isF32() && conv.getTypes().right.isF32() && cuda::suitsCudnn(conv) &&
         cuda::fillsTiles(conv) && !cuda::isFilterGradient(conv);
}

/// A region is convolutions, and the ops between and after them that work in any layout. It changes as a
/// whole, if cuDNN would transpose more elements than then have to be transposed at its border.
static DenseSet<Operation *> findPlanarOps(func::FuncOp function) {
  llvm::EquivalenceClasses<Operation *> regions;
  SmallVector<Operation *> members;
  auto isMember = [&](Value image) {
    return image.getDefiningOp() && regions.contains(image.getDefiningOp());
  };
  function.walk([&](Operation *op) {
    auto conv = dyn_cast<ConvOp>(op);
    if (isKeptOnHost(op) || !(conv ? prefersPlanes(conv) : llvm::any_of(getImages(op), isMember)))
      return;
    regions.insert(members.emplace_back(op));
    for (Value image : llvm::make_filter_range(getImages(op), isMember))
      regions.unionSets(op, image.getDefiningOp());
  });

  DenseMap<Operation *, double> savings;
  for (Operation *op : members) {
    double &saved = savings[regions.getLeaderValue(op)];
    Value result = op->getResult(0);
    // A pointwise one would be a product, which needs no transposes.
    if (auto conv = dyn_cast<ConvOp>(op); conv && !conv.isPointwise())
      saved += estimateElements(conv.getInput()) + estimateElements(result);
    for (Value image : getImages(op))
      saved -= isMember(image) || image.getDefiningOp<BroadcastOp>() ? 0 : estimateElements(image);
    auto staysInside = [&](OpOperand &use) {
      return regions.contains(use.getOwner()) && use.getOperandNumber() < getImages(use.getOwner()).size();
    };
    saved -= llvm::all_of(result.getUses(), staysInside) ? 0 : estimateElements(result);
  }
  DenseSet<Operation *> planar;
  planar.insert_range(llvm::make_filter_range(
      members, [&](Operation *op) { return savings[regions.getLeaderValue(op)] > 0; }));
  return planar;
}

namespace {
/// Repeats one op on planes: [batch, channels, space...].
class PlaneRewriter {
public:
  PlaneRewriter(Emitter &emitter, int64_t rank) : emitter(emitter), order(getAxisRange(0, rank)) {
    std::rotate(order.begin() + 1, order.end() - 1, order.end());
  }

  Tensor rewrite(Operation *op) { return emitter.wrap(cuda::viewAsBefore(compute(op), order)); }

private:
  template <typename Range>
  auto reorder(const Range &range) const {
    return applyPermutation(llvm::to_vector(range), order);
  }
  Shape getPlanarShape(Value images) const { return Shape(reorder(emitter.wrap(images).shape())); }
  Tensor toPlanes(Value images);
  Tensor convolve(ConvOp conv);
  Tensor compute(Operation *op);

  Emitter &emitter;
  Axes order;
};
} // namespace

Tensor PlaneRewriter::toPlanes(Value images) {
  auto broadcast = images.getDefiningOp<BroadcastOp>();
  if (!broadcast || broadcast.getAxes().size() > 1)
    return cuda::transposeOnce(emitter.wrap(images), order);
  Axes axes = llvm::map_to_vector(broadcast.getAxes(),
                                  [&](int64_t axis) { return invertPermutationVector(order)[axis]; });
  return emitter.create<BroadcastOp>(broadcast.getType().getElementType(), getPlanarShape(images),
                                     broadcast.getInput(), axes, broadcast.getStretch());
}

Tensor PlaneRewriter::convolve(ConvOp conv) {
  Value input = conv.getInput();
  if (!cuda::isSymmetric(conv, Algorithm::LibraryPlanarConv))
    input = takePadding(conv, emitter.wrap(input)).getValue();
  Tensor planes = input.getDefiningOp<PadOp>() ? compute(input.getDefiningOp()) : toPlanes(input);
  int64_t rank = std::ssize(order);
  Axes filterOrder = {rank - 1, rank - 2};
  filterOrder.append(getAxisRange(0, rank - 2));
  conv.getInputMutable().assign(cuda::viewAsBefore(planes, order));
  conv.getFilterMutable().assign(
      cuda::viewAsBefore(cuda::transposeOnce(emitter.wrap(conv.getFilter()), filterOrder), filterOrder));
  conv.setAlgorithm(Algorithm::LibraryPlanarConv);
  return emitter.wrap(emitter.builder.clone(*conv)->getResult(0)).transpose(order);
}

Tensor PlaneRewriter::compute(Operation *op) {
  if (auto conv = dyn_cast<ConvOp>(op))
    return convolve(conv);
  Type element = getTensorType(op->getResult(0)).getElementType();
  Shape shape = getPlanarShape(op->getResult(0));
  auto images = llvm::map_to_vector(getImages(op), [&](Value image) { return toPlanes(image).getValue(); });
  if (auto pool = dyn_cast<PoolOp>(op))
    return emitter.create<PoolOp>(element, shape, pool.getFunction(), images.front(),
                                  reorder(pool.getWindow()), reorder(pool.getLows()),
                                  reorder(pool.getStrides()), reorder(pool.getDilations()));
  if (auto pad = dyn_cast<PadOp>(op))
    return emitter.create<PadOp>(element, shape, images.front(), pad.getPadding(), reorder(pad.getLows()),
                                 reorder(pad.getStrides()));
  if (auto joined = dyn_cast<ConcatOp>(op))
    return emitter.create<ConcatOp>(element, shape, images, invertPermutationVector(order)[joined.getAxis()]);
  return emitter.create<MapOp>(element, shape, cast<MapOp>(op).getFunction(), images);
}

namespace {
struct ChooseLayoutsPass : impl::ChooseLayoutsPassBase<ChooseLayoutsPass> {
  void runOnOperation() override {
    TargetAttr target = getTarget(getOperation());
    if (!target.getLibraries() || target.getPrecision() != Precision::Float32)
      return;
    DenseSet<Operation *> planar = findPlanarOps(getOperation());
    rewriteOnGpu(getOperation(), [&](Operation *op, Emitter &emitter) {
      return planar.erase(op) ? PlaneRewriter(emitter, getTensorType(op->getResult(0)).getRank()).rewrite(op)
                              : Tensor();
    });
  }
};
} // namespace

} // namespace sluice
