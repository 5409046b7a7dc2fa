// Finds, in a flat entry, the tensors that a request's gradients and training name.
#pragma once

#include "compiler/graph/Flatten.h"
#include "compiler/graph/TensorLookup.h"

namespace sluice::graph {

class NamedTensors {
public:
  NamedTensors(RequestOp request, const TensorLookup &lookup) : request(request), lookup(lookup) {}

  /// Fetches those that the file's graph has, so that they are copied. `takeFetches` makes them inner tensors
  /// again.
  mlir::LogicalResult addFetches(Cut &cut);
  void takeFetches(FuncOp flattened);

  /// A name is that of an output or an input, of a tensor of the file's graph, or of a node in a function
  /// that has been inlined. Null after an error.
  mlir::Value find(llvm::StringRef name) const;
  /// Does nothing if the entry has that output.
  void addOutput(llvm::StringRef name, mlir::Value value) const;
  bool hasOutput(llvm::StringRef name) const;

private:
  mlir::Value findInFunctions(llvm::StringRef name) const;

  RequestOp request;
  const TensorLookup &lookup;
  FuncOp entry;
  llvm::SmallVector<llvm::StringRef> fetched;
  llvm::StringMap<mlir::Value> values;
};

} // namespace sluice::graph
