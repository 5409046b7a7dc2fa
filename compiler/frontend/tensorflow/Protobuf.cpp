#include "compiler/frontend/tensorflow/Protobuf.h"

#include "compiler/support/Files.h"

#include "llvm/Support/FileSystem.h"

#include "llvm/ADT/StringExtras.h"
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/wire_format_lite.h>

using namespace mlir;

namespace sluice {

/// The text parser recurses, and has no limit of its own.
static constexpr int kDeepestNesting = 100;

std::optional<std::string> findSavedModelIn(StringRef folder) {
  for (StringRef name : {"saved_model.pb", "saved_model.pbtxt"})
    if (std::string path = joinPath(folder, name); llvm::sys::fs::exists(path))
      return path;
  return std::nullopt;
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
    text = llvm::formatv("{0}:{1}: {2}", line + 1, column + 1, message);
    linesBefore = line;
  }

  std::string text;
  size_t linesBefore = 0;
};
} // namespace

llvm::Error parseText(const std::string &text, StringRef path, google::protobuf::Message &message) {
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kDeepestNesting);
  parser.RecordErrorsTo(&error);
  if (parser.ParseFromString(text, &message))
    return llvm::Error::success();
  StringRef content = StringRef(text).rtrim();
  bool isUnfinished = error.linesBefore >= content.count('\n') && content.count('{') > content.count('}');
  return makeError("{0}:{1}{2}", path, StringRef(error.text).rtrim(),
                   isUnfinished ? " (the file is cut short, or lacks a closing brace)" : "");
}

using google::protobuf::internal::WireFormatLite;

static google::protobuf::io::CodedInputStream openMessage(StringRef message) {
  return google::protobuf::io::CodedInputStream(message.bytes_begin(),
                                                static_cast<int>(std::min<size_t>(message.size(), INT_MAX)));
}

StringRef findField(StringRef message, int number) {
  google::protobuf::io::CodedInputStream input = openMessage(message);
  uint32_t wanted = WireFormatLite::MakeTag(number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
  for (uint32_t tag = input.ReadTag(); tag != wanted; tag = input.ReadTag())
    if (!WireFormatLite::SkipField(&input, tag))
      return "";
  uint64_t length = 0;
  return input.ReadVarint64(&length) ? message.substr(input.CurrentPosition(), length) : "";
}

bool isCutShort(StringRef message) {
  google::protobuf::io::CodedInputStream input = openMessage(message);
  return !WireFormatLite::SkipMessage(&input) && std::cmp_equal(input.CurrentPosition(), message.size());
}

bool isName(StringRef content) { return !content.empty() && llvm::all_of(content, llvm::isPrint); }

} // namespace sluice
