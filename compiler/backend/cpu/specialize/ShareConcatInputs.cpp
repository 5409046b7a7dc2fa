#include "compiler/backend/Specializing.h"
#include "compiler/backend/cpu/Passes.h"
#include "compiler/prim/builder/Cleanup.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_SHARECONCATINPUTSPASS
#include "compiler/backend/cpu/Passes.h.inc"

/// Shorter rows would be read slowly once they lie far apart, and a smaller tensor is copied in no time.
static constexpr int64_t kLeastSharedRowBytes = 128;
static constexpr int64_t kLeastSharedElements = 1 << 14;

static ArrayRef<int64_t> getRowShape(Value tensor, size_t axis) {
  return getTensorType(tensor).getShape().drop_front(axis);
}

/// The kernel's result that `input` is, if other kernels read it too and could as well read a slice.
static Value findShared(Value input, ConcatOp concat) {
  Value source = input;
  if (auto sizing = input.getDefiningOp<ReshapeOp>();
      sizing && sizing->hasOneUse() && sizing.getInput().getType() == input.getType())
    source = sizing.getInput();
  Operation *producer = source.getDefiningOp();
  RankedTensorType type = getTensorType(source);
  int64_t rowBytes = llvm::product_of(getRowShape(source, concat.getAxis())) *
                     getElementBytes(getTensorType(source).getElementType());
  if (!isa_and_nonnull<MapOp, Contraction, PoolOp, ConcatOp>(producer) || source.hasOneUse() ||
      producer->getBlock() != concat->getBlock() || rowBytes < kLeastSharedRowBytes ||
      (type.hasStaticShape() && type.getNumElements() < kLeastSharedElements) ||
      type.getDimSize(concat.getAxis()) == concat.getType().getDimSize(concat.getAxis()))
    return {};
  Operation *ownUse = source == input ? concat : input.getDefiningOp();
  bool takeSlices = llvm::all_of(source.getUsers(), [&](Operation *user) {
    return user == ownUse || (isa<MapOp, Contraction, PoolOp, ReduceOp, SliceOp>(user) &&
                              user->getBlock() == concat->getBlock() && user->isBeforeInBlock(concat));
  });
  return takeSlices && llvm::count(source.getUsers(), ownUse) == 1 ? source : Value();
}

/// Makes `shared` a slice of a tensor that has room for the other inputs. Returns that tensor's own concat.
static ConcatOp widen(Value shared, int64_t axis, int64_t before, int64_t total) {
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(shared.getUses()));
  Emitter emitter(shared.getDefiningOp()->getNextNode());
  Tensor part = emitter.wrap(shared);
  SmallVector<Value> inputs;
  SmallVector<int64_t> spare;
  auto addRoom = [&](Size length) {
    if (length == 0)
      return;
    Shape shape = part.shape();
    shape[axis] = length;
    spare.push_back(std::ssize(inputs));
    inputs.push_back(part.scalar(0.0).broadcastTo(shape).getValue());
  };
  addRoom(before);
  auto inner = shared.getDefiningOp<ConcatOp>();
  bool joins = inner && std::cmp_equal(inner.getAxis(), axis);
  llvm::append_range(inputs, joins ? ValueRange(inner.getInputs()) : ValueRange(shared));
  addRoom(total - before - part.size(axis));
  Shape shape = part.shape();
  shape[axis] = total;
  auto wide =
      emitter.create<ConcatOp>(part.element(), shape, inputs, axis).getValue().getDefiningOp<ConcatOp>();
  wide.setSpare(spare);
  Value slice = emitter.wrap(wide).slice(axis, before, part.size(axis)).getValue();
  for (OpOperand *use : uses)
    use->set(slice);
  // It is dead, and its inputs must not seem to be shared with it.
  if (joins)
    inner.getInputsMutable().clear();
  return wide;
}

/// Returns the concat that it has added, if any.
static ConcatOp shareInput(ConcatOp concat) {
  auto axis = static_cast<int64_t>(concat.getAxis());
  auto hasStaticRows = [&](Value tensor) { return ShapedType::isStaticShape(getRowShape(tensor, axis)); };
  if (!isa<FloatType>(getTensorType(concat).getElementType()) || !hasStaticRows(concat) ||
      !llvm::all_of(concat.getInputs(), hasStaticRows))
    return nullptr;
  int64_t before = 0;
  for (Value input : concat.getInputs()) {
    if (Value shared = findShared(input, concat))
      return widen(shared, axis, before, concat.getType().getDimSize(axis));
    before += getTensorType(input).getDimSize(axis);
  }
  return nullptr;
}

namespace {
struct ShareConcatInputsPass : impl::ShareConcatInputsPassBase<ShareConcatInputsPass> {
  void runOnOperation() override {
    if (getTarget(getOperation()).hasGpu())
      return;
    SmallVector<ConcatOp> concats;
    getOperation().walk([&](ConcatOp concat) { concats.push_back(concat); });
    // From the last, so that a tensor that grows in steps gets all its room at once.
    for (ConcatOp concat : llvm::reverse(concats))
      while (concat && !concat->use_empty())
        concat = shareInput(concat);
    eraseDeadOps(getOperation().front());
  }
};
} // namespace

} // namespace sluice
