// Looking at nodes, and speaking of them in the user's terms.
#pragma once

#include "dialects/graph/Signatures.h"

namespace sluice::graph {

/// A node's name and one of its output ports.
struct TensorName {
  llvm::StringRef node;
  unsigned port = 0;
};

/// Splits `name:port`. A name without a port means port 0.
TensorName parseTensorName(llvm::StringRef text);

/// `node 'dense/MatMul' (MatMul)`, for a node, a read or a write.
std::string describeNode(mlir::Operation *node);

/// Starts an error about a node. It is reported at the node's location, so no IR is printed.
mlir::InFlightDiagnostic emitNodeError(mlir::Operation *node);

/// Reports attributes that are missing or of the wrong kind, and inputs of the wrong number or type.
mlir::LogicalResult checkAgainstSignature(NodeOp node, const Signature &signature);

/// The tensor type in a setting of kind `shape`, if there is such a setting.
mlir::TensorType getShapeSetting(NodeOp node, llvm::StringRef name);

/// Whether the node's outputs are its inputs, unchanged.
bool isIdentity(NodeOp node);

/// The value that `value` is a copy of through any number of identities. The graph must be acyclic.
mlir::Value skipIdentities(mlir::Value value);

/// The value of the `Const` node that gives `value`, or null.
mlir::ElementsAttr getConstantValue(mlir::Value value);

bool isPlaceholder(NodeOp node);

/// Whether the node declares a ref or resource variable.
bool isVariable(NodeOp node);

inline mlir::Type getElement(mlir::Value value) {
  return mlir::cast<mlir::TensorType>(value.getType()).getElementType();
}

} // namespace sluice::graph
