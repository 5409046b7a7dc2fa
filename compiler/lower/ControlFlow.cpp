#include "compiler/lower/ControlFlow.h"

#include "compiler/lower/Widening.h"
#include "compiler/prim/builder/Folding.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;

namespace sluice::lower {

/// Whether a value can be used at the emitter's insertion point, and is the same there.
static bool isVisible(Emitter &emit, Value value) {
  return !value || value.getParentRegion()->isAncestor(emit.builder.getBlock()->getParent());
}

/// The same value, if it need not be carried out of the region that it comes from.
static std::optional<LoweredValue> bringOut(Emitter &emit, LoweredValue lowered) {
  if (!isVisible(emit, lowered.which.getValue()) || !isVisible(emit, lowered.generation.getValue()) ||
      !isVisible(emit, lowered.rank.getValue()))
    return std::nullopt;
  if (!isVisible(emit, lowered.unsqueezed.getValue()))
    lowered.unsqueezed = {};
  if (lowered.rows && !isVisible(emit, lowered.rows.getValue()))
    lowered.rows = {};
  if (!lowered.tensor || isVisible(emit, lowered.tensor.getValue()))
    return lowered;
  if (prim::ConstantOp splat = prim::getSplatSource(lowered.tensor.getValue());
      splat && lowered.tensor.getType().hasStaticShape()) {
    lowered.tensor = emit.constant(splat.getValue()).broadcastTo(lowered.tensor.shape());
    return lowered;
  }
  Operation *op = lowered.tensor.getValue().getDefiningOp();
  if (!isa_and_nonnull<prim::ConstantOp, prim::FromScalarsOp>(op) ||
      !llvm::all_of(op->getOperands(), [&](Value size) { return isVisible(emit, size); }))
    return std::nullopt;
  lowered.tensor = Tensor(emit, emit.builder.clone(*op)->getResult(0));
  return lowered;
}

/// Null unless the tensor is a constant, or repeats one over a static shape.
static Attribute getConstant(Tensor tensor) {
  auto constant = tensor.getValue().getDefiningOp<prim::ConstantOp>();
  if (!constant && tensor.getType().hasStaticShape())
    constant = prim::getSplatSource(tensor.getValue());
  return constant ? constant.getValue() : nullptr;
}

static bool isSame(Tensor a, Tensor b) {
  return a.getValue() == b.getValue() ||
         (a && b && a.getType() == b.getType() && getConstant(a) && getConstant(a) == getConstant(b));
}

static bool isSame(const LoweredValue &a, const LoweredValue &b) {
  return isSame(a.tensor, b.tensor) && a.objects == b.objects && a.which == b.which &&
         a.generation == b.generation && a.ranks == b.ranks && a.rank == b.rank;
}

/// Two shapes become one that is chosen size by size, so that it stays known as far as they agree.
static std::optional<LoweredValue> chooseSizes(Emitter &emit, Condition condition, const LoweredValue &a,
                                               const LoweredValue &b) {
  if (!a.tensor || !b.tensor || a.tensor.getType() != b.tensor.getType() || !a.objects.empty() ||
      !b.objects.empty() || a.tensor.rank() != 1 || !a.ranks.isEmpty() || !b.ranks.isEmpty() ||
      (!a.tensor.element().isSignlessInteger(32) && !a.tensor.element().isSignlessInteger(64)))
    return std::nullopt;
  std::optional<Shape> first = getKnownSizes(a.tensor.getValue(), emit.sizes);
  std::optional<Shape> second = getKnownSizes(b.tensor.getValue(), emit.sizes);
  if (!first || !second || !llvm::all_of(llvm::concat<Size>(*first, *second), [&](Size size) {
        return isVisible(emit, size.getValue());
      }))
    return std::nullopt;
  for (auto [size, other] : llvm::zip_equal(*first, *second))
    size = select(condition, size, other);
  return emit.fromSizes(*first, a.tensor.element(), a.tensor.getType().getShape());
}

/// The op that is being filled has no results yet. All else is built before it, until this replaces it.
static Operation *finish(Emitter &emit, Operation *draft, ValueRange operands, TypeRange results) {
  OperationState state(draft->getLoc(), draft->getName(), operands, results);
  for (Region &region : draft->getRegions())
    state.addRegion()->takeBody(region);
  Operation *op = emit.builder.create(state);
  draft->erase();
  emit.builder.setInsertionPointAfter(op);
  return op;
}

namespace {
/// Takes data out of the regions of an op.
class Exports {
public:
  explicit Exports(Emitter &emit) : emit(emit) {}

  void addVisible(const LoweredValue &lowered) { items.push_back({.lowered = lowered}); }
  void addCarried(const AbstractValue &abstraction) {
    items.push_back({.abstraction = abstraction});
    llvm::append_range(types, abstraction.getCarriedTypes(emit.builder.getContext()));
  }

