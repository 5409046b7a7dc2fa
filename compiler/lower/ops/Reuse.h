#pragma once

#include "compiler/lower/OpTable.h"

namespace sluice::lower {

/// Lowers a node as another op of `family`, whose attributes it has, on these inputs.
inline Results lowerAs(Node &node, llvm::ArrayRef<Lowering> family, llvm::StringRef op,
                       llvm::ArrayRef<Tensor> inputs) {
  LoweredValues data(inputs);
  Node other(node.op, data, inputs, node.state);
  return llvm::find_if(family, [&](const Lowering &row) { return row.op == op; })->lower(other);
}

} // namespace sluice::lower
