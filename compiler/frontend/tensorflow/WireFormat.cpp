#include "compiler/frontend/tensorflow/WireFormat.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/DataExtractor.h"

using namespace mlir;

namespace sluice {

namespace {
enum WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

struct Scan {
  StringRef content;
  bool isCutShort = false;
};
} // namespace

static Scan scanFor(StringRef message, std::optional<uint64_t> number) {
  llvm::DataExtractor data(message, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  llvm::DataExtractor::Cursor cursor(0);
  Scan scan;
  while (cursor && !data.eof(cursor)) {
    uint64_t tag = data.getULEB128(cursor);
    uint64_t type = tag & 7;
    if (type == Varint) {
      data.getULEB128(cursor);
    } else if (type == Fixed64 || type == Fixed32) {
      data.skip(cursor, type == Fixed64 ? 8 : 4);
    } else if (type == Delimited) {
      uint64_t length = data.getULEB128(cursor);
      if (cursor && tag >> 3 == number) {
        scan.content = message.substr(cursor.tell(), length);
        break;
      }
      data.skip(cursor, length);
    } else {
      break;
    }
  }
  scan.isCutShort = errorToBool(cursor.takeError());
  return scan;
}

StringRef findField(StringRef message, uint64_t number) { return scanFor(message, number).content; }

bool isCutShort(StringRef message) { return scanFor(message, std::nullopt).isCutShort; }

bool isName(StringRef content) {
  return !content.empty() && llvm::all_of(content, [](char letter) { return llvm::isPrint(letter); });
}

} // namespace sluice
