#include "compiler/schedule/Storage.h"

#include "compiler/schedule/ArenaPlan.h"
#include "dialects/common/ElementTypes.h"
#include "runtime/core/Memory.h"
#include "sluice_rt.h"

#include "mlir/IR/Builders.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

bool isSizeOp(Operation *op) { return isa<DimOp, CheckOp>(op) || isa<arith::ArithDialect>(op->getDialect()); }

llvm::SetVector<Value> getUsedValues(Operation *op) {
  llvm::SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return used;
}

/// The bytes for each combination of the dynamic sizes.
static int64_t getStaticBytes(Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  int64_t bytes = getElementBytes(type.getElementType());
  for (int64_t size : type.getShape())
    if (!ShapedType::isDynamic(size) &&
        (llvm::MulOverflow(bytes, size, bytes) || bytes > SLUICE_TOO_MANY_BYTES))
      bytes = SLUICE_TOO_MANY_BYTES;
  return bytes;
}

static bool isComputed(Value tensor) {
  return isa_and_nonnull<FusionOp, prim::CallOp>(tensor.getDefiningOp());
}

static void replaceByCopy(OpOperand &use) {
  Value tensor = use.get();
  Location location = use.getOwner()->getLoc();
  OpBuilder builder(use.getOwner());
  auto copy =
      FusionOp::create(builder, location, tensor.getType(), KernelKind::Loop, getDynamicSizes(tensor));
  builder.createBlock(&copy.getRegion());
  YieldOp::create(builder, location,
                  ReshapeOp::create(builder, location, tensor.getType(), tensor, getDynamicSizes(tensor)));
  use.set(copy);
}

namespace {
class StoragePlanner {
public:
  explicit StoragePlanner(Block &entry) : entry(entry) {}

  StoragePlan run() {
    for (Operation &op :
         llvm::make_range(entry.begin(), llvm::find_if(entry, [](Operation &op) { return !isSizeOp(&op); })))
      knownAtStart.insert_range(op.getResults());
    claimStoredValues();
    claimOutputs();
    plan.start = &*llvm::find_if(entry, [](Operation &op) { return !isSizeOp(&op); });
    findLastUses();
    for (Operation &op : entry) {
      afterStore |= isa<StoreOp>(op);
      for (Value result : op.getResults())
        if (isComputed(result) && !plan.tensors.contains(result))
          allocate(result);
      for (Value tensor : plan.dying.lookup(&op))
        release(tensor);
    }
    plan.staticBytes = arena.getSize();
    return std::move(plan);
  }

private:
  void claimStoredValues() {
    for (LoadOp load : entry.getOps<LoadOp>())
      plan.tensors[load].kind = Storage::Counted;
    for (StoreOp store : entry.getOps<StoreOp>()) {
      Value source = skipReshapes(store.getValue());
      if (!isComputed(source) && !source.getDefiningOp<LoadOp>())
        replaceByCopy(store.getValueMutable());
      plan.tensors[skipReshapes(store.getValue())].kind = Storage::Counted;
      hasStores = true;
    }
  }

  bool isSizedAtStart(Value tensor) const {
    return hasExtents(tensor) &&
           llvm::all_of(getDynamicSizes(tensor), [&](Value size) { return knownAtStart.contains(size); });
  }

  /// The kernel of `source` may write the output only if the output's shape is known, and has been checked
  /// against that of `source`, by then.
  bool canWriteDirectly(Value source, Value output) const {
    if (!isComputed(source) || plan.tensors.contains(source))
      return false;
    bool bothStatic = getTensorType(source).hasStaticShape() && getTensorType(output).hasStaticShape();
    return source == output || bothStatic || (!hasStores && isSizedAtStart(source) && isSizedAtStart(output));
  }

  void claimOutputs() {
    for (OpOperand &result : entry.getTerminator()->getOpOperands()) {
      if (!canWriteDirectly(skipReshapes(result.get()), result.get()))
        replaceByCopy(result);
      plan.tensors[skipReshapes(result.get())] = {Storage::Output, result.getOperandNumber(), result.get()};
    }
  }

  void findLastUses() {
    DenseSet<Value> seen;
    for (Operation &op : llvm::reverse(entry)) {
      llvm::SetVector<Value> touched = getUsedValues(&op);
      touched.insert_range(op.getResults());
      for (Value value : touched)
        if (isTensor(value) && seen.insert(skipReshapes(value)).second)
          plan.dying[&op].push_back(skipReshapes(value));
    }
  }

  void allocate(Value tensor) {
    Storage &storage = plan.tensors[tensor];
    if (getTensorType(tensor).hasStaticShape()) {
      ArenaPlan::Placement placement =
          arena.allocate(inArena.size(), runtime::alignUp(getStaticBytes(tensor)));
      inArena.push_back(tensor);
      storage = {Storage::Static, placement.offset};
      for (size_t previous : placement.previous)
        storage.previous.push_back(inArena[previous]);
    } else if (isSizedAtStart(tensor) && !afterStore) {
      // After a store, the checks on a size may not have run when the arena is made.
      storage = {Storage::Slot, takeSlot(getStaticBytes(tensor))};
      SmallVector<Value> &slot = plan.slots[storage.place];
      if (!slot.empty())
        storage.previous = {slot.back()};
      slot.push_back(tensor);
    } else {
      storage.kind = Storage::Counted;
    }
  }

  /// Most dynamic sizes of a model grow together, so the static factors tell which tensors are alike.
  int64_t takeSlot(int64_t staticBytes) {
    if (freeSlots.empty()) {
      plan.slots.emplace_back();
      slotBytes.push_back(staticBytes);
      return std::ssize(plan.slots) - 1;
    }
    auto best = freeSlots.lower_bound({staticBytes, 0});
    int64_t slot = freeSlots.extract(best == freeSlots.end() ? std::prev(best) : best).value().second;
    slotBytes[slot] = std::max(slotBytes[slot], staticBytes);
    return slot;
  }

  void release(Value tensor) {
    const Storage &storage = plan.tensors[tensor];
    if (storage.kind == Storage::Static)
      arena.release(storage.place, runtime::alignUp(getStaticBytes(tensor)));
    else if (storage.kind == Storage::Slot)
      freeSlots.emplace(slotBytes[storage.place], storage.place);
  }

  Block &entry;
  StoragePlan plan;
  DenseSet<Value> knownAtStart;
  bool hasStores = false;
  bool afterStore = false;
  ArenaPlan arena;
  SmallVector<Value> inArena;
  SmallVector<int64_t> slotBytes;
  std::set<std::pair<int64_t, int64_t>> freeSlots;
};
} // namespace

StoragePlan planStorage(Block &entry) { return StoragePlanner(entry).run(); }

} // namespace sluice
