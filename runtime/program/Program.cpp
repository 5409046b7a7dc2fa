#include "runtime/program/Program.h"

#include "runtime/base/Error.h"
#include "runtime/core/Instance.h"
#include "runtime/formats/arrays/Array.h"
#include "runtime/program/Profiling.h"
#include "runtime/program/Run.h"
#include "runtime/program/RunFiles.h"
#include "runtime/program/Watch.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>

namespace sluice::runtime {

static constexpr int kFailure = 1;
static constexpr int kWrongFlags = 2;
/// As a shell reports a process that a signal has ended.
static constexpr int kSignalled = 128;

static constexpr const char *kFlagsHelp = R"(
  --call ENTRY          run this entry; calls run in order on one instance (default: the only one,
                        or serving_default)
  --input NAME=F.npy    give an input; also a literal such as 'x=[[1,2],[3,4]]', @FILE for a file's bytes
                        as a string (repeat it for several), @index for the number of times that the call has
                        been made, F.npz or F.npz:KEY, or an image: F.png, F.jpg, or F.jpg:-1..1 for another
                        range than 0..255. In place of NAME, 0, 1, ... count in the order shown below
  --output NAME=F.npy   write an output; without any --output the results are printed
  --repeat N|all        make the call N times, or until its input ends, and keep the last results
  --batch N             walk the rows of the .npy inputs, N at a time, and give the results for all rows
  --epochs N            go through those rows N times
  --shuffle             in another order each time
  --benchmark           print the time of a call (without --repeat, it is repeated for a second)

  --loop N              go through the whole list of calls N times
  --log F.csv           record every scalar output in a table, and print no results; - is the standard output.
                        With --restore, the table goes on
  --restore CHECKPOINT  first give the variables the values in a checkpoint
  --rewind              but start at the beginning of the data
  --save PREFIX         write a checkpoint at the end, also after a failure, Ctrl-C, SIGTERM or SIGHUP
  --save-every N        also write it after every N calls
  --seed N              fix the random ops that have no seed (default: the checkpoint's seed, or a fresh one)
  --threads N           use at most N threads (default: one per available processor)
  --trace F.json        where a program compiled with --profile writes its trace (default: trace.json)
  --watch-dir FOLDER    where a program compiled with --watch writes its tensors (default: watch)
  --help                show this text
)";

static void printPorts(const char *role, const sluice_tensor_info *ports, std::span<const int32_t> order,
                       std::span<const PortScale> scales) {
  for (int32_t index : order)
    std::printf("  %-6s  %s  %s%s\n", role, ports[index].name, describeType(ports[index]).c_str(),
                scales[index].describe("  ").c_str());
}

static void printHelp(const sluice_model &model, std::span<const EntryUsage> usage, const char *program) {
  std::printf("usage: %s [flags] [--call ENTRY [--input NAME=F.npy]... [--output NAME=F.npy]...\n"
              "       [--repeat N] [--benchmark]]...\n%s",
              program, kFlagsHelp);
  if (model.gpu)
    std::printf("\ntarget cuda: an NVIDIA GPU of sm_%d or later\n", model.gpu->capability);
  else
    std::printf("\ntarget cpu\n");
  for (int32_t index = 0; index < model.entry_count; ++index) {
    const sluice_entry_info &entry = model.entries[index].info;
    std::printf("\nentry %s\n", entry.name);
    printPorts("input", entry.inputs, usage[index].inputOrder, usage[index].inputScales);
    printPorts("output", entry.outputs, usage[index].outputOrder, usage[index].outputScales);
  }
  for (int32_t index = 0; const sluice_tensor_info *variable = describeVariable(model, index); ++index)
    std::printf("%s  %s  %s\n", index == 0 ? "\nvariables\n" : "", variable->name,
                describeType(*variable).c_str());
}

static int report(const Problem &problem, int status) {
  std::fprintf(stderr, "error: %s\n", problem.message.c_str());
  if (status == kWrongFlags)
    std::fputs("note: --help lists the flags, entries, inputs and outputs\n", stderr);
  return status;
}

static Outcome finishOutput(sluice_instance &instance, const ProgramArguments &arguments) {
  if (Outcome problem = finishProfile ? finishProfile(instance, getTracePath(arguments)) : Outcome())
    return problem;
  if (std::fflush(stdout) != 0 || std::ferror(stdout))
    return Problem{std::string("cannot write the results: ") + std::strerror(errno)};
  return std::nullopt;
}

static int runOnInstance(const sluice_model &model, const ProgramArguments &arguments,
                         std::span<const PlannedCall> calls) {
  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  options.threads = arguments.threads;
  options.seed = arguments.seed;
  options.timeout_ms = SLUICE_NEVER_WAIT;
  options.allows_capture = 1;
  if (!arguments.watchFolder.empty())
    watchFolder = arguments.watchFolder.c_str();
  sluice_instance *instance = nullptr;
  if (sluice_instance::create(model, &options, &instance) != SLUICE_OK)
    return report({getLastError()}, kFailure);
  bool reports = instance->getRank() == 0;
  auto [problem, signal] = runCalls(*instance, arguments, calls);
  if (!problem)
    problem = shareOutcome(*instance, reports ? finishOutput(*instance, arguments) : Outcome());
  sluice_instance::destroy(instance);
  if (problem && reports)
    report(*problem, kFailure);
  if (signal != 0)
    return kSignalled + signal;
  return problem ? kFailure : 0;
}

int runProgram(const sluice_model &model, std::span<const EntryUsage> usage, int argc,
               const char *const *argv) {
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  Result<ProgramArguments> arguments = parseProgramArguments(words);
  if (!arguments)
    return report(arguments.getProblem(), kWrongFlags);
  if (arguments->help) {
    printHelp(model, usage, argv[0]);
    return 0;
  }
  if (!arguments->trace.empty() && !finishProfile)
    return report({"--trace needs a program that was compiled with --profile"}, kWrongFlags);
  if (arguments->needsRunners && countRunners(model) == 0)
    return report({"--queue-runners is a flag of the compiler, and this program was compiled without it"},
                  kWrongFlags);
  // A write to a closed pipe, or past a limit, then fails like any other, and leaves no temporary file.
  for (int signal : {SIGPIPE, SIGXFSZ})
    std::signal(signal, SIG_IGN);
  std::vector<PlannedCall> calls;
  for (const CallArguments &written : arguments->calls) {
    Result<PlannedCall> call = planCall(model, usage, written);
    if (!call)
      return report(call.getProblem(), kWrongFlags);
    calls.push_back(std::move(*call));
  }
  return runOnInstance(model, *arguments, calls);
}

} // namespace sluice::runtime
