#include "compiler/distribute/Tokens.h"

#include "compiler/distribute/Groups.h"
#include "dialects/common/Ranks.h"
#include "dialects/prim/Sizes.h"

#include <map>
#include <set>

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

namespace {

/// The ranks where an op, or one in its regions, may fail unseen, and where it does what a failure has to
/// prevent.
struct Conduct {
  void add(const Conduct &other) {
    failing.insert(other.failing.begin(), other.failing.end());
    acting.insert(other.acting.begin(), other.acting.end());
  }

  std::set<int64_t> failing;
  std::set<int64_t> acting;
};

class TokenFinder {
public:
  TokenFinder(const Needs &needs, int64_t rankCount) : needs(needs), rankCount(rankCount) {}

  Conduct visit(Block &block, const std::set<int64_t> &looping);

  SmallVector<Token> tokens;

private:
  Conduct visit(Operation *op);
  std::set<int64_t> getRunners(Operation *op) const;

  const Needs &needs;
  int64_t rankCount;
};

} // namespace

std::set<int64_t> TokenFinder::getRunners(Operation *op) const {
  std::set<int64_t> ranks;
  for (int64_t rank = 0; rank < rankCount; ++rank)
    if (needs.runs(op, rank))
      ranks.insert(rank);
  return ranks;
}

/// A loop counts as an effect, since a failure may be all that ends it.
Conduct TokenFinder::visit(Operation *op) {
  if (isa<StoreOp>(op))
    return {.acting = getRunners(op)};
  if (auto call = dyn_cast<CallOp>(op); call && !call.getPure()) {
    // Lists end with the call, and whatever lasts is named by a string.
    bool lasts = needsRankZero(op) && !call.getCallee().starts_with("list_");
    return {getRunners(op), lasts ? getRunners(op) : std::set<int64_t>()};
  }
  if (isa<CheckOp>(op)) {
    std::set<int64_t> runners = getRunners(op);
    return std::ssize(runners) == rankCount ? Conduct() : Conduct{.failing = {*runners.begin()}};
  }
  Conduct conduct{.acting = isa<scf::WhileOp>(op) ? getRunners(op) : std::set<int64_t>()};
  std::set<int64_t> looping = conduct.acting;
  for (Region &region : op->getRegions())
    for (Block &block : region)
      conduct.add(visit(block, looping));
  return conduct;
}

Conduct TokenFinder::visit(Block &block, const std::set<int64_t> &looping) {
  Conduct total;
  // By rank: its last op that may fail, and those that have been told of it.
  std::map<int64_t, std::pair<Operation *, std::set<int64_t>>> doubts;
  for (Operation &op : block) {
    Conduct conduct = op.hasTrait<OpTrait::IsTerminator>() ? Conduct{.acting = looping} : visit(&op);
    for (int64_t receiver : conduct.acting)
      for (auto &[sender, doubt] : doubts)
        if (sender != receiver && doubt.second.insert(receiver).second)
          tokens.push_back({sender, receiver, doubt.first, &op});
    for (int64_t rank : conduct.failing)
      doubts[rank] = {&op, {}};
    total.add(conduct);
  }
  return total;
}

SmallVector<Token> findTokens(func::FuncOp function, const Needs &needs, int64_t rankCount) {
  TokenFinder finder(needs, rankCount);
  finder.visit(function.front(), {});
  return finder.tokens;
}

} // namespace sluice
