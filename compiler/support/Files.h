// Reading files.
#pragma once

#include "compiler/support/Errors.h"

#include "llvm/Support/MemoryBuffer.h"

namespace sluice {

using MappedFile = std::shared_ptr<llvm::MemoryBuffer>;

llvm::Expected<MappedFile> mapFile(const llvm::Twine &path);

/// For a file that a model names. A link may lead within the folder of `modelFile`, or to the folder that
/// really holds that, as in a cache of downloads.
llvm::Expected<MappedFile> mapBeside(llvm::StringRef path, llvm::StringRef modelFile);

/// The first few thousand bytes. Empty unless it is a regular file, so that a pipe is not used up.
std::string readStart(llvm::StringRef path);

std::string joinPath(llvm::StringRef folder, llvm::StringRef name);

/// The content as UTF-8 without a byte-order mark, if it is text. Each line ends with a line feed.
std::optional<std::string> decodeText(llvm::StringRef content);

} // namespace sluice
