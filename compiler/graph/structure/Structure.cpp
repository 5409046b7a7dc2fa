#include "compiler/graph/Passes.h"
#include "compiler/graph/Variables.h"
#include "compiler/graph/structure/Grouping.h"
#include "compiler/graph/structure/Regions.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace sluice::graph;

namespace sluice {

#define GEN_PASS_DEF_STRUCTUREPASS
#include "compiler/graph/Passes.h.inc"

static Type getUnranked(Value value) { return UnrankedTensorType::get(getElement(value)); }

static bool isInside(Value value, Operation *op) {
  return op->isAncestor(value.getParentBlock()->getParentOp());
}

/// Whether the next value of a loop's variable is always its present one, as for a `While`'s weights.
static bool isInvariant(NodeOp merge) {
  Value value = getLoopVariable(merge).next.getInputs().front();
  while (auto node = value.getDefiningOp<NodeOp>()) {
    if (node == merge)
      return value == merge.getResult(0);
    if (isIdentity(node) && node.getOp() != "Snapshot")
      value = node.getInputs()[cast<OpResult>(value).getResultNumber()];
    else if (isOp(node, "Switch") || isOp(node, "Enter"))
      value = node.getInputs().front();
    else
      return false;
  }
  return false;
}

namespace {
/// Writes the structured form of an entry into a new block. The recursion follows the nesting of the result.
class Structurer {
public:
  Structurer(FuncOp entry, Frames &frames, Liveness &liveness, Block *target)
      : entry(entry), frames(frames), liveness(liveness), predicates(liveness.predicates),
        dependencies(findDependencies(entry, frames)), builder(OpBuilder::atBlockEnd(target)) {}

  void run();

private:
  /// The values that a region has given to those of the flat graph, among them the flags that tokens name.
  using Definitions = llvm::MapVector<Value, Value>;

  /// A value that a loop carries. `getNext` is called in the loop's second region.
  struct Carried {
    Value original;
    Value initial;
    std::function<Value()> getNext;
  };

  void define(Value original, Value value);
  Value lookup(Value original);
  /// Runs `emit` in a new block, and returns the definitions that it made, which no longer hold.
  Definitions emitInto(Block *block, llvm::function_ref<void()> emit);
  Value emitConstant(TypedAttr value);
  Value emitTest(Predicate test, DenseMap<Predicate, Value> &emitted);
  Value emitTest(Predicate test, Predicate context);

  std::optional<unsigned> findLiveInput(NodeOp merge, Predicate context);
  Predicate getTest(Unit unit, Predicate context);
  void emitUnits(ArrayRef<Unit> units, Predicate context);
  void emitNode(NodeOp node, Predicate context);
  void emitBranch(const Group &group, Predicate context);
  SmallVector<Carried> listCarried(Frame &loop, Predicate context);
  std::pair<SmallVector<Unit>, SmallVector<Unit>> splitAtCondition(Frame &loop);
  Value emitFlags(Frame &loop, Predicate context);
  void emitLoop(Frame &loop, Predicate context);

  FuncOp entry;
  Frames &frames;
  Liveness &liveness;
  Predicates &predicates;
  Dependencies dependencies;
  OpBuilder builder;
  Location location = entry.getLoc();
  DenseMap<Value, Value> values;
  SmallVector<Value> defined;
};
} // namespace

void Structurer::define(Value original, Value value) {
  values[original] = value;
  defined.push_back(original);
}

Value Structurer::lookup(Value original) {
  if (Value value = values.lookup(original))
    return value;
  bool isFlag = isa<ControlType>(original.getType());
  return DeadOp::create(builder, location,
                        isFlag ? UnrankedTensorType::get(builder.getI1Type()) : getUnranked(original));
}

Structurer::Definitions Structurer::emitInto(Block *block, llvm::function_ref<void()> emit) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(block);
  size_t first = defined.size();
  emit();
  Definitions made;
  for (Value original : llvm::drop_begin(defined, first))
    made.try_emplace(original, values.lookup(original));
  for (auto [original, value] : made)
    values.erase(original);
  defined.truncate(first);
  return made;
}

Value Structurer::emitConstant(TypedAttr value) {
  return createConstant(builder, location, "constant", makeScalar(value)).getResult(0);
}

