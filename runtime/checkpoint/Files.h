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
  /// Whether it exists, and is a link or anything else but a regular file.
  bool isSpecial() const;
  /// Whether both lead to one regular file.
  bool isSameFile(const Path &other) const;

private:
  char letters[PATH_MAX + 1];
};

/// Records `errno` as this thread's error: "cannot `verb` `path`: ...".
sluice_status failOnFile(const char *verb, const Path &path);

/// The file's bytes, until `unmapFile`.
sluice_status mapFile(const Path &path, std::string_view &content);
void unmapFile(std::string_view content);

/// Makes a folder and those above it. What fails shows when a file is written there.
void makeFolders(const Path &folder);

/// A file that appears whole, and on the disk, or not at all.
class NewFile {
public:
  explicit NewFile(const Path &target);
  NewFile(const NewFile &) = delete;
  NewFile &operator=(const NewFile &) = delete;
  ~NewFile();

  /// An error is kept for `commit`.
  void write(std::string_view bytes);
  sluice_status commit();

private:
  Path target;
  Path temporary;
  int descriptor;
  int error = 0;
};

} // namespace sluice::runtime
