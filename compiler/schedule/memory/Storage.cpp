#include "compiler/schedule/memory/Storage.h"

#include "compiler/schedule/memory/ArenaPlan.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Interface.h"
#include "runtime/base/Memory.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

/// Whether the op that gives the tensor writes wherever it is told to.
static bool isComputed(Value tensor) {
  auto call = tensor.getDefiningOp<prim::CallOp>();
  return isa_and_nonnull<FusionOp, TransferOp>(tensor.getDefiningOp()) || (call && !call.getAllocates());
}

static void replaceByCopy(OpOperand &use) {
  Value tensor = use.get();
  Location location = use.getOwner()->getLoc();
  OpBuilder builder(use.getOwner());
  SmallVector<Value> sizes = findDynamicSizes(builder, location, tensor);
  auto copy = FusionOp::create(builder, location, tensor.getType(), KernelKind::Loop, sizes, /*run=*/nullptr);
  builder.createBlock(&copy.getRegion());
  prim::YieldOp::create(builder, location,
                        ReshapeOp::create(builder, location, tensor.getType(), tensor, sizes));
  use.set(copy);
}

/// The tensors that a branch or a loop passes into its regions and out.
static SmallVector<Value> getCarriedTensors(Operation *op) {
  SmallVector<Value> carried(op->getResults());
  for (Region &region : op->getRegions())
    llvm::append_range(carried, region.getArguments());
  return llvm::filter_to_vector<6>(carried, isTensor);
}

/// The variable that gets a kernel's result before anything can fail.
static FlatSymbolRefAttr findReplacedVariable(FusionOp fusion) {
  Operation *next = fusion->getNextNode();
  while (isa<ReshapeOp>(next) || isa<arith::ArithDialect>(next->getDialect()))
    next = next->getNextNode();
  auto store = dyn_cast<StoreOp>(next);
  return store && skipReshapes(store.getValue()) == fusion ? store.getVariableAttr() : nullptr;
}

namespace {
class StoragePlanner {
public:
  StoragePlanner(Block &entry, StoragePlan &plan) : entry(entry), plan(plan) {}

  void run() {
    auto findStart = [&] { return llvm::find_if(entry, [](Operation &op) { return !isSizeOp(&op); }); };
    for (Operation &op : llvm::make_range(entry.begin(), findStart()))
      knownAtStart.insert_range(op.getResults());
    entry.walk<WalkOrder::PreOrder>([&](Operation *op) { claimCounted(op); });
    claimOutputs();
    plan.start = &*findStart();
    lifetimes = &plan.lifetimes.emplace(entry);
    place(entry);
    for (Device device : kDevices) {
      layOutArena(device);
      layOutDynamicArena(device);
    }
    placeHeirs();
  }

private:
  void requireCounted(OpOperand &use) {
    Value source = skipReshapes(use.get());
    if (!isComputed(source) && !plan.isCounted(source))
      replaceByCopy(use);
    plan.tensors[skipReshapes(use.get())].kind = Storage::Counted;
  }

