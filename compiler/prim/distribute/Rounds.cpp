#include "compiler/prim/distribute/Rounds.h"

#include "compiler/prim/distribute/Checks.h"
#include "dialects/common/Processes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

namespace {

class RoundFinder {
public:
  RoundFinder(func::FuncOp function, const Layouts &layouts) : layouts(layouts), checks(function) {}

  size_t add(Operation *op);

private:
  struct Place {
    size_t round = 0;
    int64_t stage = 0;
  };

  Place followOperands(Operation *op) const;
  size_t followEffects(Operation *op, size_t round);

  const Layouts &layouts;
  CheckKinds checks;
  DenseMap<Operation *, Place> places;
  /// The earliest rounds for any op, for one that reads a variable, and for one that may fail or act.
  size_t afterSizes = 0;
  size_t afterChecks = 0;
  size_t afterEffects = 0;
  /// By variable.
  DenseMap<Attribute, size_t> lastStores;
  DenseMap<Attribute, size_t> lastReads;
  size_t lastRead = 0;
};

} // namespace

RoundFinder::Place RoundFinder::followOperands(Operation *op) const {
  Place place = {afterSizes, getProcess(op).value_or(0)};
  for (OpOperand *use : getOuterUses(op)) {
    Place source = places.lookup(use->get().getDefiningOp());
    bool isCut = layouts.find(use->get()) != nullptr;
    if (isCut && !getProcess(op))
      place.stage = std::max(place.stage, source.stage);
    bool waits = isCut && (!layouts.takesParts(*use) || source.stage > place.stage);
    place.round = std::max(place.round, source.round + (waits ? 1 : 0));
  }
  return place;
}

size_t RoundFinder::followEffects(Operation *op, size_t round) {
  Attribute variable = op->getAttr("variable");
  if (isa<LoadOp, HasValueOp>(op)) {
    round = std::max({round, afterChecks, lastStores.lookup(variable)});
    lastReads[variable] = std::max(lastReads[variable], round);
    lastRead = std::max(lastRead, round);
    return round;
  }
  round = std::max(round, afterEffects);
  if (isa<StoreOp>(op))
    return afterEffects = lastStores[variable] = std::max(round, lastReads.lookup(variable));
  // A branch, a loop or a call that waits may touch any variable.
  auto check = dyn_cast<CheckOp>(op);
  if (!check)
    round = std::max(round, lastRead);
  afterChecks = round;
  if (check && checks.guardsSizes(check))
    afterSizes = round;
  // One replica's shard may end before another's, which that one learns at the end of the round.
  afterEffects = round + (layouts.find(op) ? 1 : 0);
  return round;
}

size_t RoundFinder::add(Operation *op) {
  Place place = followOperands(op);
  if (!isMemoryEffectFree(op))
    place.round = followEffects(op, place.round);
  places[op] = place;
  return place.round;
}

SmallVector<Round> findRounds(func::FuncOp function, const Layouts &layouts) {
  RoundFinder finder(function, layouts);
  SmallVector<Round> rounds;
  for (Operation &op : function.front().without_terminator()) {
    size_t round = finder.add(&op);
    rounds.resize(std::max(rounds.size(), round + 1));
    rounds[round].push_back(&op);
  }
  return rounds;
}

} // namespace sluice
