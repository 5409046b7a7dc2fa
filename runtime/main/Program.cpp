#include "runtime/main/Program.h"

#include "runtime/core/Error.h"
#include "runtime/core/Instance.h"
#include "runtime/core/Tensors.h"
#include "runtime/main/Arguments.h"
#include "runtime/main/Literal.h"
#include "runtime/main/Npy.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <ctime>

namespace sluice::runtime {

static constexpr int kFailure = 1;
static constexpr int kWrongFlags = 2;

/// Without --repeat, a benchmark runs for this long.
static constexpr double kBenchmarkSeconds = 1.0;

static constexpr const char *kFlagsHelp = R"(
  --call ENTRY          run this entry; calls run in order on one instance (optional with one entry)
  --input NAME=F.npy    give an input; a literal such as 'x=[[1,2],[3,4]]' works too
  --output NAME=F.npy   write an output; without any --output the results are printed
  --repeat N            make the call N times, and keep the last results
  --benchmark           print the time of a call (without --repeat, it is repeated for a second)
  --threads N           use at most N threads (default: one per available processor)
  --help                show this text
)";

namespace {
/// A call whose names have been found in the model.
struct Call {
  const CallArguments *arguments = nullptr;
  int32_t index = 0;
  const sluice_entry_info *entry = nullptr;
  /// A file or a literal for each input of the entry.
  std::vector<std::string> sources;
  /// The output that each `--output` names.
  std::vector<size_t> written;
};
} // namespace

static std::span<const sluice_tensor_info> getInputs(const sluice_entry_info &entry) {
  return {entry.inputs, static_cast<size_t>(entry.input_count)};
}

static std::span<const sluice_tensor_info> getOutputs(const sluice_entry_info &entry) {
  return {entry.outputs, static_cast<size_t>(entry.output_count)};
}

static std::string describe(const sluice_tensor_info &info) {
  return describeType(info.dtype, info.shape, info.rank);
}

static void printHelp(const sluice_model &model, const char *program) {
  std::printf("usage: %s [--threads N] [--call ENTRY [--input NAME=F.npy]... [--output NAME=F.npy]...\n"
              "       [--repeat N] [--benchmark]]...\n%s",
              program, kFlagsHelp);
  for (const sluice_entry &entry : std::span(model.entries, model.entry_count)) {
    std::printf("\nentry %s\n", entry.info.name);
    for (const sluice_tensor_info &input : getInputs(entry.info))
      std::printf("  input   %s  %s\n", input.name, describe(input).c_str());
    for (const sluice_tensor_info &output : getOutputs(entry.info))
      std::printf("  output  %s  %s\n", output.name, describe(output).c_str());
  }
}

static void appendToList(std::string &list, const char *name) {
  list += list.empty() ? "" : ", ";
  list += name;
}

static Result<int32_t> findEntry(const sluice_model &model, const std::string &name) {
  std::string known;
  for (int32_t index = 0; index < model.entry_count; ++index) {
    if (name == model.entries[index].info.name || (name.empty() && model.entry_count == 1))
      return index;
    appendToList(known, model.entries[index].info.name);
  }
  if (name.empty())
    return Problem{"choose an entry with --call: " + known};
  return Problem{"there is no entry '" + name + "'; the entries are: " + known};
}

static Result<size_t> findTensor(const sluice_entry_info &entry, const char *role,
                                 std::span<const sluice_tensor_info> tensors, const std::string &name) {
  auto found = std::ranges::find_if(tensors, [&](const auto &tensor) { return name == tensor.name; });
  if (found == tensors.end())
    found =
        std::ranges::find_if(tensors, [&](const auto &tensor) { return isSameTensor(name, tensor.name); });
  if (found != tensors.end())
    return static_cast<size_t>(found - tensors.begin());
  std::string known;
  for (const sluice_tensor_info &tensor : tensors)
    appendToList(known, tensor.name);
  return Problem{std::string("entry '") + entry.name + "' has no " + role + " '" + name +
                 "'; it has: " + (known.empty() ? "none" : known)};
}

static Result<Call> resolveCall(const sluice_model &model, const CallArguments &arguments) {
  Result<int32_t> index = findEntry(model, arguments.entry);
  if (!index)
    return index.getProblem();
  const sluice_entry_info &entry = model.entries[*index].info;
  Call call = {&arguments, *index, &entry, std::vector<std::string>(entry.input_count)};
  for (const Assignment &input : arguments.inputs) {
    Result<size_t> position = findTensor(entry, "input", getInputs(entry), input.name);
    if (!position)
      return position.getProblem();
    if (!std::exchange(call.sources[*position], input.value).empty())
      return Problem{"input '" + input.name + "' is given twice"};
  }
  for (int32_t input = 0; input < entry.input_count; ++input)
    if (call.sources[input].empty())
      return Problem{std::string("entry '") + entry.name + "' needs --input " + entry.inputs[input].name +
                     "=FILE.npy, of type " + describe(entry.inputs[input])};
  for (const Assignment &output : arguments.outputs) {
    Result<size_t> position = findTensor(entry, "output", getOutputs(entry), output.name);
    if (!position)
      return position.getProblem();
    call.written.push_back(*position);
  }
  return call;
}

