#include "runtime/main/Run.h"

#include "runtime/checkpoint/SaveRestore.h"
#include "runtime/core/Error.h"
#include "runtime/core/Instance.h"
#include "runtime/core/Tensors.h"
#include "runtime/main/Inputs.h"
#include "runtime/main/Literal.h"
#include "runtime/main/Log.h"
#include "runtime/main/Npy.h"
#include "runtime/main/Progress.h"

#include <algorithm>
#include <cinttypes>
#include <csignal>

namespace sluice::runtime {

/// Without --repeat or --loop, a benchmark runs for this long.
static constexpr double kBenchmarkSeconds = 1.0;

static volatile std::sig_atomic_t isInterrupted = 0;

/// A second signal ends the program at once.
static void stopGentlyOnSignals() {
  struct sigaction action = {};
  action.sa_handler = [](int) { isInterrupted = 1; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (int signal : {SIGINT, SIGTERM})
    sigaction(signal, &action, nullptr);
}

static Outcome toOutcome(sluice_status status) {
  return status == SLUICE_OK ? Outcome() : Problem{getLastError()};
}

namespace {
/// The tensors of one call, which last from trip to trip so that their memory is reused.
class CallState {
public:
  explicit CallState(const PlannedCall &plan)
      : plan(plan), outputs(plan.entry->output_count), arrays(plan.sources.size()),
        inputs(plan.sources.size()) {
    for (sluice_tensor &input : inputs)
      addresses.push_back(&input);
    for (sluice_tensor &output : outputs)
      addresses.push_back(&output);
  }
  CallState(CallState &&) = default;
  ~CallState() {
    for (sluice_tensor &output : outputs)
      releaseTensor(&output);
  }

  Outcome readInputs();
  Outcome make(sluice_instance &instance);
  Outcome writeOutputs() const;
  void printOutputs() const;
  void printTimes();

  const PlannedCall &plan;
  std::vector<sluice_tensor> outputs;
  int64_t timesMade = 0;

private:
  Outcome setInput(size_t index, Result<Array> array);

  std::vector<Array> arrays;
  std::vector<sluice_tensor> inputs;
  /// Of the inputs, then the outputs.
  std::vector<sluice_tensor *> addresses;
  std::vector<float> seconds;
};

class Run {
public:
  Run(sluice_instance &instance, const ProgramArguments &arguments, std::span<const PlannedCall> plans);
  Outcome run();

private:
  Outcome makeTrips();
  Outcome repeat(CallState &call);
  Outcome save();

  sluice_instance &instance;
  const ProgramArguments &arguments;
  std::vector<CallState> calls;
  std::optional<Log> log;
  Progress progress;
  int64_t callsMade = 0;
  int64_t savedAt = -1;
};
} // namespace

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
      if (Outcome problem = setInput(index, readInput(plan.sources[index], plan.entry->inputs[index].dtype)))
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
  ++timesMade;
  double start = plan.arguments->benchmark ? readClock() : 0;
  sluice_status status = instance.call(plan.index, addresses.data(), addresses.data() + inputs.size());
  if (plan.arguments->benchmark)
    seconds.push_back(static_cast<float>(readClock() - start));
  return toOutcome(status);
}

Outcome CallState::writeOutputs() const {
  for (size_t index = 0; index < plan.written.size(); ++index)
    if (Outcome problem = writeNpy(plan.arguments->outputs[index].value, outputs[plan.written[index]]))
      return problem;
  return std::nullopt;
}

void CallState::printOutputs() const {
  for (size_t index = 0; index < outputs.size(); ++index) {
    const sluice_tensor &result = outputs[index];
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

static double countCalls(const ProgramArguments &arguments) {
  double calls = 0;
  for (const CallArguments &call : arguments.calls) {
    if (call.benchmark)
      return 0;
    calls += static_cast<double>(std::max<int64_t>(call.repeat, 1));
  }
  return calls * static_cast<double>(arguments.loop);
}

Run::Run(sluice_instance &instance, const ProgramArguments &arguments, std::span<const PlannedCall> plans)
    : instance(instance), arguments(arguments), progress(countCalls(arguments)) {
  for (const PlannedCall &plan : plans)
    calls.emplace_back(plan);
  if (!arguments.log.empty())
    log.emplace(arguments.log, plans);
}

Outcome Run::save() {
  if (arguments.save.empty() || std::exchange(savedAt, callsMade) == callsMade)
    return std::nullopt;
  return toOutcome(saveInstance(instance, arguments.save.c_str()));
}

Outcome Run::repeat(CallState &call) {
  const CallArguments &flags = *call.plan.arguments;
  bool isTimed = flags.benchmark && flags.repeat == 0 && arguments.loop == 1;
  double deadline = isTimed ? readClock() + kBenchmarkSeconds : 0;
  int64_t count = 0;
  do {
    if (Outcome problem = call.make(instance))
      return problem;
    progress.update(++callsMade, *call.plan.entry, call.outputs);
    if (log)
      log->record(&call - calls.data(), call.outputs);
    if (arguments.saveEvery > 0 && callsMade % arguments.saveEvery == 0)
      if (Outcome problem = save())
        return problem;
  } while (!isInterrupted && (isTimed ? readClock() < deadline : ++count < flags.repeat));

  if (flags.outputs.empty() && !flags.benchmark && !log && !call.outputs.empty()) {
    progress.erase();
    call.printOutputs();
  }
  return call.writeOutputs();
}

Outcome Run::makeTrips() {
  bool writesFiles =
      std::ranges::any_of(calls, [](const CallState &call) { return !call.plan.written.empty(); });
  for (int64_t trip = 0; trip < arguments.loop && !isInterrupted; ++trip) {
    for (size_t index = 0; index < calls.size() && !isInterrupted; ++index) {
      // Inputs are read only now, because an earlier call may have written them.
      if (Outcome problem = trip == 0 || writesFiles ? calls[index].readInputs() : Outcome())
        return problem;
      if (Outcome problem = repeat(calls[index]))
        return problem;
    }
    if (log)
      log->endRow();
  }
  return std::nullopt;
}

Outcome Run::run() {
  if (Outcome problem = log ? log->getProblem() : Outcome())
    return problem;
  if (!arguments.restore.empty())
    if (Outcome problem = toOutcome(restoreInstance(instance, arguments.restore.c_str())))
      return problem;
  if (!arguments.save.empty() || log)
    stopGentlyOnSignals();
  Outcome problem = makeTrips();
  progress.erase();
  if (!problem)
    problem = save();
  // The rows before a failure are what explains it.
  if (Outcome unwritten = log && callsMade > 0 ? log->finish() : Outcome(); !problem)
    problem = unwritten;
  for (CallState &call : calls)
    call.printTimes();
  if (isInterrupted && !problem)
    std::fprintf(stderr, "interrupted after %" PRId64 " calls%s%s\n", callsMade,
                 arguments.save.empty() ? "" : "; saved ", arguments.save.c_str());
  return problem;
}

Outcome runCalls(sluice_instance &instance, const ProgramArguments &arguments,
                 std::span<const PlannedCall> calls) {
  return Run(instance, arguments, calls).run();
}

} // namespace sluice::runtime