  /// `data` has one item for each that has been added.
  SmallVector<Value> pack(ArrayRef<LoweredValue> data) const {
    SmallVector<Value> values;
    for (auto [item, lowered] : llvm::zip_equal(items, data))
      item.abstraction.pack(emit, lowered, values);
    return values;
  }

  LoweredValues unpack(ValueRange values) const {
    return llvm::map_to_vector<2>(items, [&](const Item &item) {
      return item.abstraction.isEmpty() ? item.lowered : item.abstraction.unpack(emit, values);
    });
  }

  SmallVector<Type> types;

private:
  struct Item {
    LoweredValue lowered;
    AbstractValue abstraction;
  };

  Emitter &emit;
  SmallVector<Item, 0> items;
};
} // namespace

static bool addResult(State &state, Condition condition, const LoweredValue &a, const LoweredValue &b,
                      Exports &exports) {
  Emitter &emit = state.emit;
  bool isOneSided = a.isDead() || b.isDead();
  std::optional<LoweredValue> visible =
      isOneSided || isSame(a, b) ? bringOut(emit, a.isDead() ? b : a) : chooseSizes(emit, condition, a, b);
  if (visible) {
    exports.addVisible(*visible);
    return true;
  }
  // Asking for a shape assumes that its sizes are not negative, which holds only on its own side.
  size_t assumptions = emit.sizes.countAssumptions();
  DenseSet<Value> unchecked;
  for (const LoweredValue *side : {&a, &b})
    for (Value size :
         side->tensor &&isOneSided ? prim::getDynamicSizes(side->tensor.getValue()) : ValueRange())
      if (!emit.sizes.wrap(size).isNonNegative())
        unchecked.insert(size);
  auto keeps = [&](Size size) {
    return isVisible(emit, size.getValue()) && !unchecked.contains(size.getValue());
  };
  AbstractValue abstraction = AbstractValue::of(a, keeps);
  bool agree = state.program.facts.widen(emit, abstraction, AbstractValue::of(b, keeps),
                                         "the results of the two branches");
  emit.sizes.keepAssumptions(assumptions);
  exports.addCarried(abstraction);
  return agree;
}

LoweredValues emitBranch(State &state, Condition condition, BranchBody body) {
  if (std::optional<bool> known = condition.getKnown())
    return body(*known);
  Emitter &emit = state.emit;
  if (emit.hasFailed())
    return {};
  Location location = emit.location;
  std::string subject = emit.getSubject();
  auto draft =
      scf::IfOp::create(emit.builder, location, TypeRange(), condition.getValue(), /*addThenBlock=*/true,
                        /*addElseBlock=*/true);
  emit.builder.setInsertionPoint(draft);
  LoweredValues sides[2];
  auto onEachSide = [&](llvm::function_ref<void(int)> visit) {
    for (int side = 0; side < 2; ++side) {
      Emitter::Scope scope(emit, &draft->getRegion(side).front());
      visit(side);
      if (emit.recover())
        llvm::fill(sides[side], LoweredValue());
      emit.setSubject(location, subject);
    }
  };
  onEachSide([&](int side) { sides[side] = emit.hasFailed() ? LoweredValues() : body(side == 0); });
  size_t count = std::max(sides[0].size(), sides[1].size());
  for (LoweredValues &side : sides)
    side.resize(count);
  // A ref that meets a value can only go on as a view.
  onEachSide([&](int side) {
    for (auto [own, other] : llvm::zip_equal(sides[side], sides[1 - side]))
      if (other.tensor && !other.list)
        own = state.view(own);
  });

  Exports exports(emit);
  for (auto [a, b] : llvm::zip_equal(sides[0], sides[1]))
    if (emit.hasFailed() || !addResult(state, condition, a, b, exports))
      return {};
  onEachSide([&](int side) { scf::YieldOp::create(emit.builder, location, exports.pack(sides[side])); });
  return exports.unpack(finish(emit, draft, condition.getValue(), exports.types)->getResults());
}

Condition toCondition(State &state, const LoweredValue &lowered) {
  Tensor truth = lowered.objects.empty() ? lowered.tensor : state.read(lowered);
  if (!truth)
    return false;
  if (!truth.element().isInteger(1))
    return succeeded(
        state.emit.fail("a condition must be a bool, not {0}", describeElement(truth.element())));
  state.emit.require(isEqual(truth.count(), 1), "a condition must be one bool, not {}", truth.count());
  return state.emit.hasFailed() ? false : isUnequal(truth.reshape({}).toSizes().front(), 0);
}

namespace {
class LoopEmitter {
public:
  LoopEmitter(State &state, graph::WhileOp loop)
      : state(state), emit(state.emit), loop(loop), subject(emit.getSubject()),
        draft(scf::WhileOp::create(emit.builder, emit.location, TypeRange(), ValueRange())) {
    emit.builder.setInsertionPoint(draft);
  }

