#include "runtime/main/Run.h"

#include "runtime/checkpoint/SaveRestore.h"
#include "runtime/core/Instance.h"
#include "runtime/main/CallState.h"
#include "runtime/main/Log.h"
#include "runtime/main/Progress.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>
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

namespace {
class Run {
public:
  Run(sluice_instance &instance, const ProgramArguments &arguments, std::span<const PlannedCall> plans);
  Outcome run();

private:
  Outcome makeTrips();
  Outcome repeat(CallState &call);
  Outcome makeOnce(CallState &call);
  Outcome save();
  /// Makes `flag` true on all ranks if it is on any.
  Outcome agree(bool &flag) { return toOutcome(instance.conclude(SLUICE_OK, &flag)); }
  bool stopsGently() const { return !arguments.save.empty() || !arguments.log.empty(); }

  sluice_instance &instance;
  const ProgramArguments &arguments;
  std::vector<CallState> calls;
  std::optional<Log> log;
  Progress progress;
  int64_t callsMade = 0;
  int64_t savedAt = -1;
  /// Only rank 0 has outputs.
  bool reports;
  bool stops = false;
};
} // namespace

/// Infinite if it is not known.
static double countCalls(const ProgramArguments &arguments) {
  double calls = 0;
  for (const CallArguments &call : arguments.calls) {
    if (call.benchmark)
      return 0;
    bool isOpen = call.repeat == CallArguments::kUntilEnd || call.batch > 0;
    calls += isOpen ? INFINITY : static_cast<double>(std::max<int64_t>(call.repeat, 1));
  }
  return calls * static_cast<double>(arguments.loop);
}

Run::Run(sluice_instance &instance, const ProgramArguments &arguments, std::span<const PlannedCall> plans)
    : instance(instance), arguments(arguments), progress(countCalls(arguments)),
      reports(instance.getRank() == 0) {
  for (const PlannedCall &plan : plans)
    calls.emplace_back(plan, calls.size());
  if (!arguments.log.empty() && reports)
    log.emplace(arguments.log, plans);
}

Outcome Run::save() {
  if (arguments.save.empty() || std::exchange(savedAt, callsMade) == callsMade)
    return std::nullopt;
  for (const CallState &call : calls)
    if (Outcome problem = call.batches ? call.batches->remember(instance) : Outcome())
      return problem;
  return toOutcome(saveInstance(instance, arguments.save.c_str()));
}

Outcome Run::makeOnce(CallState &call) {
  if (Outcome problem = call.make(instance))
    return problem;
  ++callsMade;
  if (reports && progress.isDue())
    progress.show(callsMade, call.batches ? call.batches->getEpoch() : 0, *call.plan.entry,
                  call.getResults(/*includesRows=*/false));
  if (log)
    log->record(&call - calls.data(), call.outputs);
  return arguments.saveEvery > 0 && callsMade % arguments.saveEvery == 0 ? save() : Outcome();
}

Outcome Run::repeat(CallState &call) {
  const CallArguments &flags = *call.plan.arguments;
  if (Outcome problem = call.startBatches(instance))
    return problem;
  int64_t count = call.batches ? call.batches->countLeft() : std::max<int64_t>(flags.repeat, 1);
  if (call.batches)
    progress.expect(static_cast<double>(callsMade + count));
  bool isTimed = flags.benchmark && flags.repeat == 0 && !call.batches && arguments.loop == 1;
  double deadline = isTimed ? readClock() + kBenchmarkSeconds : 0;
  int64_t made = 0;
  bool hasTime = isTimed;
  while ((made < count || hasTime) && !stops) {
    Outcome problem = makeOnce(call);
    if (flags.repeat == CallArguments::kUntilEnd && call.status == SLUICE_OUT_OF_RANGE)
      break;
    if (problem)
      return problem;
    ++made;
    hasTime = isTimed && readClock() < deadline;
    stops = isInterrupted != 0;
    if (Outcome failure = isTimed ? agree(hasTime) : Outcome())
      return failure;
    if (Outcome failure = stopsGently() ? agree(stops) : Outcome())
      return failure;
  }
  if (!reports)
    return std::nullopt;
  if (made == 0) {
    progress.erase();
    std::fprintf(stderr, "note: entry '%s' is at the end of its data already%s\n", call.plan.entry->name,
                 arguments.restore.empty() ? "" : "; --rewind restores without the place in the data");
    return std::nullopt;
  }
  if (flags.outputs.empty() && !flags.benchmark && !log && !call.outputs.empty()) {
    progress.erase();
    call.printOutputs();
  }
  return call.writeOutputs();
}

Outcome Run::makeTrips() {
  bool writesFiles =
      std::ranges::any_of(calls, [](const CallState &call) { return !call.plan.written.empty(); });
  for (int64_t trip = 0; trip < arguments.loop && !stops; ++trip) {
    for (size_t index = 0; index < calls.size() && !stops; ++index) {
      // Inputs are read only now, because an earlier call may have written them, on rank 0.
      if (Outcome problem = writesFiles ? toOutcome(instance.conclude(SLUICE_OK)) : Outcome())
        return problem;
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
    if (Outcome problem = toOutcome(restoreInstance(instance, arguments.restore.c_str(), arguments.rewinds)))
      return problem;
  if (stopsGently())
    stopGentlyOnSignals();
  Outcome problem = makeTrips();
  progress.erase();
  if (!problem)
    problem = save();
  // The rows before a failure are what explains it.
  if (Outcome unwritten = log && callsMade > 0 ? log->finish() : Outcome(); !problem)
    problem = unwritten;
  if (!reports)
    return problem;
  for (CallState &call : calls)
    call.printTimes();
  if (stops && !problem)
    std::fprintf(stderr, "interrupted after %" PRId64 " calls%s%s\n", callsMade,
                 arguments.save.empty() ? "" : "; saved ", arguments.save.c_str());
  return problem;
}

Outcome runCalls(sluice_instance &instance, const ProgramArguments &arguments,
                 std::span<const PlannedCall> calls) {
  return Run(instance, arguments, calls).run();
}

} // namespace sluice::runtime
