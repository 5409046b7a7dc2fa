#include "runtime/main/Arguments.h"

#include "runtime/core/Instance.h"

#include <charconv>
#include <limits>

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

static Outcome parseAssignment(const std::string &flag, const std::string &text,
                               std::vector<Assignment> &list) {
  size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == text.size())
    return Problem{flag + " needs NAME=FILE.npy, not '" + text + "'"};
  list.push_back({text.substr(0, equals), text.substr(equals + 1)});
  return std::nullopt;
}

static bool takesValue(const std::string &flag) {
  return flag == "--threads" || flag == "--call" || flag == "--input" || flag == "--output" ||
         flag == "--repeat";
}

static Outcome applyFlag(const std::string &flag, const std::string &value, ProgramArguments &arguments) {
  if (flag == "--threads")
    return parseCount(flag, value, kMostThreads, arguments.threads);
  if (flag == "--help" || flag == "-h") {
    arguments.help = true;
    return std::nullopt;
  }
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
    return parseCount(flag, value, std::numeric_limits<int64_t>::max(), call.repeat);
  if (flag != "--benchmark")
    return Problem{"unknown flag '" + flag + "'"};
  call.benchmark = true;
  return std::nullopt;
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
  if (arguments.calls.empty())
    arguments.calls.emplace_back();
  if (arguments.calls.size() > 1 && arguments.calls.front().entry.empty())
    return Problem{"--input, --output, --repeat and --benchmark go after the --call that they belong to"};
  return arguments;
}

bool isSameTensor(std::string_view given, std::string_view name) {
  auto withoutPortZero = [](std::string_view text) {
    return text.ends_with(":0") ? text.substr(0, text.size() - 2) : text;
  };
  return withoutPortZero(given) == withoutPortZero(name);
}

} // namespace sluice::runtime
