// What decoding characters means, whatever the encoding.
#pragma once

#include "runtime/base/Utf8.h"
#include "runtime/ops/text/Text.h"

namespace sluice::runtime {

/// The inputs of an op that decodes. `Errors` is "strict", "replace" or "ignore". Control characters that
/// are to be replaced fail a strict op only with `RefusesControls`.
enum DecodingInput : uint8_t { Encoded, Encoding, Errors, Replacement, ReplacesControls, RefusesControls };

/// Gives the characters of all strings, the offset of each in its string, and their splits.
/// `take(rest, isStart)` takes a character off the rest of a string, or gives `kMalformed`.
template <typename Take>
bool decodeStrings(Call &call, Take take) {
  int64_t rows = countElements(call.getInput(Encoded));
  bool isStrict = call.text(Errors) == "strict";
  bool isIgnoring = call.text(Errors) == "ignore";
  auto *splits = allocateVector<int64_t>(call, 2, rows + 1);
  if (!splits)
    return false;
  // The first pass has nothing to write to, and only counts.
  auto decodeAll = [&](int32_t *characters, int64_t *offsets) {
    int64_t count = splits[0] = 0;
    for (int64_t row = 0; row < rows; splits[++row] = count) {
      std::string_view text = call.text(Encoded, row);
      for (std::string_view rest = text; !rest.empty();) {
        int64_t offset = rest.data() - text.data();
        int32_t character = take(rest, offset == 0);
        bool isFaulty = character == kMalformed || (character < ' ' && call.integer(ReplacesControls));
        if (isFaulty && isStrict && (character == kMalformed || call.integer(RefusesControls)))
          return call.fail(SLUICE_INVALID_ARGUMENT, "%s is malformed for its encoding", quote(text).text());
        if (isFaulty && isIgnoring)
          continue;
        if (characters) {
          characters[count] = isFaulty ? static_cast<int32_t>(call.integer(Replacement)) : character;
          offsets[count] = offset;
        }
        ++count;
      }
    }
    return true;
  };
  if (!decodeAll(nullptr, nullptr))
    return false;
  auto *characters = allocateVector<int32_t>(call, 0, splits[rows]);
  auto *offsets = characters ? allocateVector<int64_t>(call, 1, splits[rows]) : nullptr;
  return offsets && decodeAll(characters, offsets);
}

} // namespace sluice::runtime
