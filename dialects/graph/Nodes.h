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

/// An op without a record is `Unsupported`, and has no other trait.
const OpTraits &getTraits(mlir::MLIRContext *context, llvm::StringRef op);
const OpTraits &getTraits(NodeOp node);
inline bool has(NodeOp node, Trait trait) { return getTraits(node).has(trait); }

/// The input that a trait names. Null if it names none, or if the node, which may be malformed, lacks it.
mlir::Value findInput(NodeOp node, std::optional<int8_t> input);

/// Whether the node is `op` or its form for refs, such as `Switch` or `RefSwitch`.
bool isOp(NodeOp node, llvm::StringRef op);

/// Whether the node is such a form for refs.
bool isRefForm(NodeOp node);

/// Whether the node's output shares the buffer of its input, and so is no copy of a ref variable.
bool isView(NodeOp node);

/// Whether the node's outputs are its inputs, unchanged.
bool isIdentity(NodeOp node);

/// The value that `value` is a copy of through any number of identities. The graph must be acyclic.
mlir::Value skipIdentities(mlir::Value value);

/// The value of the `Const` node that gives `value`, or null.
mlir::ElementsAttr getConstantValue(mlir::Value value);

inline bool isPlaceholder(NodeOp node) { return has(node, Trait::Placeholder); }

/// Whether the node is there to be fed, with a default or without. Its attribute `shape` binds the caller.
inline bool expectsFeed(NodeOp node) {
  return isPlaceholder(node) || node.getOp() == "PlaceholderWithDefault";
}

inline bool isAddition(NodeOp node) { return llvm::is_contained({"Add", "AddN", "AddV2"}, node.getOp()); }

inline bool isCustomGradient(NodeOp node) { return node.getOp() == "_CustomGradient"; }

inline bool isVariable(NodeOp node) { return has(node, Trait::DeclaresVariable); }
inline bool isTable(NodeOp node) {
  return has(node, Trait::DeclaresTable) || has(node, Trait::DeclaresMutableTable);
}
inline bool isQueue(NodeOp node) { return has(node, Trait::DeclaresQueue); }
inline bool isReader(NodeOp node) { return has(node, Trait::DeclaresReader); }
inline bool isIterator(NodeOp node) { return has(node, Trait::DeclaresIterator); }

/// Whether the node gives a variable a new value that does not depend on the old one.
inline bool replacesVariable(NodeOp node) {
  return has(node, Trait::Assigns) && !has(node, Trait::Adds) && !has(node, Trait::Subtracts);
}

inline bool enqueues(NodeOp node) { return has(node, Trait::Enqueues) && !node.getInputs().empty(); }
/// The input that is a queue which the node takes items from, if any.
std::optional<unsigned> findDequeuedInput(NodeOp node);

/// See `kOpenInputsAttribute`.
bool isOpenInput(FuncOp entry, llvm::StringRef name);
void markOpenInput(FuncOp entry, llvm::StringRef name);

inline mlir::Type getElement(mlir::Value value) {
  return mlir::cast<mlir::TensorType>(value.getType()).getElementType();
}

} // namespace sluice::graph
