// Ops that read strings as raw numbers, and turn them to and from Base64.
#include "runtime/ops/text/Numbers.h"
#include "runtime/ops/text/Text.h"

#include <array>
#include <cinttypes>

using namespace sluice::runtime;

/// Gives the one length that all strings must have, or 0 if there are none.
SLUICE_OP(common_length) {
  int64_t count = countElements(call.getInput(0));
  size_t length = count == 0 ? 0 : call.text(0).size();
  for (int64_t index = 1; index < count; ++index)
    if (call.text(0, index).size() != length)
      return call.fail(SLUICE_INVALID_ARGUMENT,
                       "the strings must have one length, but the first has %zu bytes and number %" PRId64
                       " has %zu",
                       length, index, call.text(0, index).size());
  call.output<int64_t>(0).front() = static_cast<int64_t>(length);
  return true;
}

/// Takes strings, and 1 if their numbers have the lowest byte first. Gives a row of numbers for each, which
/// is cut short or filled up with zeros.
SLUICE_OP(decode_raw) {
  const sluice_view &numbers = call.getOutput(0);
  int64_t elementBytes = getDTypeBytes(numbers.dtype);
  int64_t rowBytes = numbers.shape[numbers.rank - 1] * elementBytes;
  int64_t rows = countElements(call.getInput(0));
  std::span<char> bytes(static_cast<char *>(numbers.data), rows * rowBytes);
  for (int64_t row = 0; row < rows; ++row) {
    auto start = bytes.begin() + row * rowBytes;
    std::fill(std::ranges::copy(slice(call.text(0, row), 0, rowBytes), start).out, start + rowBytes, 0);
  }
  if (int64_t partBytes = isComplex(numbers.dtype) ? elementBytes / 2 : elementBytes; !call.integer(1))
    for (auto part = bytes.begin(); part != bytes.end(); part += partBytes)
      std::reverse(part, part + partBytes);
  if (numbers.dtype == SLUICE_BOOL)
    for (char &byte : bytes)
      byte = byte == 0 ? 0 : 1;
  return true;
}

/// The digits that are safe in a URL.
static constexpr std::string_view kDigits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

/// Takes strings, and 1 to pad each result to a multiple of four.
SLUICE_OP(encode_base64) {
  return buildStrings(call, [&](int64_t index, TextBuilder &text) {
    uint32_t pending = 0;
    int bits = 0;
    for (uint8_t byte : call.text(0, index)) {
      pending = pending << 8 | byte;
      for (bits += 8; bits >= 6; bits -= 6)
        text.writeByte(kDigits[pending >> (bits - 6) & 63]);
    }
    if (bits > 0)
      text.writeByte(kDigits[pending << (6 - bits) & 63]);
    if (call.integer(1))
      text.writeRepeated('=', -std::ssize(text) & 3);
    return true;
  });
}

bool sluice::runtime::decodeBase64(std::string_view text, TextBuilder &bytes) {
  static constexpr std::array<int8_t, 256> kValues = [] {
    std::array<int8_t, 256> values{};
    values.fill(-1);
    for (size_t value = 0; value < kDigits.size(); ++value)
      values[kDigits[value]] = static_cast<int8_t>(value);
    values['+'] = values['-'];
    values['/'] = values['_'];
    return values;
  }();
  if (text.size() % 4 == 0 && text.ends_with('='))
    text.remove_suffix(text.ends_with("==") ? 2 : 1);
  if (text.size() % 4 == 1 || std::ranges::any_of(text, [](uint8_t digit) { return kValues[digit] < 0; }))
    return false;
  uint32_t pending = 0;
  int bits = 0;
  for (uint8_t digit : text) {
    pending = pending << 6 | kValues[digit];
    for (bits += 6; bits >= 8; bits -= 8)
      bytes.writeByte(pending >> (bits - 8));
  }
  return true;
}

SLUICE_OP(decode_base64) {
  return buildStrings(call, [&](int64_t index, TextBuilder &bytes) {
    std::string_view text = call.text(0, index);
    return (text.find_first_of("+/") == std::string_view::npos && decodeBase64(text, bytes)) ||
           call.fail(SLUICE_INVALID_ARGUMENT, "%s is not Base64 with the digits - and _", quote(text).text());
  });
}
