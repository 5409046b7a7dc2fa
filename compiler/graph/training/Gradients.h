// Adds the nodes that ask `differentiate` for gradients.
#pragma once

#include "compiler/graph/Frames.h"
#include "compiler/graph/NamedTensors.h"
#include "compiler/graph/NodeBuilder.h"

#include "llvm/ADT/SetVector.h"

namespace sluice::graph {

/// The tensors and handles that the gradient of `y` may reach, as far as the graph tells.
llvm::SetVector<mlir::Value> findSources(mlir::Value y);

class Gradients {
public:
  Gradients(FuncOp entry, NodeBuilder &nodes) : entry(entry), nodes(nodes) {}

  /// The gradients of the sum of `y`. Each of `xs` is a tensor or a variable. Empty after an error.
  llvm::SmallVector<mlir::Value> add(const llvm::Twine &name, mlir::Value y, llvm::ArrayRef<mlir::Value> xs);

  /// `list` names a tensor and then what it is differentiated by.
  mlir::LogicalResult addOutputs(mlir::ArrayAttr list, const NamedTensors &named);

private:
  mlir::Value watch(mlir::Value x, Frames &frames);

  FuncOp entry;
  NodeBuilder &nodes;
  llvm::DenseMap<mlir::Value, mlir::Value> watched;
};

} // namespace sluice::graph
