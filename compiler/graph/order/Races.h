// Finds the places where TensorFlow could give more than one answer.
#pragma once

#include "compiler/graph/Effects.h"
#include "compiler/graph/order/Liveness.h"
#include "compiler/graph/order/Paths.h"

#include "llvm/ADT/MapVector.h"

namespace sluice::graph {

/// The effects on each object that the entry writes, in the order in which they run.
using EffectsByObject = llvm::MapVector<mlir::StringAttr, std::vector<Effect>>;

EffectsByObject groupByObject(const Effects &effects);

struct Race {
  NodeOp node;
  /// The one that it races with. For a `Merge`, that itself.
  NodeOp other;
  std::string message;
};

/// At most one for each variable in the entry and in each of its loops, and one for each `Merge`.
std::vector<Race> findRaces(FuncOp entry, const EffectsByObject &effects, Frames &frames, Liveness &liveness,
                            Paths &paths);

} // namespace sluice::graph