  void claimCounted(Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (isa<StoreOp>(op) || takesReference(use))
        requireCounted(use);
    if (auto store = dyn_cast<StoreOp>(op)) {
      holders[skipReshapes(store.getValue())].push_back(store.getVariableAttr());
      hasStores = true;
    } else if (auto load = dyn_cast<LoadOp>(op)) {
      holders[load].push_back(load.getVariableAttr());
    }
    auto call = dyn_cast<prim::CallOp>(op);
    if (isa<LoadOp>(op) || (call && call.getAllocates()))
      for (Value result : op->getResults())
        plan.tensors[result].kind = Storage::Counted;
    if (isa<scf::IfOp, scf::WhileOp, UndefinedOp>(op))
      for (Value tensor : getCarriedTensors(op))
        if (!passesByValue(tensor))
          plan.tensors[tensor].kind = Storage::Counted;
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

  void place(Block &block) {
    // Kernels that run side by side keep their memory until all have ended.
    SmallVector<Value> finished;
    std::optional<uint64_t> run;
    for (Operation &op : block) {
      auto fusion = dyn_cast<FusionOp>(op);
      std::optional<uint64_t> ownRun = fusion ? fusion.getRun() : std::nullopt;
      if (ownRun ? std::exchange(run, ownRun) != ownRun : !isa<ReshapeOp, ConstantOp, arith::ConstantOp>(op))
        releaseAll(finished);
      afterStore = afterStore || (&block == &entry && changesState(&op));
      if (isa<scf::IfOp, scf::WhileOp>(op))
        placeAround(&op);
      for (Value result : op.getResults())
        if (isComputed(result) || isa<UndefinedOp>(op))
          placeResult(result);
      // Memory from outside a branch may still be needed in the other one.
      for (Value tensor : lifetimes->dying.lookup(&op))
        if (tensor.getDefiningOp() && tensor.getParentBlock() == &block)
          finished.push_back(tensor);
    }
    releaseAll(finished);
  }

  void releaseAll(SmallVector<Value> &tensors) {
    for (Value tensor : std::exchange(tensors, {}))
      release(tensor);
  }

  void placeAround(Operation *op) {
    auto loop = dyn_cast<scf::WhileOp>(op);
    ValueRange variables = loop ? ValueRange(loop.getBeforeArguments()) : ValueRange();
    for (Value value : llvm::concat<Value>(ValueRange(op->getResults()), variables))
      if (isTensor(value) && passesByValue(value))
        allocate(value);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        place(block);
    for (Value variable : variables)
      release(variable);
    for (Value tensor : lifetimes->inherited.lookup(op))
      if (tensor.getDefiningOp() && tensor.getParentBlock() == op->getBlock())
        release(tensor);
  }

  void placeResult(Value tensor) {
    if (guards && !plan.tensors.contains(tensor) && isComputed(tensor))
      plan.tensors[tensor].kind = Storage::Counted;
    if (!plan.tensors.contains(tensor) && !inherit(tensor))
      allocate(tensor);
    if (!plan.isCounted(tensor))
      return;
    if (auto fusion = tensor.getDefiningOp<FusionOp>())
      chooseOverwritten(fusion);
    if (tensor.getParentBlock() != &entry && !isOnGpu(tensor) && getTensorType(tensor).hasStaticShape())
      plan.reserved.push_back(getStaticBytes(tensor));
  }

  /// A concat takes over the place in an arena of a tensor that holds one of its inputs, and ends here.
  bool inherit(Value tensor) {
    auto fusion = tensor.getDefiningOp<FusionOp>();
    Value holder = fusion ? findHolder(fusion) : Value();
    if (!holder || holder.getParentBlock() != fusion->getBlock() ||
        !llvm::is_contained(lifetimes->dying.lookup(fusion), holder))
      return false;
    Storage held = plan.tensors.lookup(holder);
    if (held.kind == Storage::Given || held.kind == Storage::Output)
      return false;
    // A counted buffer is taken over like any other.
    plan.tensors[tensor] = {held.kind, held.place};
    if (held.kind != Storage::Counted)
      heirs[holder] = tensor;
    return true;
  }

  void placeHeirs() {
    for (auto &[tensor, storage] : plan.tensors)
      for (Value &previous : storage.previous)
        while (heirs.contains(previous))
          previous = heirs.lookup(previous);
    for (auto [holder, heir] : heirs) {
      Storage &storage = plan.tensors[heir];
      storage.place = plan.tensors.lookup(holder).place;
      storage.previous = {holder};
      storage.overwritten = holder;
    }
  }

  /// A buffer that another variable holds would only be copied first.
  void chooseOverwritten(FusionOp fusion) {
    if (isString(fusion.getType().getElementType()))
      return;
    FlatSymbolRefAttr replaced = findReplacedVariable(fusion);
    // Appending leaves the variable's value as it is, so the store need not follow at once.
    if (SmallVector<Attribute> stored = holders.lookup(fusion);
        fusion.getKind() == KernelKind::Concat && !stored.empty())
      replaced = cast<FlatSymbolRefAttr>(stored.front());
    for (Value operand : getOverwritableOperands(fusion)) {
      Value memory = skipReshapes(operand);
      SmallVector<Attribute> variables = holders.lookup(memory);
      if (!plan.isCounted(memory) || !llvm::is_contained(lifetimes->dying.lookup(fusion), memory) ||
          llvm::any_of(variables, [&](Attribute variable) { return variable != replaced; }))
        continue;
      Storage &storage = plan.tensors[fusion];
      storage.overwritten = operand;
      storage.variable = replaced;
      return;
    }
  }

  void allocate(Value tensor) {
    Storage &storage = plan.tensors[tensor];
    auto &[arena, inArena, dynamicArena] = arenas[getDevice(tensor)];
    if (getTensorType(tensor).hasStaticShape()) {
      // The place is the buffer's number until the arena is laid out.
      size_t buffer = arena.allocate(runtime::alignUp(getStaticBytes(tensor)));
      inArena.push_back(tensor);
      storage = {Storage::Static, static_cast<int64_t>(buffer)};
    } else if (isSizedAtStart(tensor) && !afterStore && tensor.getParentBlock() == &entry) {
      // After a store or in a region, the checks on a size may not have run when the arena is made.
      storage = {Storage::Slot, static_cast<int64_t>(dynamicArena.allocate(tensor))};
    } else {
      storage.kind = Storage::Counted;
    }
  }

  void release(Value tensor) {
    if (heirs.contains(tensor))
      return;
    const Storage &storage = plan.tensors[tensor];
    if (storage.kind == Storage::Static)
      arenas[getDevice(tensor)].arena.release(storage.place);
    else if (storage.kind == Storage::Slot)
      arenas[getDevice(tensor)].dynamicArena.release(storage.place);
  }

  void layOutArena(Device device) {
    const auto &[arena, inArena, _] = arenas[device];
    ArenaLayout layout = arena.layOut();
    plan.arenas[device] = {!inArena.empty(), layout.bytes, arena.getLiveBytes()};
    for (auto [tensor, placement] : llvm::zip_equal(inArena, layout.placements)) {
      Storage &storage = plan.tensors[tensor];
      storage.place = placement.offset;
      for (size_t previous : placement.previous)
        storage.previous.push_back(inArena[previous]);
    }
  }

  void layOutDynamicArena(Device device) {
    plan.arenas[device].dynamic = arenas[device].dynamicArena.layOut();
    for (const DynamicLayout::Place &place : plan.arenas[device].dynamic.places)
      plan.tensors[place.tensor] = {.kind = Storage::Slot, .place = place.number, .previous = place.previous};
  }

  Block &entry;
  StoragePlan &plan;
  const Lifetimes *lifetimes = nullptr;
  DenseSet<Value> knownAtStart;
  /// The variables that each tensor is loaded from or stored to.
  DenseMap<Value, SmallVector<Attribute>> holders;
  /// The tensors whose place another has taken over, in order.
  llvm::MapVector<Value, Value> heirs;
  bool guards = entry.getParentOp()->getParentOp()->hasAttr(kGuardedAttribute);
  bool hasStores = false;
  bool afterStore = false;

  struct Arenas {
    ArenaPlan arena;
    SmallVector<Value> inArena;
    DynamicArena dynamicArena;
  };
  PerDevice<Arenas> arenas;
};
} // namespace

StoragePlan::StoragePlan(Block &entry) { StoragePlanner(entry, *this).run(); }

} // namespace sluice
