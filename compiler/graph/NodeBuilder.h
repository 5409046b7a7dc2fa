// Adds nodes to the end of a function.
#pragma once

#include "dialects/graph/Signatures.h"

#include "mlir/IR/Builders.h"

namespace sluice::graph {

class NodeBuilder {
public:
  NodeBuilder(FuncOp function, SignatureTable &signatures)
      : builder(function.getBody()->getTerminator()), signatures(signatures) {}

  /// The signature gives the defaults, and the types and counts that the inputs imply.
  NodeOp add(llvm::StringRef op, const llvm::Twine &name, mlir::ValueRange inputs,
             llvm::ArrayRef<mlir::NamedAttribute> given = {});
  mlir::Value apply(llvm::StringRef op, const llvm::Twine &name, mlir::ValueRange inputs,
                    llvm::ArrayRef<mlir::NamedAttribute> settings = {}) {
    return add(op, name, inputs, settings).getResult(0);
  }
  mlir::Value addScalar(const llvm::Twine &name, mlir::Type element, double value);
  mlir::Value convert(mlir::Value value, mlir::Type element);
  /// A ref, or the handle of a resource.
  NodeOp addVariable(const llvm::Twine &name, mlir::RankedTensorType type, bool isResource);
  /// The node runs although no output needs it.
  void keep(NodeOp node);

  /// The setting for a list of tensors.
  mlir::Attribute listTypes(mlir::ValueRange values);

  mlir::OpBuilder builder;
  /// The effects of the new nodes follow those of the file's own.
  bool comesLast = true;

private:
  void deriveFromInputs(const Signature &signature, mlir::ValueRange inputs, mlir::NamedAttrList &settings);

  SignatureTable &signatures;
};

/// A tensor whose elements are all `value`.
mlir::ElementsAttr makeFilled(mlir::RankedTensorType type, double value);

} // namespace sluice::graph
