// Orders the units of one region so that those under one condition stand together.
#pragma once

#include "compiler/graph/order/Liveness.h"

namespace sluice::graph {

/// For each unit, the units of the same frame that it has an edge from. Back edges do not count.
using Dependencies = llvm::DenseMap<Unit, llvm::SmallVector<Unit, 2>>;

Dependencies findDependencies(FuncOp entry, Frames &frames);

struct Group {
  /// What a branch around the units tests; `kAlways` if they need none.
  Predicate test;
  llvm::SmallVector<Unit> units;
};

/// `getTest` says what the branch around a unit tests. Units without a branch keep their order.
std::vector<Group> groupUnits(llvm::ArrayRef<Unit> units, const Dependencies &dependencies,
                              llvm::function_ref<Predicate(Unit)> getTest);

} // namespace sluice::graph
