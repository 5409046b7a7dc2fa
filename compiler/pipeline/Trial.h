// Takes a copy of a model through the phases that can refuse it, and prints nothing.
#pragma once

#include "compiler/pipeline/Requests.h"
#include "dialects/common/Interface.h"

#include "llvm/ADT/StringSet.h"

namespace sluice {

/// By `node:port`, where an inlined node has the names of its calls before its own.
using ShapeMap = llvm::StringMap<llvm::SmallVector<int64_t>>;

struct Trial {
  /// The first one. Empty if the entries can be compiled.
  std::string error;
  /// The entries as `prune` leaves them. Null if that has failed.
  mlir::OwningOpRef<mlir::ModuleOp> pruned;
  /// The fed nodes that are taken as scalars only for want of a rank.
  llvm::StringSet<> assumedScalars;
  /// Of the tensors that were lowered before any error.
  ShapeMap shapes;
  /// By the inputs' names, with the sizes that the entries check for.
  ShapeMap inputShapes;
  /// Empty after an error.
  llvm::SmallVector<EntryInterface> entries;
};

Trial tryToCompile(const ImportedModel &model, llvm::ArrayRef<EntryOptions> entries,
                   const RequestSettings &settings);

/// The key of a node's output in a `ShapeMap`.
std::string getTensorPath(mlir::Value tensor);

} // namespace sluice
