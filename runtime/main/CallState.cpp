#include "runtime/main/CallState.h"

#include "runtime/core/Instance.h"
#include "runtime/main/Inputs.h"
#include "runtime/main/Literal.h"
#include "runtime/main/Npy.h"
#include "runtime/main/Progress.h"

#include <algorithm>
#include <cstdio>

namespace sluice::runtime {

Outcome CallState::setInput(size_t index, Result<Array> array) {
  if (!array)
    return Problem{std::string("input '") + plan.entry->inputs[index].name +
                   "': " + array.getProblem().message};
  arrays[index] = std::move(*array);
  inputs[index] = arrays[index].asTensor();
  return std::nullopt;
}

Outcome CallState::readInputs() {
  for (size_t index = 0; index < inputs.size(); ++index)
    if (plan.sources[index] != kIndexSource)
      if (Outcome problem = setInput(index, readInput(plan.sources[index], plan.entry->inputs[index])))
        return problem;
  return std::nullopt;
}

Outcome CallState::make(sluice_instance &instance) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (plan.sources[index] != kIndexSource)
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
    batches->advance(instance.getRank() == 0 ? outputs : std::span<sluice_tensor>());
  return toOutcome(status);
}

Outcome CallState::writeOutputs() {
  std::vector<sluice_tensor> results = plan.written.empty() ? outputs : getResults();
  for (size_t index = 0; index < plan.written.size(); ++index)
    if (Outcome problem = writeNpy(plan.arguments->outputs[index].value, results[plan.written[index]]))
      return problem;
  return std::nullopt;
}

void CallState::printOutputs() {
  std::vector<sluice_tensor> results = getResults();
  for (size_t index = 0; index < results.size(); ++index) {
    const sluice_tensor &result = results[index];
    std::printf("%s %s =%s%s\n", plan.entry->outputs[index].name,
                describeType(result.dtype, result.shape, result.rank).c_str(), result.rank > 1 ? "\n" : " ",
                formatLiteral(result).c_str());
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
