// From the entries on the command line to `graph.request` ops.
#pragma once

#include "compiler/pipeline/Bindings.h"

namespace sluice {

/// The rank of an input that `sluice run` has been given.
struct RankHint {
  /// Empty for the only entry.
  std::string entry;
  std::string input;
  int64_t rank;
};

/// What all entries share.
struct RequestSettings {
  std::vector<Binding> bindings;
  std::vector<std::string> initializers;
  std::vector<RankHint> hints;
  bool startsRunners = false;
};

/// One for each signature of a SavedModel. For another file the error suggests flags.
llvm::Expected<std::vector<EntryOptions>> getDefaultEntries(const ImportedModel &model);

/// Adds the entries and the initializers to `module`, which is the model's own or a copy.
llvm::Error addRequests(mlir::ModuleOp module, const ImportedModel &model,
                        llvm::ArrayRef<EntryOptions> entries, const RequestSettings &settings);

} // namespace sluice
