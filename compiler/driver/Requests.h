// From the entries on the command line to `graph.request` ops.
#pragma once

#include "compiler/driver/Options.h"
#include "compiler/import/Import.h"

namespace sluice {

/// The rank of an input that `sluice run` has been given.
struct RankHint {
  /// Empty for the only entry.
  std::string entry;
  std::string input;
  int64_t rank;
};

/// One for each signature of a SavedModel. For another file the error suggests flags.
llvm::Expected<std::vector<EntryOptions>> getDefaultEntries(const ImportedModel &model);

/// Adds the entries, and the model's initializer, to `module`, which is the model's own or a copy.
llvm::Error addRequests(mlir::ModuleOp module, const ImportedModel &model,
                        llvm::ArrayRef<EntryOptions> entries, llvm::ArrayRef<RankHint> hints);

} // namespace sluice
