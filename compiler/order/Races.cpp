#include "compiler/order/Races.h"

#include "compiler/graph/Inliner.h"
#include "compiler/graph/Variables.h"
#include "dialects/graph/Nodes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace sluice::graph {

/// An effect is compared with at most this many earlier ones of each kind, which keeps the search linear.
static constexpr size_t kMostCompared = 64;

static std::string describe(const Effect &effect) {
  NodeOp node = effect.node;
  return llvm::formatv("the {0} by node '{1}' ({2})", effect.isWrite() ? "write" : "read", getNodePath(node),
                       node.getOp());
}

static std::string describe(const Alias &alias) {
  return (describeKind(alias.kind) + " '" + getVariableName(alias.object) + "'").str();
}

static bool conflict(const Effect &a, const Effect &b) {
  return (a.isWrite() || b.isWrite()) && (a.kind != Effect::Accumulates || b.kind != Effect::Accumulates);
}

static void remember(std::vector<Effect> &effects, const Effect &effect) {
  if (effects.size() == kMostCompared)
    effects.erase(effects.begin());
  effects.push_back(effect);
}

namespace {
class RaceFinder {
public:
  RaceFinder(FuncOp entry, Frames &frames, Liveness &liveness, Paths &paths)
      : entry(entry), frames(frames), liveness(liveness), paths(paths),
        afterOptimizer(paths.findDescendants(isOptimizer)),
        guarded(paths.findDescendants(asksIfInitialized)) {}

  void checkVariable(ArrayRef<Effect> all);
  void checkMerges();
  std::vector<Race> races;

private:
  bool isAlwaysQuiet(const Effect &effect) const;
  bool areExclusive(NodeOp a, NodeOp b);
  bool isOrdinaryUpdate(const Effect &read, const Effect &write, ArrayRef<Effect> all);
  void checkWithinIteration(ArrayRef<Effect> effects, ArrayRef<Effect> all);
  void checkAcrossIterations(Frame &loop, ArrayRef<Effect> effects);

  FuncOp entry;
  Frames &frames;
  Liveness &liveness;
  Paths &paths;
  DenseSet<Operation *> afterOptimizer;
  DenseSet<Operation *> guarded;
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
  DenseSet<Operation *> reads;
  for (const Effect &effect : all)
    if (effect.kind == Effect::Reads)
      reads.insert(effect.node);
  bool followsRead = false;
  paths.forEachAncestor(write.node, all.front().node, Paths::Calls::AsOneNode, [&](NodeOp ancestor) {
    followsRead = reads.contains(ancestor);
    return !followsRead;
  });
  return followsRead;
}

/// A write hides the earlier effects that lead to it, since what follows it also follows them.
void RaceFinder::checkWithinIteration(ArrayRef<Effect> effects, ArrayRef<Effect> all) {
  std::vector<Effect> reads;
  std::vector<Effect> writes;
  for (const Effect &effect : effects) {
    SmallVector<Effect> earlier(writes.begin(), writes.end());
    if (effect.isWrite())
      llvm::append_range(earlier, reads);
    DenseSet<Operation *> unreached;
    NodeOp earliest = effect.node;
    for (const Effect &other : earlier) {
      unreached.insert(other.node);
      earliest = other.node->isBeforeInBlock(earliest) ? other.node : earliest;
    }
    paths.forEachAncestor(effect.node, earliest, Paths::Calls::AsOneNode, [&](NodeOp ancestor) {
      unreached.erase(ancestor);
      return !unreached.empty();
    });

    for (const Effect &other : earlier) {
      if (!unreached.contains(other.node) || !conflict(other, effect) ||
          areExclusive(other.node, effect.node) || isOrdinaryUpdate(other, effect, all))
        continue;
      races.push_back({effect.node, other.node,
                       llvm::formatv("a race on the {0}: no edge orders {1} and {2}; they "
                                     "run in that order",
                                     describe(effect.alias), describe(other), describe(effect))});
      return;
    }
    if (effect.kind == Effect::Writes)
      for (std::vector<Effect> *list : {&reads, &writes})
        llvm::erase_if(*list, [&](const Effect &other) { return !unreached.contains(other.node); });
    remember(effect.isWrite() ? writes : reads, effect);
  }
}

void RaceFinder::checkAcrossIterations(Frame &loop, ArrayRef<Effect> effects) {
  if (loop.merges.empty() ||
      getLoopVariable(loop.merges.front()).next.getSettings().contains(kSequentialSetting) ||
      llvm::none_of(effects, std::mem_fn(&Effect::isWrite)))
    return;
  auto [variables, isNew] = loopVariables.try_emplace(&loop);
  if (isNew)
    variables->second = paths.followVariables(loop);
  for (const Effect &first : effects.take_back(kMostCompared)) {
    for (const Effect &second : effects.take_front(kMostCompared)) {
      if (!conflict(first, second) ||
          variables->second[first.node].to.anyCommon(variables->second.lookup(second.node).from))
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
