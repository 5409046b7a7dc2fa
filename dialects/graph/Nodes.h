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

NodeOp createNode(mlir::OpBuilder &builder, mlir::Location location, llvm::StringRef op, llvm::StringRef name,
                  mlir::ValueRange inputs, mlir::ValueRange after, mlir::TypeRange outputs,
                  llvm::ArrayRef<mlir::NamedAttribute> settings);
/// A node with one input, whose outputs have its type `T`.
NodeOp createUnaryNode(mlir::OpBuilder &builder, mlir::Location location, llvm::StringRef op,
                       llvm::StringRef name, mlir::Value input, mlir::ValueRange after = {});
NodeOp createConstant(mlir::OpBuilder &builder, mlir::Location location, llvm::StringRef name,
                      mlir::ElementsAttr value, mlir::ValueRange after = {});
/// A constant of rank 0.
mlir::ElementsAttr makeScalar(mlir::TypedAttr value);

/// `node 'dense/MatMul' (MatMul)`.
std::string describeNode(NodeOp node);

/// The node's name after those of the calls that it was inlined through, which is unique in an entry.
std::string getNodePath(NodeOp node);

/// Starts an error about a node. It is reported at the node's location, so no IR is printed.
mlir::InFlightDiagnostic emitNodeError(NodeOp node);

/// Reports attributes that are missing or of the wrong kind, and inputs of the wrong number or type.
mlir::LogicalResult checkAgainstSignature(NodeOp node, const Signature &signature);

/// The tensor type in a setting of kind `shape`, if there is such a setting.
mlir::TensorType getShapeSetting(NodeOp node, llvm::StringRef name);

/// Empty if the node has no such setting.
llvm::StringRef getTextSetting(NodeOp node, llvm::StringRef name);

void addSetting(NodeOp node, llvm::StringRef name, mlir::Attribute value);

/// Whether the node is `op` or its form for refs, such as `Switch` or `RefSwitch`.
bool isOp(NodeOp node, llvm::StringRef op);

/// Whether the node's output shares the buffer of its input, and so is no copy of a ref variable.
bool isView(NodeOp node);

/// Whether the node's outputs are its inputs, unchanged.
bool isIdentity(NodeOp node);

/// The value that `value` is a copy of through any number of identities. The graph must be acyclic.
mlir::Value skipIdentities(mlir::Value value);

/// The value of the `Const` node that gives `value`, or null.
mlir::ElementsAttr getConstantValue(mlir::Value value);

bool isPlaceholder(NodeOp node);

inline bool isCustomGradient(NodeOp node) { return node.getOp() == "_CustomGradient"; }

/// Whether the node declares a ref or resource variable.
bool isVariable(NodeOp node);

/// Whether the node declares a lookup table.
bool isTable(NodeOp node);

/// Whether the node declares a queue, a reader of files, or the iterator of a data set.
bool isQueue(NodeOp node);
bool isReader(NodeOp node);
bool isIterator(NodeOp node);

/// Whether the node puts items into the queue that is its input 0.
bool enqueues(NodeOp node);
/// The input that is a queue which the node takes items from, if any.
std::optional<unsigned> findDequeuedInput(NodeOp node);

inline mlir::Type getElement(mlir::Value value) {
  return mlir::cast<mlir::TensorType>(value.getType()).getElementType();
}

} // namespace sluice::graph
