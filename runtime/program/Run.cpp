#include "runtime/program/Run.h"

#include "runtime/core/Instance.h"
#include "runtime/core/SaveRestore.h"
#include "runtime/formats/StateFile.h"
#include "runtime/program/CallState.h"
#include "runtime/program/Log.h"
#include "runtime/program/Progress.h"
#include "runtime/program/RunFiles.h"
#include "runtime/program/Signals.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <csignal>

namespace sluice::runtime {

/// Without --repeat or --loop, a benchmark runs for this long.
static constexpr double kBenchmarkSeconds = 1.0;

Outcome shareOutcome(sluice_instance &instance, Outcome own) {
  if (!instance.job || (own && instance.job->hasShared(own->message.c_str())))
    return own;
  return toOutcome(instance.conclude(own ? fail(SLUICE_CANCELLED, "%s", own->message.c_str()) : SLUICE_OK));
}

namespace {
class Run {
public:
  Run(sluice_instance &instance, const ProgramArguments &arguments, std::span<const PlannedCall> plans);
  Ending run();

private:
  Outcome checkFiles();
  Outcome prepare();
  Outcome makeTrips();
  Outcome repeat(CallState &call);
  Outcome makeOnce(CallState &call);
  Outcome giveResults(CallState &call, int64_t made);
  Outcome save(const std::string &prefix, bool becomesLatest = true);
  Outcome saveAfterFailure();
  /// Makes `flag` true on all processes if it is on any.
  Outcome agree(bool &flag) { return toOutcome(instance.conclude(SLUICE_OK, &flag)); }
  bool stopsGently() const { return !arguments.save.empty() || !arguments.log.empty(); }

