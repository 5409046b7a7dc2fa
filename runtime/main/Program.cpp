#include "runtime/main/Program.h"

#include "runtime/checkpoint/Files.h"
#include "runtime/core/Error.h"
#include "runtime/core/Instance.h"
#include "runtime/main/Array.h"
#include "runtime/main/Inputs.h"
#include "runtime/main/Profiling.h"
#include "runtime/main/Run.h"
#include "runtime/main/Watch.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>

namespace sluice::runtime {

static constexpr int kFailure = 1;
static constexpr int kWrongFlags = 2;

static constexpr const char *kFlagsHelp = R"(
  --call ENTRY          run this entry; calls run in order on one instance (optional with one entry)
  --input NAME=F.npy    give an input; also a literal such as 'x=[[1,2],[3,4]]', @FILE for a file's bytes
                        as a string, @index for the number of times that the call has been made, F.npz or
                        F.npz:KEY, or an image: F.png, F.jpg, or F.jpg:-1..1 for another range than 0..255
  --output NAME=F.npy   write an output; without any --output the results are printed
  --repeat N|all        make the call N times, or until its input ends, and keep the last results
  --batch N             walk the rows of the .npy inputs, N at a time; scalar floats are averaged over an epoch
  --epochs N            go through those rows N times
  --shuffle             in another order each time
  --benchmark           print the time of a call (without --repeat, it is repeated for a second)

  --loop N              go through the whole list of calls N times
  --log F.csv           record every scalar output in a table, and print no results; - is the standard output
  --restore CHECKPOINT  first give the variables the values in a checkpoint
  --rewind              but start at the beginning of the data
  --save PREFIX         write a checkpoint at the end; Ctrl-C then finishes the call and saves
  --save-every N        also write it after every N calls
  --threads N           use at most N threads (default: one per available processor)
  --trace F.json        where a program compiled with --profile writes its trace (default: trace.json)
  --watch-dir FOLDER    where a program compiled with --watch writes its tensors (default: watch)
  --help                show this text
)";

static void printHelp(const sluice_model &model, const char *program) {
  std::printf("usage: %s [flags] [--call ENTRY [--input NAME=F.npy]... [--output NAME=F.npy]...\n"
              "       [--repeat N] [--benchmark]]...\n%s",
              program, kFlagsHelp);
  for (const sluice_entry &entry : std::span(model.entries, model.entry_count)) {
    std::printf("\nentry %s\n", entry.info.name);
    for (const sluice_tensor_info &input : getInputs(entry.info))
      std::printf("  input   %s  %s\n", input.name, describeType(input).c_str());
    for (const sluice_tensor_info &output : getOutputs(entry.info))
      std::printf("  output  %s  %s\n", output.name, describeType(output).c_str());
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

/// Tells the other ranks of a problem that only this one has had, or hears of theirs.
static Outcome shareOutcome(Job &job, Outcome own) {
  if (own && job.hasShared(own->message.c_str()))
    return own;
  sluice_status status = job.conclude(own ? fail(SLUICE_CANCELLED, "%s", own->message.c_str()) : SLUICE_OK);
  return status == SLUICE_OK ? Outcome() : Problem{getLastError()};
}

static int runOnInstance(const sluice_model &model, const ProgramArguments &arguments,
                         std::span<const PlannedCall> calls) {
  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  options.threads = arguments.threads;
  options.timeout_ms = SLUICE_NEVER_WAIT;
  if (!arguments.watchFolder.empty())
    watchFolder = arguments.watchFolder.c_str();
  sluice_instance *instance = nullptr;
  if (sluice_instance::create(model, &options, &instance) != SLUICE_OK)
    return report({getLastError()}, kFailure);
  bool reports = instance->getRank() == 0;
  Outcome outcome = runCalls(*instance, arguments, calls);
  if (!outcome && finishProfile && reports)
    outcome = finishProfile(*instance, arguments.trace.empty() ? "trace.json" : arguments.trace);
  if (!outcome && (std::fflush(stdout) != 0 || std::ferror(stdout)))
    outcome = Problem{std::string("cannot write the results: ") + std::strerror(errno)};
  if (instance->job)
    outcome = shareOutcome(*instance->job, outcome);
  sluice_instance::destroy(instance);
  if (!outcome)
    return 0;
  return reports ? report(*outcome, kFailure) : kFailure;
}

/// A file that one call writes may be read and written again, and --loop feeds an output back on purpose.
static Outcome checkOutputPaths(const ProgramArguments &arguments) {
  std::vector<std::string> read;
  std::vector<std::string> written;
  auto findIn = [](const std::vector<std::string> &paths, const std::string &path) {
    return std::ranges::any_of(paths, [&](const std::string &other) {
      return Path("%s", other.c_str()).isSameFile(Path("%s", path.c_str()));
    });
  };
  for (const CallArguments &call : arguments.calls) {
    for (const Assignment &input : call.inputs)
      if (std::string path = getSourcePath(input.value); !findIn(written, path))
        read.push_back(path);
    for (const Assignment &output : call.outputs)
      written.push_back(output.value);
  }
  if (arguments.loop > 1)
    written.clear();
  written.insert(written.end(), {arguments.log, arguments.trace});
  read.emplace_back("/proc/self/exe");
  for (const std::string &path : written)
    if (findIn(read, path))
      return Problem{"the output " + path + " is also an input; choose another name"};
  return std::nullopt;
}

int runProgram(const sluice_model &model, int argc, const char *const *argv) {
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  Result<ProgramArguments> arguments = parseProgramArguments(words);
  if (!arguments)
    return report(arguments.getProblem(), kWrongFlags);
  if (arguments->help) {
    printHelp(model, argv[0]);
    return 0;
  }
  if (!arguments->trace.empty() && !finishProfile)
    return report({"--trace needs a program that was compiled with --profile"}, kWrongFlags);
  if (arguments->needsRunners && countRunners(model) == 0)
    return report({"--queue-runners is a flag of the compiler, and this program was compiled without it"},
                  kWrongFlags);
  if (Outcome problem = checkOutputPaths(*arguments))
    return report(*problem, kFailure);
  // A write to a closed pipe, or past a limit, then fails like any other, and leaves no temporary file.
  for (int signal : {SIGPIPE, SIGXFSZ})
    std::signal(signal, SIG_IGN);
  std::vector<PlannedCall> calls;
  for (const CallArguments &written : arguments->calls) {
    Result<PlannedCall> call = planCall(model, written);
    if (!call)
      return report(call.getProblem(), kWrongFlags);
    calls.push_back(std::move(*call));
  }
  return runOnInstance(model, *arguments, calls);
}

} // namespace sluice::runtime
