#include "compiler/prim/builder/Rewriting.h"
#include "compiler/prim/simplify/Passes.h"
#include "dialects/prim/Sizes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_SINKTRANSPOSESPASS
#include "compiler/prim/simplify/Passes.h.inc"

namespace {

/// Rebuilds one op on the operands of the transposes before it.
class Sinker {
public:
  Sinker(ArrayRef<int64_t> permutation, Emitter &emitter)
      : permutation(permutation), inverse(invertPermutationVector(permutation)), emitter(emitter) {}

  bool canUndo(Value tensor) const {
    if (auto transpose = tensor.getDefiningOp<TransposeOp>())
      return transpose.getPermutation() == ArrayRef(permutation);
    auto broadcast = tensor.getDefiningOp<BroadcastOp>();
    return tensor.getDefiningOp<ConstantOp>() || (broadcast && broadcast.getStretch().empty());
  }

  Tensor sink(MapOp op) {
    SmallVector<Value> inputs = getValues(undoAll(op.getInputs()));
    return emitter.create<MapOp>(op.getType().getElementType(), getInnerShape(op), op.getFunction(), inputs)
        .transpose(permutation);
  }

  Tensor sink(ConcatOp op) {
    return emitter
        .create<ConcatOp>(op.getType().getElementType(), getInnerShape(op),
                          getValues(undoAll(op.getInputs())), permutation[op.getAxis()])
        .transpose(permutation);
  }

  Tensor sink(PadOp op) {
    return undo(op.getInput())
        .pad(emitter.wrap(op.getPadding()), getInnerSizes(op.getLows()), getInnerShape(op),
             applyPermutation(op.getStrides(), inverse))
        .transpose(permutation);
  }

  Tensor sink(SliceOp op) {
    return undo(op.getInput())
        .slice(getInnerSizes(op.getStarts()), getInnerShape(op), applyPermutation(op.getStrides(), inverse))
        .transpose(permutation);
  }

  Tensor sink(ReduceOp op) {
    Axes axes = llvm::map_to_vector(op.getAxes(), [&](int64_t axis) { return permutation[axis]; });
    llvm::sort(axes);
    return undo(op.getInput())
        .reduce(op.getFunction(), axes, /*keep=*/true)
        .transpose(permutation)
        .reshape(emitter.wrap(op).shape());
  }

private:
  Shape getInnerShape(Value result) {
    return Shape(applyPermutation(ArrayRef<Size>(emitter.wrap(result).shape()), inverse));
  }

  Shape getInnerSizes(ValueRange values) {
    return llvm::map_to_vector<4>(inverse, [&](int64_t axis) { return emitter.sizes.wrap(values[axis]); });
  }

  Tensor undo(Value tensor) {
    if (auto transpose = tensor.getDefiningOp<TransposeOp>())
      return emitter.wrap(transpose.getInput());
    auto broadcast = tensor.getDefiningOp<BroadcastOp>();
    if (!broadcast)
      return emitter.wrap(tensor).transpose(inverse);
    Tensor repeated = emitter.wrap(broadcast.getInput());
    auto getTarget = [&](int64_t axis) { return permutation[broadcast.getAxes()[axis]]; };
    Axes order = getAxisRange(0, repeated.rank());
    std::ranges::sort(order, std::less(), getTarget);
    return emitter.create<BroadcastOp>(repeated.element(), getInnerShape(tensor),
                                       repeated.transpose(order).getValue(),
                                       llvm::map_to_vector(order, getTarget), Axes());
  }

  SmallVector<Tensor> undoAll(ValueRange tensors) {
    return llvm::map_to_vector(tensors, [&](Value tensor) { return undo(tensor); });
  }

  Axes permutation;
  Axes inverse;
  Emitter &emitter;
};

} // namespace

static bool canSinkThrough(Operation *op) { return isa<MapOp, ConcatOp, PadOp, SliceOp, ReduceOp>(op); }

/// The ops beyond which a transpose may vanish: in another one, in a sum over space, or in a product's
/// strides. Elsewhere it would only come between ops that fuse.
static DenseSet<Operation *> findWorthwhile(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) { ops.push_back(op); });
  DenseSet<Operation *> worthwhile;
  for (Operation *op : llvm::make_filter_range(llvm::reverse(ops), canSinkThrough)) {
    auto reduce = dyn_cast<ReduceOp>(op);
    auto isGoal = [&](Operation *user) { return isa<TransposeOp>(user) || worthwhile.contains(user); };
    bool feedsProduct = isa<MapOp>(op) && op->hasOneUse() && isa<MatMulOp>(*op->user_begin()) &&
                        llvm::any_of(op->getOperands(), [](Value input) {
                          return input.hasOneUse() && input.getDefiningOp<TransposeOp>();
                        });
    if (feedsProduct || (reduce && reduce.getAxes().size() > 1) || llvm::any_of(op->getUsers(), isGoal))
      worthwhile.insert(op);
  }
  return worthwhile;
}

static Tensor sinkThrough(Operation *op, Emitter &emitter) {
  SmallVector<Value> inputs = getTensorOperands(op);
  if (isa<PadOp>(op))
    inputs.pop_back();
  const auto *transposed =
      llvm::find_if(inputs, [](Value input) { return input.getDefiningOp<TransposeOp>(); });
  if (transposed == inputs.end())
    return {};
  Sinker sinker(transposed->getDefiningOp<TransposeOp>().getPermutation(), emitter);
  if (!llvm::all_of(inputs, [&](Value input) { return sinker.canUndo(input); }))
    return {};
  return llvm::TypeSwitch<Operation *, Tensor>(op)
      .Case<MapOp, ConcatOp, PadOp, SliceOp, ReduceOp>([&](auto typed) { return sinker.sink(typed); })
      .Default(Tensor());
}

namespace {
struct SinkTransposesPass : impl::SinkTransposesPassBase<SinkTransposesPass> {
  void runOnOperation() override {
    DenseSet<Operation *> worthwhile = findWorthwhile(getOperation());
    rewritePrimitives(getOperation(), [&](Operation *op, Emitter &emitter) {
      if (auto transpose = dyn_cast<TransposeOp>(op))
        return joinTransposes(transpose, emitter);
      return worthwhile.erase(op) ? sinkThrough(op, emitter) : Tensor();
    });
  }
};
} // namespace

} // namespace sluice
