// Paths and files, without memory from the heap.
#pragma once

#include "sluice.h"

#include <climits>
#include <string_view>

namespace sluice::runtime {

/// One that is too long is cut off at a length which the system refuses.
class Path {
public:
  [[gnu::format(printf, 2, 3)]] explicit Path(const char *format, ...);

  const char *text() const { return letters; }
  std::string_view getName() const;
  /// `.` for a bare name.
  Path getFolder() const;
  bool isFile() const;
  bool isFolder() const;
  /// Whether it leads to something that a rename must not replace: a device, a pipe or an open descriptor.
  bool isSpecial() const;
  /// Where its links end. That need not exist.
  Path followLinks() const;
  /// Whether both lead to one regular file.
  bool isSameFile(const Path &other) const;
  /// The same, for a file that is open.
  bool isSameFile(int descriptor) const;
  /// Whether both lead to one regular file, or will when it has been written.
  bool isSamePlace(const Path &other) const;

private:
  char letters[PATH_MAX + 1];
};

/// Records `errno` as this thread's error: "cannot `verb` `path`: ...".
sluice_status failOnFile(const char *verb, const Path &path);

/// If an executable sets this, it is asked before the runtime opens a file to read it, and may refuse.
inline sluice_status (*approveRead)(const Path &path) = nullptr;

/// The file's bytes, until `unmapFile`.
sluice_status mapFile(const Path &path, std::string_view &content);
void unmapFile(std::string_view content);

/// Makes a folder and those above it. What fails shows when a file is written there.
void makeFolders(const Path &folder);

/// Whether the file could be made or replaced. It leaves nothing behind.
sluice_status checkWritable(const Path &path);

/// While it lives, other processes that lock the folder wait. Some file systems have no locks.
class FolderLock {
public:
  explicit FolderLock(const Path &folder);
  FolderLock(const FolderLock &) = delete;
  FolderLock &operator=(const FolderLock &) = delete;
  ~FolderLock();

private:
  int descriptor;
};

/// A file that appears whole, and on the disk, or not at all.
class NewFile {
public:
  explicit NewFile(const Path &target);
  NewFile(const NewFile &) = delete;
  NewFile &operator=(const NewFile &) = delete;
  ~NewFile();

  /// An error is kept for `commit`.
  void write(std::string_view bytes);
  /// The first error so far.
  sluice_status check() const;
  sluice_status commit();

private:
  Path target;
  Path temporary;
  int descriptor;
  int error = 0;
};

} // namespace sluice::runtime
