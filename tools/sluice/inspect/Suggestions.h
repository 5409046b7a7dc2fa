// Finds flags with which a model compiles, by trying them.
#pragma once

#include "compiler/pipeline/Trial.h"
#include "compiler/pipeline/guess/Roles.h"
#include "tools/sluice/inspect/Report.h"

namespace sluice::inspect {

struct Suggestion {
  /// The flags that make the entries, for a model of this format.
  std::vector<std::string> getFlags(const ImportedModel &model) const;

  std::vector<EntryOptions> entries;
  RequestSettings settings;
  /// The settings whose defaults are for training, with their values for inference.
  std::vector<NamedValue> bindings;
  std::vector<std::string> notes;
  /// Of those entries together.
  Trial trial;
};

class Suggester {
public:
  Suggester(const ImportedModel &model, const Roles &roles, std::vector<Binding> assets)
      : model(model), roles(roles), assets(std::move(assets)) {}

  /// The signatures, if any of them compiles; else an entry for the likely outputs. Empty if there are none.
  std::optional<Suggestion> suggestInference() const;
  std::optional<Suggestion> suggestTraining() const;

  /// An entry that is fed all that it needs.
  EntryOptions makeEntry(llvm::StringRef name, mlir::ValueRange fetches, mlir::ValueRange targets) const;
  /// Adds the initializers and the ranks that the entries lack.
  Suggestion complete(std::vector<EntryOptions> entries) const;

private:
  Suggestion suggestSignatures() const;
  std::optional<Suggestion> suggestEntries() const;
  bool addInitializers(Suggestion &suggestion) const;
  void guessRanks(Suggestion &suggestion, size_t index) const;

  const ImportedModel &model;
  const Roles &roles;
  std::vector<Binding> assets;
};

} // namespace sluice::inspect
