#include "compiler/graph/structure/Grouping.h"

#include <map>
#include <set>

using namespace mlir;

namespace sluice::graph {

Dependencies findDependencies(FuncOp entry, Frames &frames) {
  Dependencies dependencies;
  for (NodeOp node : entry.getOps<NodeOp>()) {
    for (Value input : node->getOperands()) {
      if (!input.getDefiningOp() || isBackEdge(input))
        continue;
      auto [producer, user] = frames.lift(input.getDefiningOp(), node);
      dependencies[user].push_back(producer);
    }
  }
  return dependencies;
}

/// Works from the end, so that a unit joins the branch that needs it, and not an earlier one with the same
/// test. A branch is started only when nothing else is left to do, which makes it as large as it can be.
std::vector<Group> groupUnits(ArrayRef<Unit> units, const Dependencies &dependencies,
                              llvm::function_ref<Predicate(Unit)> getTest) {
  auto tests = llvm::map_to_vector(units, getTest);
  if (llvm::all_equal(tests))
    return units.empty() ? std::vector<Group>() : std::vector<Group>{{tests.front(), llvm::to_vector(units)}};

  DenseMap<Unit, size_t> positions;
  for (Unit unit : units)
    positions.try_emplace(unit, positions.size());
  auto forEachInput = [&](size_t position, llvm::function_ref<void(size_t)> visit) {
    if (auto inputs = dependencies.find(units[position]); inputs != dependencies.end())
      for (Unit input : inputs->second)
        if (auto found = positions.find(input); found != positions.end())
          visit(found->second);
  };
  SmallVector<int64_t> users(units.size());
  for (size_t position = 0; position < units.size(); ++position)
    forEachInput(position, [&](size_t input) { ++users[input]; });

  std::set<size_t> ready;
  std::map<Predicate, std::set<size_t>> readyByTest;
  auto makeReady = [&](size_t position) {
    ready.insert(position);
    readyByTest[tests[position]].insert(position);
  };
  for (size_t position = 0; position < units.size(); ++position)
    if (users[position] == 0)
      makeReady(position);

  std::vector<Group> groups;
  while (!ready.empty()) {
    Group &group =
        groups.emplace_back(Group{readyByTest[kAlways].empty() ? tests[*ready.rbegin()] : kAlways});
    for (std::set<size_t> &members = readyByTest[group.test]; !members.empty();) {
      size_t position = members.extract(std::prev(members.end())).value();
      ready.erase(position);
      group.units.push_back(units[position]);
      forEachInput(position, [&](size_t input) {
        if (--users[input] == 0)
          makeReady(input);
      });
    }
    std::ranges::reverse(group.units);
  }
  std::ranges::reverse(groups);
  return groups;
}

} // namespace sluice::graph
