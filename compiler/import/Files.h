// Reading files, and protocol buffers from them.
#pragma once

#include "dialects/common/Errors.h"

#include "llvm/Support/MemoryBuffer.h"

namespace google::protobuf {
class Message;
} // namespace google::protobuf

namespace sluice {

using MappedFile = std::shared_ptr<llvm::MemoryBuffer>;

llvm::Expected<MappedFile> mapFile(const llvm::Twine &path);

std::string joinPath(llvm::StringRef folder, llvm::StringRef name);

/// The `saved_model.pb` or `.pbtxt` of a folder.
std::optional<std::string> findSavedModelIn(llvm::StringRef folder);

/// The content as UTF-8 without a byte-order mark, if it is text. Each line ends with a line feed.
std::optional<std::string> decodeText(llvm::StringRef content);

bool parseBinary(llvm::StringRef content, google::protobuf::Message &message);

/// Unknown fields are skipped. The error gives the line and column.
llvm::Error parseText(const std::string &text, llvm::StringRef path, google::protobuf::Message &message);

} // namespace sluice
