// Looks into a binary protocol buffer without a schema, even one that is cut short.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace sluice {

/// What there is of the first length-delimited field with this number. Empty if there is none.
llvm::StringRef findField(llvm::StringRef message, uint64_t number);

/// Whether a field runs past the end of the message.
bool isCutShort(llvm::StringRef message);

/// Whether a field's content may be a name, as opposed to a message or data.
bool isName(llvm::StringRef content);

} // namespace sluice
