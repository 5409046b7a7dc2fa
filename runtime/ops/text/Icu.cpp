// The work on Unicode that needs ICU's tables.
#include "runtime/ops/text/Decoding.h"

#include <limits>
#include <unicode/ucasemap.h>
#include <unicode/ucnv.h>
#include <unicode/uscript.h>

using namespace sluice::runtime;

/// Decodes any encoding that ICU knows.
SLUICE_OP(icu_decode) {
  Message name;
  name.append("%.*s", static_cast<int>(call.text(Encoding).size()), call.text(Encoding).data());
  UErrorCode status = U_ZERO_ERROR;
  icu::LocalUConverterPointer converter(ucnv_open(name.text(), &status));
  ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_FAILURE(status))
    return call.fail(SLUICE_INVALID_ARGUMENT, "there is no encoding %s", quote(name.text()).text());
  return decodeStrings(call, [&](std::string_view &rest, bool isStart) {
    if (isStart)
      ucnv_reset(converter.getAlias());
    const char *next = rest.begin();
    UErrorCode error = U_ZERO_ERROR;
    int32_t character = ucnv_getNextUChar(converter.getAlias(), &next, rest.end(), &error);
    // Always moving on is what ends the string, whatever the converter holds back.
    rest.remove_prefix(std::max<int64_t>(next - rest.begin(), 1));
    return U_FAILURE(error) ? kMalformed : character;
  });
}

/// Writes `text` with U+FFFD for each malformed character.
static void repair(std::string_view text, TextBuilder &repaired) {
  while (!text.empty()) {
    char bytes[4];
    int32_t character = takeCharacter(text);
    repaired.writeBytes(encodeCharacter(character == kMalformed ? 0xfffd : character, bytes));
  }
}

/// Takes strings of UTF-8, and 1 for upper case or 0 for lower.
SLUICE_OP(icu_case) {
  UErrorCode status = U_ZERO_ERROR;
  icu::LocalUCaseMapPointer map(ucasemap_open("", 0, &status));
  auto *change = call.integer(1) ? ucasemap_utf8ToUpper : ucasemap_utf8ToLower;
  std::span<StringHandle> changed = call.output<StringHandle>(0);
  TextBuilder text(call);
  for (int64_t index = 0; index < std::ssize(changed) && U_SUCCESS(status); ++index) {
    text.truncate(0);
    repair(call.text(0, index), text);
    // No character grows to more than three times its bytes.
    int64_t room = 3 * std::ssize(text) + 1;
    if (room > std::numeric_limits<int32_t>::max())
      return call.fail(SLUICE_INVALID_ARGUMENT, "a string is too long");
    char *bytes = text.check() ? call.context.getScratch(room) : nullptr;
    if (!bytes)
      return false;
    int32_t length = change(map.getAlias(), bytes, static_cast<int32_t>(room), text.view().data(),
                            static_cast<int32_t>(text.size()), &status);
    if (U_SUCCESS(status) && !call.makeString({bytes, bytes + length}, changed[index]))
      return false;
  }
  return U_SUCCESS(status) || call.fail(SLUICE_INTERNAL, "ICU failed with %s", u_errorName(status));
}

/// Takes characters as i32. Gives ICU's code for the script of each as i32, or -1.
SLUICE_OP(icu_script) {
  std::ranges::transform(call.input<int32_t>(0), call.output<int32_t>(0).begin(), [](int32_t character) {
    UErrorCode status = U_ZERO_ERROR;
    UScriptCode script = uscript_getScript(character, &status);
    return U_SUCCESS(status) ? script : USCRIPT_INVALID_CODE;
  });
  return true;
}
