// Generated code gives an input, an output or a variable its highest rank, with leading axes of size 1 in
// place of those that it lacks. These ops keep the true rank, which is what a host and a checkpoint see.
#include "runtime/core/Instance.h"
#include "runtime/ops/Call.h"

using namespace sluice::runtime;

SLUICE_OP(input_rank) {
  call.output<int64_t>(0).front() = call.context.getHostInput(call.integer(0)).rank;
  return true;
}

SLUICE_OP(set_output_rank) {
  const sluice_entry_info &entry = call.context.getEntry().info;
  for (int32_t index = 0; index < entry.output_count; ++index)
    if (entry.outputs[index].name == call.text(0) &&
        !call.context.outputRanks.push({index, static_cast<int32_t>(call.integer(1))}))
      return call.check(SLUICE_RESOURCE_EXHAUSTED);
  return true;
}

static int32_t findVariable(const Call &call) {
  const sluice_model &model = call.context.instance.model;
  int32_t index = 0;
  while (model.variables[index].info.name != call.text(0))
    ++index;
  return index;
}

SLUICE_OP(set_variable_rank) {
  call.context.instance.variables[findVariable(call)].openRank = static_cast<int32_t>(call.integer(1));
  return true;
}

SLUICE_OP(variable_rank) {
  int32_t index = findVariable(call);
  const sluice_instance &instance = call.context.instance;
  call.output<int64_t>(0).front() =
      std::ssize(instance.variables[index].getShape(instance.model.variables[index].info));
  return true;
}
