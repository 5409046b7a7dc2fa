#include "compiler/graph/order/Races.h"

#include "compiler/graph/Inliner.h"
#include "compiler/graph/Variables.h"
#include "dialects/graph/Nodes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace sluice::graph {

/// Paths are followed from this many effects at once, with a bit for each.
static constexpr size_t kEffectsInWord = 64;

static std::string describe(const Effect &effect) {
  NodeOp node = effect.node;
  return llvm::formatv("the {0} by node '{1}' ({2})", effect.isWrite() ? "write" : "read", getNodePath(node),
                       node.getOp());
}

static std::string describe(const Alias &alias) {
  return (describeKind(alias.kind) + " '" + getVariableName(alias.object) + "'").str();
}

static bool conflict(Effect::Kind a, Effect::Kind b) {
  return std::max(a, b) >= Effect::Accumulates && (a != Effect::Accumulates || b != Effect::Accumulates);
}

namespace {
class RaceFinder {
public:
  RaceFinder(FuncOp entry, Frames &frames, Liveness &liveness, Paths &paths)
      : entry(entry), frames(frames), liveness(liveness), paths(paths),
        afterOptimizer(paths.findDescendants([](NodeOp node) { return has(node, Trait::Optimizer); })),
        guarded(paths.findDescendants([](NodeOp node) { return has(node, Trait::AsksIfInitialized); })) {}

  void checkVariable(ArrayRef<Effect> all);
  void checkMerges();
  std::vector<Race> races;

private:
  bool isAlwaysQuiet(const Effect &effect) const;
  bool areExclusive(NodeOp a, NodeOp b);
  bool isOrdinaryUpdate(const Effect &read, const Effect &write, ArrayRef<Effect> all);
  bool checkAgainstFirst(ArrayRef<Effect> effects, ArrayRef<NodeOp> nodes, ArrayRef<Effect> all);
  void checkWithinIteration(ArrayRef<Effect> effects, ArrayRef<Effect> all);
  void checkAcrossIterations(Frame &loop, ArrayRef<Effect> effects);

  FuncOp entry;
  Frames &frames;
  Liveness &liveness;
  Paths &paths;
  DenseSet<Operation *> afterOptimizer;
  DenseSet<Operation *> guarded;
  /// Of the present variable: the nodes that read it, and whether each write depends on one of those.
  DenseSet<Operation *> reads;
  DenseMap<Operation *, bool> followsRead;
  DenseMap<Frame *, DenseMap<Operation *, Paths::Variables>> loopVariables;
};
} // namespace

bool RaceFinder::isAlwaysQuiet(const Effect &effect) const {
  NodeOp node = effect.node;
  return effect.kind == Effect::Looks || effect.alias.kind == Alias::Table ||
         effect.alias.kind == Alias::Iterator || node.getSettings().contains(kLastSetting) ||
         (!effect.isWrite() && (effect.alias.isMerged || guarded.contains(node)));
}

bool RaceFinder::areExclusive(NodeOp a, NodeOp b) {
  return liveness.predicates.both(liveness.of(a.getOperation()), liveness.of(b.getOperation())) == kNever;
}

/// Training graphs are full of reads that are not ordered against the update which they come long before.
bool RaceFinder::isOrdinaryUpdate(const Effect &read, const Effect &write, ArrayRef<Effect> all) {
  if (read.isWrite() || !paths.isShallower(read.node, write.node))
    return false;
  if (afterOptimizer.contains(write.node))
    return true;
  if (auto known = followsRead.find(write.node); known != followsRead.end())
    return known->second;
  bool follows = false;
  paths.forEachAncestor(write.node, all.front().node, Paths::Calls::AsOneNode, [&](NodeOp ancestor) {
    follows = reads.contains(ancestor);
    return !follows;
  });
  followsRead[write.node] = follows;
  return follows;
}

/// Compares each effect with those of the first word that come before it. Returns whether it found a race.
bool RaceFinder::checkAgainstFirst(ArrayRef<Effect> effects, ArrayRef<NodeOp> nodes, ArrayRef<Effect> all) {
  SmallVector<uint64_t> ancestors = paths.findAncestorsAmongFirst(nodes);
  std::array<uint64_t, Effect::Writes + 1> conflictingWith = {};
  for (auto [index, effect] : llvm::enumerate(effects)) {
    for (uint64_t unordered = conflictingWith[effect.kind] & ~ancestors[index]; unordered != 0;
         unordered &= unordered - 1) {
      const Effect &other = effects[std::countr_zero(unordered)];
      if (areExclusive(other.node, effect.node) || isOrdinaryUpdate(other, effect, all))
        continue;
      races.push_back({effect.node, other.node,
                       llvm::formatv("a race on the {0}: no edge orders {1} and {2}; they "
                                     "run in that order",
                                     describe(effect.alias), describe(other), describe(effect))});
      return true;
    }
    for (Effect::Kind later : {Effect::Reads, Effect::Accumulates, Effect::Writes})
      if (index < kEffectsInWord && conflict(effect.kind, later))
        conflictingWith[later] |= uint64_t{1} << index;
  }
  return false;
}