Value Structurer::emitTest(Predicate test, DenseMap<Predicate, Value> &emitted) {
  if (Value known = emitted.lookup(test))
    return known;
  if (test <= kAlways)
    return emitted[test] = emitConstant(builder.getBoolAttr(test == kAlways));
  auto [condition, whenTrue, whenFalse] = predicates.getChoice(test);
  if (whenTrue == kAlways && whenFalse == kNever)
    return lookup(condition);
  Value sides[] = {emitTest(whenTrue, emitted), emitTest(whenFalse, emitted)};
  auto choice = IfOp::create(builder, location, sides[0].getType(), lookup(condition));
  for (auto [region, side] : llvm::zip_equal(choice->getRegions(), sides))
    emitInto(&region.emplaceBlock(), [&] { YieldOp::create(builder, location, side); });
  return emitted[test] = choice.getResult(0);
}

Value Structurer::emitTest(Predicate test, Predicate context) {
  DenseMap<Predicate, Value> emitted;
  return emitTest(predicates.restrict(test, context), emitted);
}

/// The first input that may be live.
std::optional<unsigned> Structurer::findLiveInput(NodeOp merge, Predicate context) {
  for (auto [index, input] : llvm::enumerate(merge.getInputs()))
    if (predicates.both(liveness.of(input), context) != kNever)
      return index;
  return std::nullopt;
}

/// A unit that is dead here needs no branch, since nothing is emitted for it. A Merge goes into both sides of
/// branches until one of its inputs is sure to be live.
Predicate Structurer::getTest(Unit unit, Predicate context) {
  Predicate live = liveness.of(unit);
  if (predicates.both(live, context) == kNever)
    return kAlways;
  auto node = dyn_cast_or_null<NodeOp>(dyn_cast<Operation *>(unit));
  if (node && isOp(node, "Merge") && !isLoopMerge(node))
    live = liveness.of(node.getInputs()[findLiveInput(node, context).value_or(0)]);
  // These only rename a value.
  bool renames = node && (isLoopMerge(node) || isOp(node, "Enter"));
  if (renames || predicates.implies(context, live))
    return kAlways;
  Predicate test = predicates.restrict(live, context);
  if (predicates.hasOverflowed())
    return kAlways;
  auto [condition, whenTrue, whenFalse] = predicates.getChoice(test);
  return whenTrue == kNever || whenFalse == kNever ? predicates.get(condition) : test;
}

void Structurer::emitNode(NodeOp node, Predicate context) {
  location = node.getLoc();
  if (isLoopMerge(node) || node.getOp() == "NoOp" || node.getOp() == "ControlTrigger")
    return;
  if (isOp(node, "Merge")) {
    unsigned index = findLiveInput(node, context).value_or(0);
    define(node.getResult(0), lookup(node.getInputs()[index]));
    if (!node.getResult(1).use_empty())
      define(node.getResult(1), emitConstant(builder.getI32IntegerAttr(static_cast<int32_t>(index))));
    return;
  }
  if (isOp(node, "Switch") || isOp(node, "Enter") || isOp(node, "Exit") || isOp(node, "NextIteration")) {
    for (Value output : node.getOutputs())
      define(output, lookup(node.getInputs().front()));
    return;
  }
  auto inputs = llvm::to_vector_of<Value>(
      llvm::map_range(node.getInputs(), [&](Value input) { return lookup(input); }));
  NodeOp copy = createNode(builder, location, node.getOp(), node.getName(), inputs, {},
                           node.getOutputs().getTypes(), node.getSettings().getValue());
  auto getName = [](Value token) -> Attribute { return token.getDefiningOp<NodeOp>().getNameAttr(); };
  if (!node.getOrdered().empty())
    cast<NodeOp>(copy).setOrderedAfterAttr(
        builder.getArrayAttr(llvm::map_to_vector(node.getOrdered(), getName)));
  for (auto [original, output] : llvm::zip_equal(node.getOutputs(), copy.getOutputs()))
    define(original, output);
}

