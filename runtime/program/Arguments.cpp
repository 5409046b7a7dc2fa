#include "runtime/program/Arguments.h"

#include "runtime/core/Instance.h"

#include <algorithm>
#include <charconv>

namespace sluice::runtime {

static Outcome parseCount(const std::string &flag, const std::string &text, auto most, auto &count) {
  const char *end = text.data() + text.size();
  std::from_chars_result result = std::from_chars(text.data(), end, count);
  if (result.ec != std::errc() || result.ptr != end || count < 1)
    return Problem{flag + " needs a positive whole number, not '" + text + "'"};
  if (count > most)
    return Problem{flag + " can be at most " + std::to_string(most)};
  return std::nullopt;
}

static Outcome parseSeed(const std::string &text, int64_t &seed) {
  const char *end = text.data() + text.size();
  std::from_chars_result result = std::from_chars(text.data(), end, seed);
  if (result.ec != std::errc() || result.ptr != end || seed < 0)
    return Problem{"--seed needs a whole number from 0 to 2^63 - 1, not '" + text + "'"};
  return std::nullopt;
}

static Outcome parseAssignment(const std::string &flag, const std::string &text,
                               std::vector<Assignment> &list) {
  size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == text.size())
    return Problem{flag + " needs NAME=FILE.npy, not '" + text + "'"};
  list.push_back({text.substr(0, equals), text.substr(equals + 1)});
  return std::nullopt;
}

static Outcome parsePath(const std::string &flag, const std::string &text, std::string &path) {
  if (text.empty() || !path.empty())
    return Problem{flag + " needs one path"};
  path = text;
  return std::nullopt;
}

static Outcome turnOn(bool &flag) {
  flag = true;
  return std::nullopt;
}

static constexpr std::string_view kSwitches[] = {"--help", "--rewind", "--queue-runners", "--shuffle",
                                                 "--benchmark"};
static constexpr std::string_view kFlagsWithValues[] = {
    "--threads", "--call",       "--input", "--output", "--repeat", "--loop",      "--log", "--restore",
    "--save",    "--save-every", "--trace", "--batch",  "--epochs", "--watch-dir", "--seed"};

static bool takesValue(std::string_view flag) { return std::ranges::count(kFlagsWithValues, flag) > 0; }

/// Whether adding, removing or changing so many letters can turn one word into the other.
static bool isWithin(int edits, std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty() && a.front() == b.front()) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  if (a.empty() || b.empty())
    return std::ssize(a) + std::ssize(b) <= edits;
  return edits > 0 && (isWithin(edits - 1, a.substr(1), b) || isWithin(edits - 1, a, b.substr(1)) ||
                       isWithin(edits - 1, a.substr(1), b.substr(1)));
}

static Problem refuseFlag(const std::string &flag) {
  std::string_view name = std::string_view(flag).substr(0, flag.find('='));
  for (int edits : {1, 2})
    for (std::span<const std::string_view> flags :
         {std::span<const std::string_view>(kSwitches), {kFlagsWithValues}})
      for (std::string_view known : flags)
        if (isWithin(edits, name, known))
          return {"unknown flag '" + flag + "'; did you mean " + std::string(known) + "?"};
  return {"unknown flag '" + flag + "'"};
}

static Outcome applyFlag(const std::string &flag, const std::string &value, ProgramArguments &arguments) {
  if (flag == "--threads")
    return parseCount(flag, value, kMostThreads, arguments.threads);
  if (flag == "--seed")
    return parseSeed(value, arguments.seed);
  if (flag == "--loop")
    return parseCount(flag, value, INT64_MAX, arguments.loop);
  if (flag == "--save-every")
    return parseCount(flag, value, INT64_MAX, arguments.saveEvery);
  if (flag == "--log")
    return parsePath(flag, value, arguments.log);
  if (flag == "--trace")
    return parsePath(flag, value, arguments.trace);
  if (flag == "--restore")
    return parsePath(flag, value, arguments.restore);
  if (flag == "--save")
    return parsePath(flag, value, arguments.save);
  if (flag == "--watch-dir")
    return parsePath(flag, value, arguments.watchFolder);
  if (flag == "--help" || flag == "-h")
    return turnOn(arguments.help);
  if (flag == "--rewind")
    return turnOn(arguments.rewinds);
  if (flag == "--queue-runners")
    return turnOn(arguments.needsRunners);
  if (flag == "--call") {
    arguments.calls.push_back({.entry = value});
    return value.empty() ? Problem{"--call needs the name of an entry"} : Outcome();
  }

  if (arguments.calls.empty())
    arguments.calls.emplace_back();
  CallArguments &call = arguments.calls.back();
  if (flag == "--input")
    return parseAssignment(flag, value, call.inputs);
  if (flag == "--output")
    return parseAssignment(flag, value, call.outputs);
  if (flag == "--repeat")
    return parseCount(flag, value == "all" ? std::to_string(CallArguments::kUntilEnd) : value, INT64_MAX,
                      call.repeat);
  if (flag == "--batch" || flag == "--epochs")
    return parseCount(flag, value, INT32_MAX, flag == "--batch" ? call.batch : call.epochs);
  if (flag == "--shuffle" || flag == "--benchmark")
    return turnOn(flag == "--shuffle" ? call.shuffles : call.benchmark);
  return refuseFlag(flag);
}

Result<ProgramArguments> parseProgramArguments(std::span<const std::string> words) {
  ProgramArguments arguments;
  for (size_t index = 0; index < words.size(); ++index) {
    std::string flag = words[index];
    std::string value;
    size_t equals = flag.find('=');
    if (takesValue(flag)) {
      if (++index == words.size())
        return Problem{flag + " needs a value"};
      value = words[index];
    } else if (takesValue(flag.substr(0, equals))) {
      value = flag.substr(equals + 1);
      flag.resize(equals);
    }
    if (Outcome problem = applyFlag(flag, value, arguments))
      return *problem;
  }
  if (arguments.saveEvery > 0 && arguments.save.empty())
    return Problem{"--save-every needs --save PREFIX"};
  if (arguments.rewinds && arguments.restore.empty())
    return Problem{"--rewind needs --restore CHECKPOINT"};
  for (const CallArguments &call : arguments.calls) {
    if (call.batch == 0 && (call.epochs > 1 || call.shuffles))
      return Problem{"--epochs and --shuffle need --batch N"};
    if (call.batch > 0 && call.repeat > 0)
      return Problem{"--batch walks all the rows, so it takes --epochs and not --repeat"};
  }
  if (arguments.calls.empty())
    arguments.calls.emplace_back();
  if (arguments.calls.size() > 1 && arguments.calls.front().entry.empty())
    return Problem{
        "--input, --output, --repeat, --batch and --benchmark go after the --call that they belong to"};
  return arguments;
}

} // namespace sluice::runtime
