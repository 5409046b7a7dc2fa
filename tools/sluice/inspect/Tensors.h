// The types of a graph's tensors, as far as the file or the compiler can tell.
#pragma once

#include "tools/sluice/inspect/Suggestions.h"

namespace sluice::inspect {

class TensorTypes {
public:
  /// Takes the shapes that a suggestion's trial has inferred.
  void learn(const Suggestion &suggestion);
  /// Infers those of other tensors. It adds nodes to the graph.
  void probe(llvm::ArrayRef<mlir::Value> tensors, const Roles &roles, const Suggester &suggester);

  TensorRow describe(mlir::Value tensor) const { return describe(tensor, getTensorPath(tensor)); }
  TensorRow describe(mlir::Value tensor, const std::string &path) const;
  /// With the sizes that the graph was built for, although they do not bind the caller.
  TensorRow describeInput(mlir::Value tensor) const;
  const ShapeMap &getShapes() const { return shapes; }

private:
  ShapeMap shapes;
};

/// A pattern without a wildcard matches any name that holds it.
llvm::Expected<std::function<bool(llvm::StringRef)>> makeMatcher(llvm::ArrayRef<std::string> patterns);

} // namespace sluice::inspect