static Result<Array> readInput(const std::string &source, const sluice_tensor_info &info) {
  Result<Array> array = isLiteral(source) ? parseLiteral(source, info.dtype) : readNpy(source);
  if (!array)
    return Problem{std::string("input '") + info.name + "': " + array.getProblem().message};
  if (info.dtype == SLUICE_BFLOAT16 && array->dtype == SLUICE_FLOAT32)
    return toBFloat16(*array);
  return array;
}

static double readClock() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

static void printTimes(const char *entry, std::vector<float> &seconds) {
  std::ranges::sort(seconds);
  auto milliseconds = [&](size_t percent) { return 1e3 * seconds[(seconds.size() - 1) * percent / 100]; };
  std::printf("%s: %zu calls; min %.4g ms, median %.4g ms, p99 %.4g ms, max %.4g ms\n", entry, seconds.size(),
              milliseconds(0), milliseconds(50), milliseconds(99), milliseconds(100));
}

static bool repeatCall(sluice_instance &instance, const Call &call, const sluice_tensor *const *inputs,
                       sluice_tensor *const *outputs) {
  int64_t repeat = call.arguments->repeat;
  if (!call.arguments->benchmark) {
    for (int64_t count = 0; count < std::max<int64_t>(repeat, 1); ++count)
      if (instance.call(call.index, inputs, outputs) != SLUICE_OK)
        return false;
    return true;
  }
  std::vector<float> seconds;
  double deadline = readClock() + kBenchmarkSeconds;
  do {
    double start = readClock();
    if (instance.call(call.index, inputs, outputs) != SLUICE_OK)
      return false;
    seconds.push_back(static_cast<float>(readClock() - start));
  } while (repeat > 0 ? std::ssize(seconds) < repeat : readClock() < deadline);
  printTimes(call.entry->name, seconds);
  return true;
}

static Outcome deliver(const Call &call, std::span<const sluice_tensor> results) {
  for (size_t index = 0; index < call.written.size(); ++index)
    if (Outcome problem = writeNpy(call.arguments->outputs[index].value, results[call.written[index]]))
      return problem;
  if (!call.written.empty() || call.arguments->benchmark)
    return std::nullopt;
  for (size_t index = 0; index < results.size(); ++index) {
    const sluice_tensor &result = results[index];
    std::printf("%s %s =%s%s\n", call.entry->outputs[index].name,
                describeType(result.dtype, result.shape, result.rank).c_str(), result.rank > 1 ? "\n" : " ",
                formatLiteral(result).c_str());
  }
  return std::nullopt;
}

static std::vector<sluice_tensor *> getAddresses(std::vector<sluice_tensor> &tensors) {
  std::vector<sluice_tensor *> addresses;
  addresses.reserve(tensors.size());
  for (sluice_tensor &tensor : tensors)
    addresses.push_back(&tensor);
  return addresses;
}

/// Inputs are read only now, because an earlier call may have written them.
static Outcome makeCall(sluice_instance &instance, const Call &call) {
  std::vector<Array> arrays(call.sources.size());
  std::vector<sluice_tensor> inputs;
  for (size_t index = 0; index < arrays.size(); ++index) {
    Result<Array> array = readInput(call.sources[index], call.entry->inputs[index]);
    if (!array)
      return array.getProblem();
    arrays[index] = std::move(*array);
    inputs.push_back(arrays[index].asTensor());
  }
  std::vector<sluice_tensor> outputs(call.entry->output_count);
  bool succeeded = repeatCall(instance, call, getAddresses(inputs).data(), getAddresses(outputs).data());
  Outcome outcome = succeeded ? deliver(call, outputs) : Problem{getLastError()};
  for (sluice_tensor &output : outputs)
    releaseTensor(&output);
  return outcome;
}

static Outcome makeCalls(const sluice_model &model, int32_t threads, std::span<const Call> calls) {
  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  options.threads = threads;
  sluice_instance *instance = nullptr;
  if (sluice_instance::create(model, &options, &instance) != SLUICE_OK)
    return Problem{getLastError()};
  Outcome outcome;
  for (size_t index = 0; index < calls.size() && !outcome; ++index)
    outcome = makeCall(*instance, calls[index]);
  sluice_instance::destroy(instance);
  if (!outcome && (std::fflush(stdout) != 0 || std::ferror(stdout)))
    return Problem{std::string("cannot write the results: ") + std::strerror(errno)};
  return outcome;
}

static int report(const Problem &problem, int status) {
  std::fprintf(stderr, "error: %s\n", problem.message.c_str());
  if (status == kWrongFlags)
    std::fputs("note: --help lists the flags, entries, inputs and outputs\n", stderr);
  return status;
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
  std::vector<Call> calls;
  for (const CallArguments &written : arguments->calls) {
    Result<Call> call = resolveCall(model, written);
    if (!call)
      return report(call.getProblem(), kWrongFlags);
    calls.push_back(std::move(*call));
  }
  Outcome problem = makeCalls(model, arguments->threads, calls);
  return problem ? report(*problem, kFailure) : 0;
}

} // namespace sluice::runtime
