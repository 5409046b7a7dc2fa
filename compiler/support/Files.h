// Reading files.
#pragma once

#include "compiler/support/Errors.h"

#include "llvm/Support/MemoryBuffer.h"

namespace sluice {

using MappedFile = std::shared_ptr<llvm::MemoryBuffer>;

llvm::Expected<MappedFile> mapFile(const llvm::Twine &path);

std::string joinPath(llvm::StringRef folder, llvm::StringRef name);

/// The content as UTF-8 without a byte-order mark, if it is text. Each line ends with a line feed.
std::optional<std::string> decodeText(llvm::StringRef content);

} // namespace sluice
