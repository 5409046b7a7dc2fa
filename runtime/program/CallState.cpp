#include "runtime/program/CallState.h"

#include "runtime/core/Instance.h"
#include "runtime/formats/arrays/Elements.h"
#include "runtime/formats/arrays/Inputs.h"
#include "runtime/formats/arrays/Literal.h"
#include "runtime/formats/arrays/Npy.h"
#include "runtime/program/Progress.h"

#include <algorithm>
#include <cstdio>

namespace sluice::runtime {

Outcome CallState::setInput(size_t index, Result<Array> array) {
  if (!array)
    return Problem{std::string("input '") + plan.entry->inputs[index].name +
                   "': " + array.getProblem().message};
  Result<Array> converted = convertDefaultType(std::move(*array), plan.entry->inputs[index].dtype);
  if (!converted)
    return toOutcome(fail(SLUICE_INVALID_ARGUMENT, "input '%s' %s", plan.entry->inputs[index].name,
                          converted.getProblem().message.c_str()));
  arrays[index] = std::move(*converted);
  inputs[index] = arrays[index].asTensor();
  return std::nullopt;
}

Outcome CallState::readInputs() {
  // An array that has another name may well be meant for another input.
  OnlyArray only = inputs.size() == 1 ? OnlyArray::Always : OnlyArray::IfUnnamed;
  for (size_t index = 0; index < inputs.size(); ++index)
    if (plan.sources[index].front() != kIndexSource)
      if (Outcome problem = setInput(index, readInput(plan.sources[index], plan.entry->inputs[index], only)))
        return problem;
  hasInputs = true;
  return std::nullopt;
}

Outcome CallState::make(sluice_instance &instance) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (plan.sources[index].front() != kIndexSource)
      continue;
    Result<Array> count = parseLiteral(std::to_string(timesMade), plan.entry->inputs[index].dtype);
    count->shape.assign(plan.entry->inputs[index].rank, 1);
    if (Outcome problem = setInput(index, std::move(count)))
      return problem;
  }
  if (batches)
    batches->select(arrays, inputs);
  ++timesMade;
  double start = plan.arguments->benchmark ? readClock() : 0;
  status = instance.call(plan.index, addresses.data(), addresses.data() + inputs.size());
  if (plan.arguments->benchmark)
    seconds.push_back(static_cast<float>(readClock() - start));
  if (batches && status == SLUICE_OK)
    return batches->advance(instance.getRank() == 0 ? outputs : std::span<sluice_tensor>());
  return toOutcome(status);
}

std::vector<sluice_tensor> CallState::getProgress() {
  std::vector<sluice_tensor> shown = outputs;
  for (size_t index = 0; index < shown.size(); ++index)
    if (std::optional<sluice_tensor> result = shown[index].rank == 0 ? getResult(index) : std::nullopt)
      shown[index] = *result;
  return shown;
}

Outcome CallState::writeOutputs() {
  for (size_t index = 0; index < plan.written.size(); ++index)
    if (Outcome problem = writeNpy(plan.arguments->outputs[index].value, *getResult(plan.written[index])))
      return problem;
  return std::nullopt;
}

void CallState::printOutputs() {
  for (size_t index = 0; index < outputs.size(); ++index) {
    const char *name = plan.entry->outputs[index].name;
    if (std::optional<sluice_tensor> result = getResult(index))
      std::printf("%s %s =%s%s\n", name, describeType(result->dtype, result->shape, result->rank).c_str(),
                  result->rank > 1 ? "\n" : " ", formatLiteral(*result).c_str());
    else
      std::fprintf(stderr, "note: '%s' is not shown, because the run has resumed within its last epoch\n",
                   name);
  }
}

void CallState::printTimes() {
  if (seconds.empty())
    return;
  std::ranges::sort(seconds);
  auto milliseconds = [&](size_t percent) { return 1e3 * seconds[(seconds.size() - 1) * percent / 100]; };
  std::printf("%s: %zu calls; min %.4g ms, median %.4g ms, p99 %.4g ms, max %.4g ms\n", plan.entry->name,
              seconds.size(), milliseconds(0), milliseconds(50), milliseconds(99), milliseconds(100));
}

} // namespace sluice::runtime
