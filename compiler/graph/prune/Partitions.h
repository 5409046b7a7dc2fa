// The parts of partitioned variables, in a graph that has no saver to say where they lie.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace sluice::graph {

struct Partition {
  NodeOp variable;
  std::string key;
  /// The text of a `SliceSpec`.
  std::string slice;
};

/// TensorFlow names the parts of `w` as `w/part_0`, `w/part_1` and so on, and their slots as
/// `w/part_0/Adagrad`, whose key is `w/Adagrad`. This finds the parts that together make up one of `tensors`.
std::vector<Partition> findPartitions(llvm::ArrayRef<NodeOp> variables, mlir::DictionaryAttr tensors);

} // namespace sluice::graph
