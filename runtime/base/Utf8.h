// Characters in UTF-8.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace sluice::runtime {

inline constexpr int32_t kMalformed = -1;

inline bool isContinuation(char byte) { return (byte & 0xc0) == 0x80; }

/// Takes the first character off `text`, which is not empty. If that is malformed, it takes the longest run
/// of bytes that could have begun a character, or else one byte, as the Unicode standard recommends.
inline int32_t takeCharacter(std::string_view &text) {
  auto lead = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80)
    return lead;
  if (lead < 0xc2 || lead > 0xf4)
    return kMalformed;
  int following = 1 + (lead >= 0xe0) + (lead >= 0xf0);
  int32_t character = lead & (0x3f >> following);
  // The range of the second byte rules out long forms, surrogates and all above U+10FFFF.
  uint8_t low = 0x80 + (lead == 0xe0 ? 0x20 : 0) + (lead == 0xf0 ? 0x10 : 0);
  uint8_t high = 0xbf - (lead == 0xed ? 0x20 : 0) - (lead == 0xf4 ? 0x30 : 0);
  for (; following > 0; --following, low = 0x80, high = 0xbf) {
    uint8_t byte = text.empty() ? 0 : text.front();
    if (byte < low || byte > high)
      return kMalformed;
    character = character << 6 | (byte & 0x3f);
    text.remove_prefix(1);
  }
  return character;
}

/// The bytes of the first character of `text` as RE2 sees it, which takes any lead byte with the right number
/// of others. 0 if there is none.
inline size_t measureLoosely(std::string_view text) {
  auto lead = static_cast<uint8_t>(text.front());
  size_t length = 1 + (lead >= 0x80) + (lead >= 0xe0) + (lead >= 0xf0);
  bool isLead = lead < 0x80 || (lead >= 0xc2 && lead <= 0xf4);
  return isLead && length <= text.size() &&
                 std::all_of(text.begin() + 1, text.begin() + length, isContinuation)
             ? length
             : 0;
}

inline std::string_view withoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  text.remove_prefix(text.starts_with(kMark) ? kMark.size() : 0);
  return text;
}

/// UTF-16 and JSON write a character above U+FFFF as two of these.
inline bool isSurrogate(int32_t unit) { return unit >= 0xd800 && unit < 0xe000; }
inline bool areSurrogatePair(int32_t high, int32_t low) {
  return isSurrogate(high) && isSurrogate(low) && high < 0xdc00 && low >= 0xdc00;
}
inline int32_t joinSurrogates(int32_t high, int32_t low) {
  return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

/// Returns the part of `bytes` that it has written.
inline std::string_view encodeCharacter(int32_t character, char (&bytes)[4]) {
  size_t length = 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  for (size_t index = length - 1; index > 0; --index, character >>= 6)
    bytes[index] = static_cast<char>(0x80 | (character & 0x3f));
  bytes[0] = static_cast<char>(length == 1 ? character : (0xff00 >> length) | character);
  return {bytes, length};
}

} // namespace sluice::runtime
