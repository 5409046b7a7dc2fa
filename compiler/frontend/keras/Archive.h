// The members of a `.keras` file, which is a zip archive or a folder.
#pragma once

#include "compiler/support/Files.h"

namespace sluice::keras {

inline constexpr llvm::StringLiteral kConfigMember = "config.json";
inline constexpr llvm::StringLiteral kMetadataMember = "metadata.json";
inline constexpr llvm::StringLiteral kWeightsMember = "model.weights.h5";

/// False too if `path` is neither an archive nor a folder.
bool hasMember(llvm::StringRef path, llvm::StringRef member);
llvm::Expected<MappedFile> readMember(llvm::StringRef path, llvm::StringRef member);

/// The bytes of a zip archive like the one at `path`, in which one member has another content.
llvm::Expected<std::string> replaceMember(llvm::StringRef path, llvm::StringRef member,
                                          llvm::StringRef content);

} // namespace sluice::keras