/// Every value that either side defines becomes a result. The unused ones are trimmed at the end.
void Structurer::emitBranch(const Group &group, Predicate context) {
  location = predicates.getChoice(group.test).condition.getLoc();
  Operation *branch = IfOp::create(builder, location, TypeRange(), emitTest(group.test, kAlways));
  Definitions sides[2];
  for (auto [side, test] : {std::pair(0, group.test), std::pair(1, predicates.negate(group.test))})
    sides[side] = emitInto(&branch->getRegion(side).emplaceBlock(),
                           [&] { emitUnits(group.units, predicates.both(context, test)); });

  using Pair = std::pair<Value, Value>;
  llvm::MapVector<Pair, SmallVector<Value>> results;
  for (Value original : llvm::SetVector<Value>(llvm::from_range,
                                               llvm::concat<const Value>(sides[0].keys(), sides[1].keys()))) {
    Pair pair(sides[0].lookup(original), sides[1].lookup(original));
    Value any = pair.first ? pair.first : pair.second;
    if ((!pair.first || !pair.second || pair.first == pair.second) && !isInside(any, branch))
      define(original, any);
    else
      results[pair].push_back(original);
  }
  auto types = llvm::map_to_vector(
      results.keys(), [](Pair pair) { return getUnranked(pair.first ? pair.first : pair.second); });
  for (int side : {0, 1}) {
    emitInto(&branch->getRegion(side).front(), [&] {
      SmallVector<Value> yielded;
      for (auto [pair, type] : llvm::zip_equal(results.keys(), types)) {
        Value value = side == 0 ? pair.first : pair.second;
        yielded.push_back(value ? value : DeadOp::create(builder, branch->getLoc(), type));
      }
      YieldOp::create(builder, branch->getLoc(), yielded);
    });
  }
  branch = setResultTypes(branch, types);
  for (auto [originals, result] : llvm::zip_equal(results.values(), branch->getResults()))
    for (Value original : originals)
      define(original, result);
}

SmallVector<Structurer::Carried> Structurer::listCarried(Frame &loop, Predicate context) {
  bool hasFlags = liveness.ofLoop(&loop).repeats == kNever;
  SmallVector<Carried> carried;
  auto carryConstants = [&](Value original, TypedAttr first, TypedAttr later) {
    carried.push_back({original, emitConstant(first), [this, later] { return emitConstant(later); }});
  };
  if (hasFlags)
    carryConstants(loop.enters.front().getDone(), builder.getBoolAttr(true), builder.getBoolAttr(false));
  for (NodeOp merge : loop.merges) {
    auto [enter, next, enterIndex] = getLoopVariable(merge);
    Value initial = lookup(enter.getInputs().front());
    if (!hasFlags && isInvariant(merge))
      define(merge.getResult(0), initial);
    else
      carried.push_back(
          {merge.getResult(0), initial, [this, next]() mutable { return lookup(next.getResult(0)); }});
    if (!merge.getResult(1).use_empty())
      carryConstants(merge.getResult(1), builder.getI32IntegerAttr(static_cast<int32_t>(enterIndex)),
                     builder.getI32IntegerAttr(static_cast<int32_t>(1 - enterIndex)));
    if (!hasFlags)
      continue;
    Predicate enters = kAlways;
    for (Value input : llvm::concat<Value>(ValueRange(enter.getInputs()), ValueRange(enter.getAfter())))
      enters = predicates.both(enters, liveness.of(input));
    carried.push_back({merge.getDone(), emitTest(enters, context),
                       [this, next]() mutable { return lookup(next.getDone()); }});
  }
  return carried;
}

/// The units that run before the loop's condition is tested, and those that need it or follow one that does.
std::pair<SmallVector<Unit>, SmallVector<Unit>> Structurer::splitAtCondition(Frame &loop) {
  Predicate repeats = liveness.ofLoop(&loop).repeats;
  if (repeats == kNever)
    return {SmallVector<Unit>(ArrayRef(loop.units)), {}};
  auto needsCondition = [&](Predicate live) {
    return predicates.restrict(live, repeats) != predicates.restrict(live, predicates.negate(repeats));
  };
  SmallVector<Unit> early;
  llvm::SetVector<Unit> late;
  for (Unit unit : loop.units) {
    auto node = dyn_cast_or_null<NodeOp>(dyn_cast<Operation *>(unit));
    bool choosesByCondition =
        node && isOp(node, "Merge") && !isLoopMerge(node) &&
        llvm::any_of(node.getInputs(), [&](Value input) { return needsCondition(liveness.of(input)); });
    if (choosesByCondition || needsCondition(liveness.of(unit)) ||
        llvm::any_of(dependencies.lookup(unit), [&](Unit input) { return late.contains(input); }))
      late.insert(unit);
    else
      early.push_back(unit);
  }
  return {early, llvm::to_vector(late)};
}

/// Ends an iteration of a loop with flags. Returns whether there is another.
Value Structurer::emitFlags(Frame &loop, Predicate context) {
  Predicate anyNext = kNever;
  for (NodeOp merge : loop.merges) {
    Value next = getLoopVariable(merge).next.getDone();
    anyNext = predicates.either(anyNext, liveness.of(next));
    define(next, emitTest(liveness.of(next), context));
  }
  for (NodeOp exit : loop.exits)
    define(exit.getDone(), emitTest(liveness.of(exit.getOperation()), context));
  return emitTest(anyNext, context);
}

