// Files for what reads only from files. Their folder lasts as long as the process.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace sluice::fuzz {

inline std::string getScratchPath(std::string_view name) {
  static const struct Folder {
    Folder() : path(std::filesystem::temp_directory_path() / "sluice-fuzz-XXXXXX") {
      if (!mkdtemp(path.data()))
        std::abort();
    }
    ~Folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
    std::string path;
  } kFolder;
  return std::filesystem::path(kFolder.path) / name;
}

/// Returns its path.
inline std::string writeScratchFile(std::string_view name, std::string_view bytes) {
  std::string path = getScratchPath(name);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

} // namespace sluice::fuzz
