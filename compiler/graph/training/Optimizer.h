// The updates of TensorFlow 1's optimisers, as the nodes that those would have made.
#pragma once

#include "compiler/graph/NodeBuilder.h"
#include "compiler/graph/training/Trainable.h"

namespace sluice::graph {

class Optimizer {
public:
  /// `settings` has the `kind` and all its parameters.
  Optimizer(mlir::DictionaryAttr settings, NodeBuilder &nodes, mlir::SymbolTable &symbols)
      : settings(settings), kind(settings.getAs<mlir::StringAttr>("kind")), nodes(nodes), symbols(symbols) {}

  /// Adam and its kin move every weight in every step, and so does a constraint. Rows save those nothing.
  bool takesRows(const Trainable &weights) const;

  /// With `indices`, which are distinct, the gradient has only those rows. The rate has the variable's type.
  void update(const Trainable &weights, mlir::Value rate, mlir::Value gradient, mlir::Value indices);
  /// After all updates.
  void finish();

private:
  double get(llvm::StringRef parameter) const {
    return settings.getAs<mlir::FloatAttr>(parameter).getValueAsDouble();
  }
  mlir::Value addState(const llvm::Twine &name, mlir::RankedTensorType type, double first, bool isResource);
  mlir::Value readPower(size_t index);

  mlir::DictionaryAttr settings;
  llvm::StringRef kind;
  NodeBuilder &nodes;
  mlir::SymbolTable &symbols;
  /// Of Adam's two decays: the variable, and its value at the start.
  std::pair<mlir::Value, mlir::Value> powers[2];
};

} // namespace sluice::graph
