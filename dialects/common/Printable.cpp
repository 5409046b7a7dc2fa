#include "dialects/common/Printable.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Unicode.h"

using namespace llvm;

namespace sluice {

/// The bytes of the first character, or 0 if it is not printable.
static size_t measurePrintable(StringRef text) {
  if (isASCII(text.front()))
    return isPrint(text.front()) ? 1 : 0;
  const UTF8 *next = text.bytes_begin();
  UTF32 letter = 0;
  if (convertUTF8Sequence(&next, text.bytes_end(), &letter, strictConversion) != conversionOK)
    return 0;
  return sys::unicode::isPrintable(static_cast<int>(letter)) ? next - text.bytes_begin() : 0;
}

std::string escapeUnprintable(StringRef text) {
  std::string escaped;
  while (!text.empty()) {
    size_t length = measurePrintable(text);
    escaped +=
        length > 0 ? text.take_front(length).str() : "\\x" + toHex(text.take_front(), /*LowerCase=*/true);
    text = text.drop_front(std::max<size_t>(length, 1));
  }
  return escaped;
}

} // namespace sluice
