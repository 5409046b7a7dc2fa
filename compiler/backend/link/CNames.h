// Turns a model's names into C identifiers.
#pragma once

#include "dialects/common/Interface.h"

namespace sluice {

/// Whether a library's type and the prefix of its functions can have this name, in both C and C++.
bool isValidModelName(llvm::StringRef name);

/// `digits` for `out/libdigits.so`.
std::string deriveModelName(llvm::StringRef outputPath);

/// An identifier `prefix_name` for each name. One that would be the same as an earlier one, or whose name is
/// in `reserved`, gets a number.
std::vector<std::string> makeIdentifiers(llvm::StringRef prefix, llvm::ArrayRef<std::string> names,
                                         llvm::ArrayRef<llvm::StringRef> reserved = {});

/// The exported function of each of the entries.
std::vector<std::string> getEntryFunctions(llvm::StringRef model, llvm::ArrayRef<EntryInterface> entries);

} // namespace sluice
