#include "compiler/import/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>

using namespace llvm;

namespace sluice {

/// The text parser recurses, and has no limit of its own.
static constexpr int kDeepestNesting = 100;
static constexpr size_t kSniffedBytes = 4096;

Expected<MappedFile> mapFile(const Twine &path) {
  auto buffer = MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer)
    return makeError("cannot read {0}: {1}", path.str(), buffer.getError().message());
  return MappedFile(std::move(*buffer));
}

std::string joinPath(StringRef folder, StringRef name) {
  SmallString<128> path(folder);
  sys::path::append(path, name);
  return std::string(path);
}

std::optional<std::string> findSavedModelIn(StringRef folder) {
  for (StringRef name : {"saved_model.pb", "saved_model.pbtxt"})
    if (std::string path = joinPath(folder, name); sys::fs::exists(path))
      return path;
  return std::nullopt;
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
  if (std::string text; hasUTF16ByteOrderMark(bytes) && bytes.size() % 2 == 0)
    return convertUTF16ToUTF8String(bytes, text) ? std::optional(endLines(std::move(text))) : std::nullopt;
  content.consume_front("\xEF\xBB\xBF");
  auto isControl = [](unsigned char letter) { return letter < ' ' && !isSpace(static_cast<char>(letter)); };
  if (any_of(content.take_front(kSniffedBytes), isControl))
    return std::nullopt;
  return endLines(content.str());
}

bool parseBinary(StringRef content, google::protobuf::Message &message) {
  return content.size() <= INT_MAX &&
         message.ParseFromArray(content.data(), static_cast<int>(content.size()));
}

namespace {
class FirstError : public google::protobuf::io::ErrorCollector {
public:
  void AddError(int line, int column, const std::string &message) override {
    if (!text.empty())
      return;
    text = formatv("{0}:{1}: {2}", line + 1, column + 1, message);
    linesBefore = line;
  }

  std::string text;
  size_t linesBefore = 0;
};
} // namespace

Error parseText(const std::string &text, StringRef path, google::protobuf::Message &message) {
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kDeepestNesting);
  parser.RecordErrorsTo(&error);
  if (parser.ParseFromString(text, &message))
    return Error::success();
  StringRef content = StringRef(text).rtrim();
  bool isUnfinished = error.linesBefore >= content.count('\n') && content.count('{') > content.count('}');
  return makeError("{0}:{1}{2}", path, StringRef(error.text).rtrim(),
                   isUnfinished ? " (the file is cut short, or lacks a closing brace)" : "");
}

} // namespace sluice
