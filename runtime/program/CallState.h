// One `--call` of an executable.
#pragma once

#include "runtime/base/Error.h"
#include "runtime/base/Tensors.h"
#include "runtime/program/Batches.h"

namespace sluice::runtime {

inline Outcome toOutcome(sluice_status status) {
  return status == SLUICE_OK ? Outcome() : Problem{getLastError()};
}

/// The tensors of one call, which last from trip to trip so that their memory is reused.
class CallState {
public:
  /// `number` is that of the call on the command line.
  CallState(const PlannedCall &plan, const ProgramArguments &program, size_t number)
      : plan(plan), outputs(plan.entry->output_count), arrays(plan.sources.size()),
        inputs(plan.sources.size()) {
    for (sluice_tensor &input : inputs)
      addresses.push_back(&input);
    for (sluice_tensor &output : outputs)
      addresses.push_back(&output);
    if (plan.arguments->batch > 0)
      batches.emplace(plan, program, number);
  }
  CallState(CallState &&) = default;
  ~CallState() {
    for (sluice_tensor &output : outputs)
      releaseTensor(&output);
  }

  Outcome readInputs();
  /// Whether `--batch` can give all that is asked for. The inputs have been read.
  Outcome checkBatches() { return batches ? batches->prepare(arrays) : Outcome(); }
  Outcome startBatches(sluice_instance &instance) {
    return batches ? batches->start(instance, arrays) : Outcome();
  }
  Outcome make(sluice_instance &instance);
  /// An output's last value, or with `--batch` that of the epoch, unless rows are missing.
  std::optional<sluice_tensor> getResult(size_t index) {
    return batches ? batches->getJoined(index, outputs[index]) : outputs[index];
  }
  /// The last outputs, but a scalar mean is that of the epoch so far.
  std::vector<sluice_tensor> getProgress();
  Outcome writeOutputs();
  void printOutputs();
  void printTimes();

  const PlannedCall &plan;
  std::vector<sluice_tensor> outputs;
  std::optional<Batches> batches;
  int64_t timesMade = 0;
  bool hasInputs = false;
  /// Of the last time.
  sluice_status status = SLUICE_OK;

private:
  Outcome setInput(size_t index, Result<Array> array);

  std::vector<Array> arrays;
  std::vector<sluice_tensor> inputs;
  /// Of the inputs, then the outputs.
  std::vector<sluice_tensor *> addresses;
  std::vector<float> seconds;
};

} // namespace sluice::runtime
