// A file that appears whole or not at all.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace sluice {

using FileWriter = llvm::function_ref<void(llvm::raw_ostream &)>;

/// It is written under a temporary name beside its target, and removed again unless it is committed.
class PendingFile {
public:
  explicit PendingFile(llvm::StringRef path);
  PendingFile(const PendingFile &) = delete;
  PendingFile &operator=(const PendingFile &) = delete;
  ~PendingFile();

  /// For another tool to write.
  const std::string &getPath() const { return temporary; }
  llvm::Error write(FileWriter writer) const;
  llvm::Error commit();

private:
  std::string shownPath;
  /// Where its links end.
  std::string target;
  std::string temporary;
};

/// `-` is the standard output.
llvm::Error writeWholeFile(llvm::StringRef path, FileWriter writer);

} // namespace sluice
