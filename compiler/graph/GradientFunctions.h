// Finds the function that computes a node's custom gradient, and the tensors that it needs.
#pragma once

#include "compiler/graph/TensorLookup.h"
#include "dialects/graph/Signatures.h"

#include <map>

namespace sluice::graph {

struct GradientFunction {
  /// It takes the gradients of the node's outputs and the captures, and gives a gradient for each target.
  FuncOp function;
  llvm::SmallVector<mlir::Value> targets;
  llvm::SmallVector<mlir::Value> captures;
  bool takesCapturesFirst = false;
};

class GradientFunctions {
public:
  GradientFunctions(mlir::SymbolTable &symbols, SignatureTable &signatures)
      : symbols(symbols), signatures(signatures) {}

  /// For a call of a function that has a gradient of its own, as TensorFlow 1's `Defun` gives it. Else empty.
  llvm::StringRef getNameForCallee(NodeOp call) const;
  std::optional<GradientFunction> findForCallee(NodeOp call) const;

  /// `name` is that of a gradient which a SavedModel holds, or of an op whose gradient is meant.
  std::optional<GradientFunction> findByName(NodeOp node, llvm::StringRef name);

private:
  std::optional<GradientFunction> findHeld(NodeOp node, mlir::DictionaryAttr held);
  std::optional<GradientFunction> borrowFromOp(NodeOp node, llvm::StringRef op);
  mlir::Value findCapture(NodeOp node, mlir::DictionaryAttr capture);
  mlir::Value findTensor(FuncOp function, llvm::StringRef name);
  NodeOp findVariableByKey(llvm::StringRef key) const;
  llvm::SmallVector<mlir::Value> findArguments(mlir::OpOperand &use) const;
  mlir::Value followInto(mlir::Value outer, FuncOp inner) const;

  mlir::SymbolTable &symbols;
  SignatureTable &signatures;
  std::map<mlir::Operation *, TensorLookup> lookups;
};

} // namespace sluice::graph
