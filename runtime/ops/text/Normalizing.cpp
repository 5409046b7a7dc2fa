// Unicode's normal forms, by ICU.
#include "runtime/ops/text/Tokens.h"

#include <unicode/bytestream.h>
#include <unicode/edits.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>

using namespace sluice::runtime;

/// No text grows by more than this, and ICU counts in 32 bits.
static constexpr int64_t kMostGrowth = 16;

static const icu::Normalizer2 *findNormalizer(std::string_view form, UErrorCode &status) {
  if (form == "NFC")
    return icu::Normalizer2::getNFCInstance(status);
  if (form == "NFD")
    return icu::Normalizer2::getNFDInstance(status);
  if (form == "NFKD")
    return icu::Normalizer2::getNFKDInstance(status);
  return form == "NFKC" ? icu::Normalizer2::getNFKCInstance(status)
                        : icu::Normalizer2::getNFKCCasefoldInstance(status);
}

/// The result lasts until the call asks for scratch memory again.
static bool normalize(Call &call, std::string_view form, std::string_view text, std::string_view &result,
                      icu::Edits *edits = nullptr) {
  if (std::ssize(text) > INT32_MAX / kMostGrowth)
    return call.fail(SLUICE_INVALID_ARGUMENT, "a string is too long");
  if (!checkUtf8(call, text))
    return false;
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2 *normalizer = findNormalizer(form, status);
  for (int32_t room = 2 * static_cast<int32_t>(text.size()) + 1; U_SUCCESS(status);) {
    char *bytes = call.context.getScratch(room);
    if (!bytes)
      return false;
    icu::CheckedArrayByteSink sink(bytes, room);
    normalizer->normalizeUTF8(0, {text.data(), static_cast<int32_t>(text.size())}, sink, edits, status);
    room = sink.NumberOfBytesAppended();
    result = {bytes, bytes + sink.NumberOfBytesWritten()};
    if (U_SUCCESS(status) && !sink.Overflowed())
      return true;
  }
  return call.fail(SLUICE_INTERNAL, "ICU failed with %s", u_errorName(status));
}

/// Takes strings, and the name of a form. Any but the four of Unicode stands for NFKC with case folding.
SLUICE_OP(icu_normalize) {
  std::span<StringHandle> results = call.output<StringHandle>(0);
  for (int64_t index = 0; index < std::ssize(results); ++index)
    if (std::string_view result; !normalize(call, call.text(1), call.text(0, index), result) ||
                                 !call.makeString(result, results[index]))
      return false;
  return true;
}

/// Takes strings that each hold a form's name, a space and a text; offsets in those texts' normal forms; and
/// their splits, with a row that is not empty for each string. Gives the offsets in the texts themselves.
SLUICE_OP(icu_source_offsets) {
  std::span<const int64_t> offsets = call.input<int64_t>(1);
  std::span<const int64_t> splits = call.input<int64_t>(2);
  if (!checkSplits(call, splits, std::ssize(offsets)))
    return false;
  int64_t next = 0;
  for (size_t row = 0; row + 1 < splits.size(); ++row) {
    if (splits[row] == splits[row + 1] || next++ >= countElements(call.getInput(0)))
      continue;
    std::string_view both = call.text(0, next - 1);
    std::string_view form = slice(both, 0, both.find(' '));
    icu::Edits edits;
    if (std::string_view normal; !normalize(call, form, slice(both, form.size() + 1), normal, &edits))
      return false;
    icu::Edits::Iterator changes = edits.getFineChangesIterator();
    UErrorCode status = U_ZERO_ERROR;
    for (int64_t index = splits[row]; index < splits[row + 1]; ++index)
      call.output<int64_t>(0)[index] =
          changes.sourceIndexFromDestinationIndex(static_cast<int32_t>(offsets[index]), status);
  }
  return next == countElements(call.getInput(0)) ||
         call.fail(SLUICE_INVALID_ARGUMENT, "the offsets must have one row for each string of the map");
}

/// Takes characters as i32. Gives bools.
SLUICE_OP(icu_is_space) {
  std::ranges::transform(call.input<int32_t>(0), call.output<bool>(0).begin(),
                         [](int32_t character) { return u_isUWhiteSpace(character) != 0; });
  return true;
}