void Structurer::emitLoop(Frame &loop, Predicate context) {
  Location loopLocation = location = loop.enters.front().getLoc();
  Predicate repeats = liveness.ofLoop(&loop).repeats;
  SmallVector<Carried> carried = listCarried(loop, context);
  auto [early, late] = splitAtCondition(loop);
  Operation *op =
      WhileOp::create(builder, loopLocation, TypeRange(),
                      llvm::map_to_vector(carried, [](const Carried &value) { return value.initial; }));

  Block *before = &op->getRegion(0).emplaceBlock();
  Value condition;
  Definitions made = emitInto(before, [&] {
    for (const Carried &value : carried)
      define(value.original, before->addArgument(getUnranked(value.initial), value.original.getLoc()));
    emitUnits(early, context);
    condition = repeats == kNever ? emitFlags(loop, context) : emitTest(repeats, kAlways);
  });
  llvm::MapVector<Value, size_t> forwarded;
  for (Value value : made.values())
    if (isInside(value, op))
      forwarded.try_emplace(value, forwarded.size());
  SmallVector<Value> yielded = {condition};
  llvm::append_range(yielded, forwarded.keys());
  emitInto(before, [&] { YieldOp::create(builder, loopLocation, yielded); });
  auto types = llvm::map_to_vector(forwarded.keys(), getUnranked);
  auto receive = [&](ValueRange received) {
    for (auto [original, value] : made)
      define(original, forwarded.contains(value) ? received[forwarded.lookup(value)] : value);
  };

  Block *after = &op->getRegion(1).emplaceBlock();
  emitInto(after, [&] {
    after->addArguments(types, SmallVector<Location>(types.size(), loopLocation));
    receive(after->getArguments());
    emitUnits(late, predicates.both(context, repeats));
    YieldOp::create(builder, loopLocation,
                    llvm::map_to_vector(carried, [](const Carried &value) { return value.getNext(); }));
  });
  receive(setResultTypes(op, types)->getResults());
  emitUnits(late, predicates.both(context, predicates.negate(repeats)));
}

void Structurer::emitUnits(ArrayRef<Unit> units, Predicate context) {
  for (const Group &group :
       groupUnits(units, dependencies, [&](Unit unit) { return getTest(unit, context); })) {
    if (group.test != kAlways) {
      emitBranch(group, context);
      continue;
    }
    for (Unit unit : group.units) {
      if (predicates.both(liveness.of(unit), context) == kNever || predicates.hasOverflowed())
        continue;
      if (auto *node = dyn_cast<Operation *>(unit))
        emitNode(cast<NodeOp>(node), context);
      else
        emitLoop(*cast<Frame *>(unit), context);
    }
  }
}

void Structurer::run() {
  Block *target = builder.getBlock();
  for (BlockArgument argument : entry.getBody()->getArguments())
    define(argument, target->addArgument(argument.getType(), argument.getLoc()));
  emitUnits(frames.getRoot().units, kAlways);
  SmallVector<Value> results;
  auto end = cast<ReturnOp>(entry.getBody()->getTerminator());
  for (auto [name, value] :
       llvm::zip_equal(entry.getOutputsAttr().getAsRange<StringAttr>(), end.getValues())) {
    location = value.getLoc();
    if (liveness.of(value) != kAlways)
      LiveOp::create(builder, location, name, emitTest(liveness.of(value), kAlways));
    results.push_back(lookup(value));
  }
  ReturnOp::create(builder, end.getLoc(), results, ValueRange());
}

namespace {
struct StructurePass : impl::StructurePassBase<StructurePass> {
  void runOnOperation() override {
    for (FuncOp entry : getGraphEntries(getOperation())) {
      Frames frames;
      Liveness liveness;
      if (failed(frames.find(entry)) || failed(liveness.compute(entry, frames)))
        return signalPassFailure();
      OwningOpRef<FuncOp> structured = entry.cloneWithoutRegions();
      Structurer(entry, frames, liveness, &structured->getRegion().emplaceBlock()).run();
      if (failed(liveness.checkLimits(entry)))
        return signalPassFailure();
      trimRegions(*structured->getBody());
      entry.getRegion().takeBody(structured->getRegion());
    }
  }
};
} // namespace

} // namespace sluice
