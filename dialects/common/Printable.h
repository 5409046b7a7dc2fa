// A name in a model's file may be any bytes, including those that command a terminal.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace sluice {

/// Writes each byte that is not part of a printable character of UTF-8 as an escape, such as `\x1b`.
std::string escapeUnprintable(llvm::StringRef text);

} // namespace sluice
