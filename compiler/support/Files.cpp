#include "compiler/support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace sluice {

static constexpr size_t kSniffedBytes = 4096;

llvm::Expected<MappedFile> mapFile(const Twine &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer)
    return makeError("cannot read {0}: {1}", path.str(), buffer.getError().message());
  return MappedFile(std::move(*buffer));
}

std::string joinPath(StringRef folder, StringRef name) {
  SmallString<128> path(folder);
  llvm::sys::path::append(path, name);
  return std::string(path);
}

/// A comment must also end at a lone carriage return.
static std::string endLines(std::string text) {
  for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1))
    if (text[at + 1] != '\n')
      text[at] = '\n';
  return text;
}

std::optional<std::string> decodeText(StringRef content) {
  ArrayRef<char> bytes(content.data(), content.size());
  if (std::string text; llvm::hasUTF16ByteOrderMark(bytes) && bytes.size() % 2 == 0)
    return llvm::convertUTF16ToUTF8String(bytes, text) ? std::optional(endLines(std::move(text)))
                                                       : std::nullopt;
  content.consume_front("\xEF\xBB\xBF");
  auto isControl = [](unsigned char letter) {
    return letter < ' ' && !llvm::isSpace(static_cast<char>(letter));
  };
  if (llvm::any_of(content.take_front(kSniffedBytes), isControl))
    return std::nullopt;
  return endLines(content.str());
}

} // namespace sluice