void RaceFinder::checkWithinIteration(ArrayRef<Effect> effects, ArrayRef<Effect> all) {
  auto nodes = llvm::map_to_vector(effects, std::mem_fn(&Effect::node));
  for (size_t first = 0; first + 1 < effects.size(); first += kEffectsInWord)
    if (checkAgainstFirst(effects.drop_front(first), ArrayRef(nodes).drop_front(first), all))
      return;
}

void RaceFinder::checkAcrossIterations(Frame &loop, ArrayRef<Effect> effects) {
  if (loop.merges.empty() ||
      getLoopVariable(loop.merges.front()).next.getSettings().contains(kSequentialSetting) ||
      llvm::none_of(effects, std::mem_fn(&Effect::isWrite)))
    return;
  auto [variables, isNew] = loopVariables.try_emplace(&loop);
  if (isNew)
    variables->second = paths.followVariables(loop);
  // Effects of one kind that are tied to the same variables of the loop race alike.
  auto keepDistinct = [&](llvm::BitVector Paths::Variables::*ties) {
    DenseSet<std::pair<llvm::BitVector, int>> seen;
    SmallVector<Effect> distinct;
    for (const Effect &effect : effects)
      if (seen.insert({variables->second[effect.node].*ties, effect.kind}).second)
        distinct.push_back(effect);
    return distinct;
  };
  SmallVector<Effect> inNext = keepDistinct(&Paths::Variables::from);
  for (const Effect &first : keepDistinct(&Paths::Variables::to)) {
    for (const Effect &second : inNext) {
      if (!conflict(first.kind, second.kind) ||
          variables->second.at(first.node).to.anyCommon(variables->second.at(second.node).from))
        continue;
      races.push_back({second.node, first.node,
                       llvm::formatv("a race on the {0}: no edge orders {1} and, in the "
                                     "next iteration, {2}; iterations run one after another",
                                     describe(first.alias), describe(first), describe(second))});
      return;
    }
  }
}

void RaceFinder::checkVariable(ArrayRef<Effect> all) {
  auto effects = llvm::filter_to_vector(all, [&](const Effect &effect) { return !isAlwaysQuiet(effect); });
  followsRead.clear();
  reads.clear();
  for (const Effect &effect : all)
    if (effect.kind == Effect::Reads)
      reads.insert(effect.node);
  checkWithinIteration(effects, all);
  llvm::MapVector<Frame *, SmallVector<Effect>> byLoop;
  for (const Effect &effect : effects)
    for (Frame *frame = frames.getFrame(effect.node); frame->parent; frame = frame->parent)
      byLoop[frame].push_back(effect);
  for (auto &[loop, inLoop] : byLoop)
    checkAcrossIterations(*loop, inLoop);
}

void RaceFinder::checkMerges() {
  DenseSet<Operation *> belowSwitch = paths.findDescendants([](NodeOp node) { return isOp(node, "Switch"); });
  for (NodeOp node : entry.getOps<NodeOp>()) {
    if (!isOp(node, "Merge") || isLoopMerge(node) || node.getInputs().size() < 2)
      continue;
    auto input = llvm::find_if(node.getInputs(),
                               [&](Value value) { return !belowSwitch.contains(value.getDefiningOp()); });
    if (input != node.getInputs().end())
      races.push_back({node, node,
                       llvm::formatv("a race in {0}: its input {1} has no Switch above it, so several inputs "
                                     "can be live; the first of those is taken",
                                     describeNode(node), input - node.getInputs().begin())});
  }
}

EffectsByObject groupByObject(const Effects &effects) {
  EffectsByObject byObject;
  for (const Effect &effect : effects.getAll())
    if (effects.isWritten(effect.alias.object))
      byObject[effect.alias.object].push_back(effect);
  return byObject;
}

std::vector<Race> findRaces(FuncOp entry, const EffectsByObject &effects, Frames &frames, Liveness &liveness,
                            Paths &paths) {
  RaceFinder finder(entry, frames, liveness, paths);
  for (const auto &[object, onObject] : effects)
    finder.checkVariable(onObject);
  finder.checkMerges();
  return std::move(finder.races);
}

} // namespace sluice::graph
