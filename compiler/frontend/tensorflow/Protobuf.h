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

/// What there is of the first length-delimited field with this number, also in a message that is cut short.
/// Empty if there is none.
llvm::StringRef findField(llvm::StringRef message, int number);

/// Whether a field runs past the end of the message.
bool isCutShort(llvm::StringRef message);

/// Whether a field's content may be a name, as opposed to a message or data.
bool isName(llvm::StringRef content);

} // namespace sluice