  LoweredValues run(LoweredValues initial, RegionBody body);
  /// Whether the loop has been built on something that it has then shown to be untrue.
  bool hasWidened() {
    return llvm::any_of(llvm::seq(loop.getNumOperands()),
                        [&](size_t index) { return getAbstraction(index).hasWidened; });
  }

private:
  AbstractValue &getAbstraction(size_t index) { return state.program.facts.getLoopVariable(loop, index); }
  bool isOutside(Size size) { return !draft->isAncestor(size.getValue().getParentBlock()->getParentOp()); }
  SmallVector<Value> carry(LoweredValues values);
  Block *addBlock(Region &region, TypeRange types);

  State &state;
  Emitter &emit;
  graph::WhileOp loop;
  std::string subject;
  scf::WhileOp draft;
};
} // namespace

/// Widens the variables' abstractions to these values, and packs them.
SmallVector<Value> LoopEmitter::carry(LoweredValues values) {
  emit.setSubject(draft.getLoc(), subject);
  values.resize(loop.getNumOperands());
  SmallVector<Value> packed;
  for (auto [index, value] : llvm::enumerate(values)) {
    AbstractValue &abstraction = getAbstraction(index);
    if (abstraction.hasTensor())
      value = state.view(value);
    if (!state.program.facts.widen(emit, abstraction,
                                   AbstractValue::of(value, [&](Size size) { return isOutside(size); }),
                                   "the values of a loop's variable"))
      value = {};
    abstraction.pack(emit, value, packed);
  }
  return packed;
}

Block *LoopEmitter::addBlock(Region &region, TypeRange types) {
  Block *block = &region.emplaceBlock();
  block->addArguments(types, SmallVector<Location>(types.size(), draft.getLoc()));
  return block;
}

LoweredValues LoopEmitter::run(LoweredValues initial, RegionBody body) {
  Location location = draft.getLoc();
  for (size_t index = 0; index < loop.getNumOperands(); ++index)
    getAbstraction(index).startAttempt();
  SmallVector<Value> operands = carry(std::move(initial));
  Block *before = addBlock(draft.getBefore(), ValueRange(operands).getTypes());
  Shape generations = state.getGenerations();
  LoweredValues forwarded;
  Condition repeats = false;
  {
    Emitter::Scope scope(emit, before);
    ValueRange arguments = before->getArguments();
    LoweredValues variables;
    for (size_t index = 0; index < loop.getNumOperands(); ++index) {
      getAbstraction(index).isUsed = true;
      variables.push_back(getAbstraction(index).unpack(emit, arguments));
    }
    forwarded = emit.hasFailed() ? LoweredValues() : body(loop.getBefore(), variables);
    forwarded.resize(1 + loop.getNumResults());
    emit.setSubject(location, subject);
    repeats = toCondition(state, forwarded.front());
    forwarded.erase(forwarded.begin());
  }
  Exports exports(emit);
  for (const LoweredValue &lowered : forwarded)
    addResult(state, true, lowered, {}, exports);
  if (emit.hasFailed())
    return {};
  {
    Emitter::Scope scope(emit, before);
    scf::ConditionOp::create(emit.builder, location, emit.materialize(repeats), exports.pack(forwarded));
  }
  {
    Block *after = addBlock(draft.getAfter(), exports.types);
    Emitter::Scope scope(emit, after);
    LoweredValues next;
    if (repeats.getKnown() != false) {
      Shape atTripStart = state.getGenerations();
      LoweredValues present = exports.unpack(after->getArguments());
      next = body(loop.getAfter(), present);
      if (!emit.hasFailed())
        state.releaseRetired(generations, atTripStart, present, next);
    }
    SmallVector<Value> carried = carry(next);
    if (hasWidened())
      spreadWidening(state, loop, [&](Size size) { return isOutside(size); });
    scf::YieldOp::create(emit.builder, location, carried);
  }
  return exports.unpack(finish(emit, draft, operands, exports.types)->getResults());
}

LoweredValues emitLoop(State &state, graph::WhileOp loop, const LoweredValues &initial, RegionBody body) {
  // The attempt is lost once a variable widens. But what follows the loop learns more from its final shapes.
  while (true) {
    LoopEmitter emitter(state, loop);
    LoweredValues results = emitter.run(initial, body);
    if (state.emit.hasFailed() || !emitter.hasWidened())
      return results;
  }
}

} // namespace sluice::lower
