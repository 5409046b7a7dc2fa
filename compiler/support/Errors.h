// Errors about files and flags, which have no place in the IR to point at.
#pragma once

#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

namespace sluice {

/// `format` is that of llvm::formatv.
template <typename... Arguments>
llvm::Error makeError(const char *format, Arguments &&...arguments) {
  return llvm::createStringError(llvm::formatv(format, std::forward<Arguments>(arguments)...));
}

} // namespace sluice
