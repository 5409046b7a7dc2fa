// What `sluice inspect --svg` shows of an entry.
#pragma once

#include "compiler/pipeline/Trial.h"
#include "compiler/pipeline/guess/Roles.h"

#include <map>

namespace sluice::inspect {

struct Drawing {
  /// A loop or a branch. The first stands for the whole entry, and each comes after its parent.
  struct Cluster {
    std::string label;
    bool isLoop = false;
    size_t parent = 0;
  };

  /// A port, a node, or the nodes of a name scope.
  struct Box {
    enum Kind : uint8_t { Plain, Input, Output, Unsupported, Racing };

    std::string name;
    std::string detail;
    Kind kind = Plain;
    size_t cluster = 0;
    int64_t nodeCount = 0;
  };

  /// Of two edges between the same boxes, the later kind is drawn.
  enum Edge : uint8_t { Control, Data, Back };

  std::vector<Cluster> clusters = {{}};
  std::vector<Box> boxes;
  std::map<std::pair<size_t, size_t>, Edge> edges;
  std::vector<std::pair<size_t, size_t>> races;
};

/// The entry has been pruned. Name scopes are folded until it is small enough to read.
Drawing drawEntry(graph::FuncOp entry, const ShapeMap &shapes, const Roles &roles);

} // namespace sluice::inspect
