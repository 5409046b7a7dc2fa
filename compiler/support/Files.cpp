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

llvm::Expected<MappedFile> mapBeside(StringRef path, StringRef modelFile) {
  auto resolve = [](const Twine &given) {
    SmallString<128> real;
    std::ignore = llvm::sys::fs::real_path(given, real);
    return std::string(real);
  };
  std::string target = resolve(path);
  std::string folders[] = {resolve(joinPath(llvm::sys::path::parent_path(modelFile), ".")),
                           llvm::sys::path::parent_path(resolve(modelFile)).str()};
  bool isInside =
      llvm::any_of(folders, [&](const std::string &folder) { return target.starts_with(folder + "/"); });
  if (!target.empty() && !(isInside && llvm::sys::fs::is_regular_file(target)))
    return makeError("{0} is not read, since it is not a file within the model's folder", path);
  return mapFile(path);
}

std::string readStart(StringRef path) {
  std::optional<MappedFile> file =
      llvm::sys::fs::is_regular_file(path) ? llvm::expectedToOptional(mapFile(path)) : std::nullopt;
  return file ? (*file)->getBuffer().take_front(kSniffedBytes).str() : "";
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
