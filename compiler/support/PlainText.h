// Names from a model, for pictures and pages.
#pragma once

#include "llvm/Support/JSON.h"

namespace sluice {

/// Valid UTF-8 without control characters, but for the ends of lines.
inline std::string toPrintable(llvm::StringRef text) {
  std::string valid = llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
  std::erase_if(valid, [](unsigned char letter) { return letter < ' ' && letter != '\n'; });
  return valid;
}

} // namespace sluice