  sluice_instance &instance;
  const ProgramArguments &arguments;
  std::span<const PlannedCall> plans;
  std::vector<CallState> calls;
  std::optional<Log> log;
  Progress progress;
  int64_t callsMade = 0;
  int64_t savedAt = -1;
  /// Only process 0 has outputs.
  bool reports;
  bool stops = false;
  /// A call has failed after it had begun, and whether it had changed a variable by then.
  bool hasFailedCall = false;
  bool isHalfChanged = false;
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
    : instance(instance), arguments(arguments), plans(plans), progress(countCalls(arguments)),
      reports(instance.getRank() == 0) {
  for (const PlannedCall &plan : plans)
    calls.emplace_back(plan, arguments, calls.size());
}

Outcome Run::save(const std::string &prefix, bool becomesLatest) {
  savedAt = callsMade;
  for (const CallState &call : calls)
    if (Outcome problem = call.batches ? call.batches->remember(instance) : Outcome())
      return problem;
  if (log && callsMade > 0)
    log->publish();
  return toOutcome(saveInstance(instance, prefix.c_str(), becomesLatest));
}

/// A failed call may have left half its updates, or may have failed because the state has gone bad. So that
/// state takes the place of no checkpoint, and only a whole one takes the name that a good one would have.
Outcome Run::saveAfterFailure() {
  Path given("%s", arguments.save.c_str());
  bool isTaken = reports && (getIndexPath(given).isFile() || getStatePath(given).isFile());
  bool goesAside = hasFailedCall && (isHalfChanged || isTaken);
  for (bool *flag : {&goesAside, &isHalfChanged})
    if (Outcome problem = agree(*flag))
      return problem;
  std::string prefix = goesAside ? getFailedPrefix(arguments.save) : arguments.save;
  if (Outcome problem = save(prefix, /*becomesLatest=*/!goesAside))
    return problem;
  if (reports)
    std::fprintf(stderr,
                 "note: the state after %" PRId64 " calls%s is saved; --restore %s goes on from there\n",
                 callsMade, isHalfChanged ? " and a part of the failed one" : "", prefix.c_str());
  return std::nullopt;
}

Outcome Run::makeOnce(CallState &call) {
  instance.hasStored.store(false, std::memory_order_relaxed);
  int64_t started = instance.callsStarted;
  Outcome problem = call.make(instance);
  hasFailedCall = call.status != SLUICE_OK && instance.callsStarted > started;
  isHalfChanged = hasFailedCall && instance.hasStored.load(std::memory_order_relaxed);
  if (problem)
    return problem;
  ++callsMade;
  if (reports && progress.isDue())
    progress.show(callsMade, call.batches ? call.batches->getEpoch() : 0, *call.plan.entry,
                  call.getProgress());
  if (log)
    log->record(&call - calls.data(), call.outputs);
  return arguments.saveEvery > 0 && callsMade % arguments.saveEvery == 0 ? save(arguments.save) : Outcome();
}

Outcome Run::giveResults(CallState &call, int64_t made) {
  // A part of the rows must not pass for all.
  if (stops && (made == 0 || call.batches))
    return std::nullopt;
  if (made > 0) {
    if (printsResults(*call.plan.arguments, arguments) && !call.outputs.empty()) {
      progress.erase();
      call.printOutputs();
    }
    return call.writeOutputs();
  }
  progress.erase();
  std::fprintf(stderr, "note: entry '%s' is at the end of its data already%s\n", call.plan.entry->name,
               arguments.restore.empty() ? "" : "; --rewind restores without the place in the data");
  // The run that has reached the end may have written the outputs.
  for (const Assignment &output : call.plan.arguments->outputs)
    if (!Path("%s", output.value.c_str()).isFile())
      return Problem{"no call has been made, so there is nothing to write to " + output.value};
  return std::nullopt;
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
  for (bool hasTime = isTimed; made < count || hasTime; ++made) {
    stops = getStopSignal() != 0;
    if (Outcome failure = stopsGently() ? agree(stops) : Outcome())
      return failure;
    if (stops)
      break;
    Outcome problem = makeOnce(call);
    if (flags.repeat == CallArguments::kUntilEnd && call.status == SLUICE_OUT_OF_RANGE) {
      hasFailedCall = isHalfChanged = false;
      break;
    }
    if (problem)
      return problem;
    hasTime = isTimed && readClock() < deadline;
    if (Outcome failure = isTimed ? agree(hasTime) : Outcome())
      return failure;
  }
  return reports ? giveResults(call, made) : Outcome();
}

Outcome Run::makeTrips() {
  bool writesFiles =
      std::ranges::any_of(calls, [](const CallState &call) { return !call.plan.written.empty(); });
  for (int64_t trip = 0; trip < arguments.loop && !stops; ++trip) {
    for (size_t index = 0; index < calls.size() && !stops; ++index) {
      CallState &call = calls[index];
      // Inputs are read only now, because an earlier call may have written them, on process 0.
      if (Outcome problem = writesFiles ? toOutcome(instance.conclude(SLUICE_OK)) : Outcome())
        return problem;
      if (Outcome problem = !call.hasInputs || (writesFiles && trip > 0) ? call.readInputs() : Outcome())
        return problem;
      if (Outcome problem = repeat(call))
        return problem;
    }
    if (log)
      log->endRow();
  }
  return std::nullopt;
}

Outcome Run::checkFiles() {
  if (Outcome problem = checkInputFiles(plans); problem || !reports)
    return problem;
  // This makes the checkpoint's folder, which the other outputs may share.
  if (Outcome problem =
          arguments.save.empty() ? Outcome() : toOutcome(prepareSave(instance, arguments.save.c_str())))
    return problem;
  if (Outcome problem = checkFilesAreApart(arguments, plans))
    return problem;
  return checkOutputFiles(arguments);
}

/// All that can be refused is refused here, before any work is done.
Outcome Run::prepare() {
  if (!arguments.restore.empty()) {
    if (Outcome problem = toOutcome(restoreInstance(instance, arguments.restore.c_str(), arguments.rewinds)))
      return problem;
    if (reports && *getLastError())
      std::fprintf(stderr, "note: %s\n", getLastError());
  }
  if (Outcome problem = checkFiles())
    return problem;
  for (size_t index = 0; index < calls.size(); ++index) {
    if (!calls[index].batches || !canReadAhead(plans.first(index + 1)))
      continue;
    if (Outcome problem = calls[index].readInputs())
      return problem;
    if (Outcome problem = calls[index].checkBatches())
      return problem;
  }
  if (arguments.log.empty() || !reports)
    return std::nullopt;
  return log.emplace(plans).open(arguments.log, /*resumes=*/!arguments.restore.empty());
}

Ending Run::run() {
  stopAtOnceOnSignals();
  if (Outcome problem = shareOutcome(instance, prepare()))
    return {problem};
  if (stopsGently())
    stopGentlyOnSignals();
  Outcome problem = shareOutcome(instance, makeTrips());
  progress.erase();
  if (!arguments.save.empty() && savedAt != callsMade) {
    if (!problem)
      problem = save(arguments.save);
    else if (Outcome unsaved = callsMade > 0 ? saveAfterFailure() : Outcome(); unsaved && reports)
      std::fprintf(stderr, "error: the state cannot be saved: %s\n", unsaved->message.c_str());
  }
  // The rows before a failure are what explains it.
  if (Outcome unwritten = log && callsMade > 0 ? log->finish() : Outcome(); !problem)
    problem = shareOutcome(instance, unwritten);
  for (CallState &call : calls)
    if (reports)
      call.printTimes();
  if (!stops || problem)
    return {problem};
  if (reports)
    std::fprintf(stderr, "interrupted after %" PRId64 " calls%s%s\n", callsMade,
                 arguments.save.empty() ? "" : "; saved ", arguments.save.c_str());
  // The signal may have reached only another process.
  return {.signal = getStopSignal() != 0 ? getStopSignal() : SIGTERM};
}

Ending runCalls(sluice_instance &instance, const ProgramArguments &arguments,
                std::span<const PlannedCall> calls) {
  return Run(instance, arguments, calls).run();
}

} // namespace sluice::runtime
