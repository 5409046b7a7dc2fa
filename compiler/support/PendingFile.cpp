#include "compiler/support/PendingFile.h"

#include "compiler/support/Errors.h"
#include "runtime/base/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Signals.h"

#include <random>

using namespace mlir;

namespace sluice {

static llvm::Error writeDirectly(StringRef path, StringRef shownPath, FileWriter writer) {
  std::error_code error;
  llvm::raw_fd_ostream stream(path, error);
  if (!error) {
    writer(stream);
    stream.flush();
    error = stream.error();
    stream.clear_error();
  }
  return error ? makeError("cannot write {0}: {1}", shownPath, error.message()) : llvm::Error::success();
}

/// Processes in different containers may share a folder, and have the same number.
PendingFile::PendingFile(StringRef path)
    : shownPath(path), target(runtime::Path("%s", shownPath.c_str()).followLinks().text()),
      temporary(llvm::formatv("{0}.tmp{1:x-}", target, std::random_device()())) {
  llvm::sys::RemoveFileOnSignal(temporary);
}

PendingFile::~PendingFile() {
  std::ignore = llvm::sys::fs::remove(temporary);
  llvm::sys::DontRemoveFileOnSignal(temporary);
}

llvm::Error PendingFile::write(FileWriter writer) const {
  return writeDirectly(temporary, shownPath, writer);
}

llvm::Error PendingFile::commit() {
  if (runtime::Path("%s", target.c_str()).isSpecial())
    return makeError("cannot write {0}: it is not a regular file", shownPath);
  if (std::error_code error = llvm::sys::fs::rename(temporary, target))
    return makeError("cannot write {0}: {1}", shownPath, error.message());
  return llvm::Error::success();
}

llvm::Error writeWholeFile(StringRef path, FileWriter writer) {
  if (path == "-" || runtime::Path("%s", path.str().c_str()).isSpecial())
    return writeDirectly(path, path, writer);
  PendingFile file(path);
  if (llvm::Error error = file.write(writer))
    return error;
  return file.commit();
}

} // namespace sluice
