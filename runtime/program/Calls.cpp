#include "runtime/program/Calls.h"

#include "runtime/formats/arrays/Inputs.h"

#include "runtime/formats/Names.h"
#include <algorithm>

namespace sluice::runtime {

static void appendToList(std::string &list, const char *name) {
  list += list.empty() ? "" : ", ";
  list += name;
}

static Result<int32_t> findEntry(const sluice_model &model, const std::string &name) {
  std::string known;
  for (int32_t index = 0; index < model.entry_count; ++index) {
    const char *own = model.entries[index].info.name;
    if (name.empty() ? model.entry_count == 1 || own == kDefaultEntry : name == own)
      return index;
    appendToList(known, own);
  }
  if (name.empty())
    return Problem{"choose an entry with --call: " + known};
  return Problem{"there is no entry '" + name + "'; the entries are: " + known};
}

static Result<size_t> findTensor(const sluice_entry_info &entry, const char *role,
                                 std::span<const sluice_tensor_info> tensors, std::span<const int32_t> order,
                                 const std::string &name) {
  auto found = std::ranges::find_if(tensors, [&](const auto &tensor) { return name == tensor.name; });
  if (found == tensors.end())
    found =
        std::ranges::find_if(tensors, [&](const auto &tensor) { return isSameTensor(name, tensor.name); });
  if (found != tensors.end())
    return static_cast<size_t>(found - tensors.begin());
  std::string known;
  for (size_t position = 0; position < order.size(); ++position) {
    if (name == std::to_string(position))
      return static_cast<size_t>(order[position]);
    appendToList(known, tensors[order[position]].name);
  }
  return Problem{std::string("entry '") + entry.name + "' has no " + role + " '" + name +
                 "'; it has: " + (known.empty() ? "none" : known)};
}

Result<PlannedCall> planCall(const sluice_model &model, std::span<const EntryUsage> usage,
                             const CallArguments &arguments) {
  Result<int32_t> index = findEntry(model, arguments.entry);
  if (!index)
    return index.getProblem();
  const sluice_entry_info &entry = model.entries[*index].info;
  PlannedCall call = {&arguments, *index, &entry, &usage[*index]};
  call.sources.resize(entry.input_count);
  for (const Assignment &input : arguments.inputs) {
    Result<size_t> position =
        findTensor(entry, "input", getInputs(entry), call.usage->inputOrder, input.name);
    if (!position)
      return position.getProblem();
    std::vector<std::string> &sources = call.sources[*position];
    sources.push_back(input.value);
    const sluice_tensor_info &info = entry.inputs[*position];
    if (sources.size() > 1 && (info.rank == 0 || !namesBytes(sources.front()) || !namesBytes(sources.back())))
      return Problem{std::string("input '") + info.name + "' is given twice"};
  }
  for (int32_t input = 0; input < entry.input_count; ++input)
    if (call.sources[input].empty())
      return Problem{std::string("entry '") + entry.name + "' needs --input " + entry.inputs[input].name +
                     "=FILE.npy, of type " + describeType(entry.inputs[input])};
  for (const Assignment &output : arguments.outputs) {
    Result<size_t> position =
        findTensor(entry, "output", getOutputs(entry), call.usage->outputOrder, output.name);
    if (!position)
      return position.getProblem();
    call.written.push_back(*position);
  }
  return call;
}

} // namespace sluice::runtime
