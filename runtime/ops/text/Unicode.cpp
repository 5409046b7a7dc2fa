// The work on Unicode that needs no tables. Icu.cpp has the rest.
#include "runtime/ops/text/Decoding.h"

using namespace sluice::runtime;

SLUICE_OP(utf8_decode) {
  return decodeStrings(call, [](std::string_view &rest, bool) { return takeCharacter(rest); });
}

static bool isCharacter(int32_t code) {
  return (code >= 0 && code < 0xd800) || (code >= 0xe000 && code <= 0x10ffff);
}

/// Unicode sets these aside for the inner use of programs.
static bool isReserved(int32_t code) {
  return (code >= 0xfdd0 && code <= 0xfdef) || (code & 0xfffe) == 0xfffe;
}

static void writeBigEndian(TextBuilder &text, uint32_t unit, size_t bytes) {
  text.writeFixed(__builtin_bswap32(unit) >> (32 - 8 * bytes), bytes);
}

static void writeCharacter(TextBuilder &text, int32_t character, int64_t unitBytes) {
  if (char bytes[4]; unitBytes == 1) {
    text.writeBytes(encodeCharacter(character, bytes));
  } else if (unitBytes == 2 && character > 0xffff) {
    writeBigEndian(text, 0xd800 + ((character - 0x10000) >> 10), 2);
    writeBigEndian(text, 0xdc00 + (character & 0x3ff), 2);
  } else {
    writeBigEndian(text, character, unitBytes);
  }
}

/// Takes characters as i32, their splits, the bytes of a unit (1, 2 or 4), what to do on errors, the
/// replacement, and 1 if reserved characters are errors. Gives UTF-8, UTF-16BE or UTF-32BE for each row.
SLUICE_OP(unicode_encode) {
  constexpr int32_t kReplacementCharacter = 0xfffd;
  std::span<const int32_t> characters = call.input<int32_t>(0);
  std::span<const int64_t> splits = call.input<int64_t>(1);
  if (!checkSplits(call, splits, std::ssize(characters)))
    return false;
  return buildStrings(call, [&](int64_t row, TextBuilder &text) {
    for (int32_t character : characters.subspan(splits[row], splits[row + 1] - splits[row])) {
      if (!isCharacter(character) || (isReserved(character) && call.integer(5))) {
        if (call.text(3) == "strict")
          return call.fail(SLUICE_INVALID_ARGUMENT, "%d is not a character of Unicode", character);
        if (call.text(3) == "replace")
          character = static_cast<int32_t>(call.integer(4));
      }
      // A surrogate that gets this far is not left out, but replaced.
      if (character >= 0 && character <= 0x10ffff)
        writeCharacter(text, isCharacter(character) ? character : kReplacementCharacter, call.integer(2));
    }
    return true;
  });
}
