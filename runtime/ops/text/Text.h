// What the ops on strings share.
#pragma once

#include "runtime/base/Slice.h"
#include "runtime/core/Instance.h"
#include "runtime/formats/Wire.h"
#include "runtime/ops/Call.h"

namespace sluice::runtime {

inline constexpr std::string_view kWhitespace = " \t\n\v\f\r";

inline std::string_view skipWhitespace(std::string_view text) {
  return slice(text, text.find_first_not_of(kWhitespace));
}

inline std::string_view stripWhitespace(std::string_view text) {
  return skipWhitespace(slice(text, 0, text.find_last_not_of(kWhitespace) + 1));
}

/// For a message: the start of a string, in quotes, with bytes that do not print as escapes.
Message quote(std::string_view text);

inline int64_t countElements(const sluice_view &view) { return countElements(view.shape, view.rank); }

/// A string or a protocol buffer that grows at its end.
class TextBuilder : public WireWriter {
public:
  explicit TextBuilder(Call &call) : WireWriter(call.context.instance.allocator), call(call) {}

  void writeByte(uint8_t byte) { writeFixed(byte, 1); }
  void writeRepeated(char letter, int64_t count);
  /// As printf does in the C locale, whichever the host has chosen.
  [[gnu::format(printf, 2, 3)]] void print(const char *format, ...);
  void writeBytesField(uint64_t number, std::string_view content);

  /// Fails the call if memory has run out.
  bool check() { return !hasFailed() || call.check(SLUICE_RESOURCE_EXHAUSTED); }
  /// Makes a string of what has been written, and starts afresh.
  bool finish(StringHandle &handle);

private:
  Call &call;
};

/// Fills the strings of output 0. `write(index, builder)` gives false if it has failed the call.
template <typename Write>
bool buildStrings(Call &call, Write write) {
  TextBuilder builder(call);
  std::span<StringHandle> strings = call.output<StringHandle>(0);
  for (int64_t index = 0; index < std::ssize(strings); ++index)
    if (!write(index, builder) || !builder.finish(strings[index]))
      return false;
  return true;
}

/// With the digits of either alphabet. False if it is malformed.
bool decodeBase64(std::string_view text, TextBuilder &bytes);

/// Gives the output `index` a new vector.
template <typename T>
T *allocateVector(Call &call, int64_t index, int64_t length) {
  return static_cast<T *>(call.allocate(index, {&length, 1}));
}

/// Fails the call unless `splits` ascend from 0 to `count`, as those of a ragged tensor do.
bool checkSplits(Call &call, std::span<const int64_t> splits, int64_t count);

} // namespace sluice::runtime
