// Reading the protocol buffers that TensorFlow's files are made of.
#pragma once

#include "llvm/Support/Error.h"

#include <google/protobuf/message.h>

namespace sluice {

/// The `saved_model.pb` or `.pbtxt` of a folder.
std::optional<std::string> findSavedModelIn(llvm::StringRef folder);

bool parseBinary(llvm::StringRef content, google::protobuf::Message &message);

/// Unknown fields are skipped. The error gives the line and column.
llvm::Error parseText(const std::string &text, llvm::StringRef path, google::protobuf::Message &message);

} // namespace sluice
