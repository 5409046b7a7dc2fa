#include "compiler/prim/distribute/Tokens.h"

#include "compiler/prim/distribute/Groups.h"
#include "dialects/common/Processes.h"
#include "dialects/prim/RuntimeOps.h"
#include "dialects/prim/Sizes.h"

#include <map>
#include <set>

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

namespace {

/// The processes where an op, or one in its regions, may fail unseen, and where it does what a failure has to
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
  TokenFinder(const Needs &needs, int64_t processCount) : needs(needs), processCount(processCount) {}

  Conduct visit(Block &block, const std::set<int64_t> &looping);

  SmallVector<Token> tokens;

private:
  Conduct visit(Operation *op);
  std::set<int64_t> getRunners(Operation *op) const;

  const Needs &needs;
  int64_t processCount;
};

} // namespace

std::set<int64_t> TokenFinder::getRunners(Operation *op) const {
  std::set<int64_t> processes;
  for (int64_t process = 0; process < processCount; ++process)
    if (needs.runs(op, process))
      processes.insert(process);
  return processes;
}

/// A loop counts as an effect, since a failure may be all that ends it.
Conduct TokenFinder::visit(Operation *op) {
  if (isa<StoreOp>(op))
    return {.acting = getRunners(op)};
  if (auto call = dyn_cast<CallOp>(op); call && !call.getPure()) {
    // Lists end with the call, and whatever lasts is named by a string.
    bool lasts = needsProcessZero(op) && !calls(call, RuntimeOp::OnLists);
    return {getRunners(op), lasts ? getRunners(op) : std::set<int64_t>()};
  }
  if (isa<CheckOp>(op)) {
    std::set<int64_t> runners = getRunners(op);
    return std::ssize(runners) == processCount ? Conduct() : Conduct{.failing = {*runners.begin()}};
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
  // By process: its last op that may fail, and those that have been told of it.
  std::map<int64_t, std::pair<Operation *, std::set<int64_t>>> doubts;
  for (Operation &op : block) {
    Conduct conduct = op.hasTrait<OpTrait::IsTerminator>() ? Conduct{.acting = looping} : visit(&op);
    for (int64_t receiver : conduct.acting)
      for (auto &[sender, doubt] : doubts)
        if (sender != receiver && doubt.second.insert(receiver).second)
          tokens.push_back({sender, receiver, doubt.first, &op});
    for (int64_t process : conduct.failing)
      doubts[process] = {&op, {}};
    total.add(conduct);
  }
  return total;
}

SmallVector<Token> findTokens(func::FuncOp function, const Needs &needs, int64_t processCount) {
  TokenFinder finder(needs, processCount);
  finder.visit(function.front(), {});
  return finder.tokens;
}

} // namespace sluice
