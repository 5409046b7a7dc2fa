// The calls on a command line, with their names found in the model.
#pragma once

#include "runtime/formats/Usage.h"
#include "runtime/program/Arguments.h"
#include "sluice_rt.h"

namespace sluice::runtime {

struct PlannedCall {
  const CallArguments *arguments = nullptr;
  int32_t index = 0;
  const sluice_entry_info *entry = nullptr;
  const EntryUsage *usage = nullptr;
  /// What each input of the entry is given as: one source, or several of the form `@FILE`.
  std::vector<std::vector<std::string>> sources;
  /// The output that each `--output` names.
  std::vector<size_t> written;
};

Result<PlannedCall> planCall(const sluice_model &model, std::span<const EntryUsage> usage,
                             const CallArguments &arguments);

inline std::span<const sluice_tensor_info> getInputs(const sluice_entry_info &entry) {
  return {entry.inputs, static_cast<size_t>(entry.input_count)};
}

inline std::span<const sluice_tensor_info> getOutputs(const sluice_entry_info &entry) {
  return {entry.outputs, static_cast<size_t>(entry.output_count)};
}

} // namespace sluice::runtime
