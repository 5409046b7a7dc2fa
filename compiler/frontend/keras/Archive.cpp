#include "compiler/frontend/keras/Archive.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

#include <zip.h>

using llvm::StringRef;

namespace sluice::keras {

/// Deflate cannot do better, so a member that claims more is damaged.
static constexpr uint64_t kBestDeflation = 1100;

using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

static Zip openZip(StringRef path) {
  return {llvm::sys::fs::is_regular_file(path) ? zip_open(path.str().c_str(), ZIP_RDONLY, nullptr) : nullptr,
          zip_discard};
}

bool hasMember(StringRef path, StringRef member) {
  Zip archive = openZip(path);
  return archive ? zip_name_locate(archive.get(), member.str().c_str(), 0) >= 0
                 : llvm::sys::fs::is_regular_file(joinPath(path, member));
}

llvm::Expected<MappedFile> readMember(StringRef path, StringRef member) {
  if (llvm::sys::fs::is_directory(path))
    return mapBeside(joinPath(path, member), joinPath(path, kConfigMember));
  Zip archive = openZip(path);
  zip_stat_t status;
  if (!archive || zip_stat(archive.get(), member.str().c_str(), 0, &status) != 0)
    return makeError("the archive lacks {0}", member);
  uint64_t archiveBytes = 0;
  std::ignore = llvm::sys::fs::file_size(path, archiveBytes);
  std::unique_ptr<llvm::WritableMemoryBuffer> content;
  if (status.size <= kBestDeflation * archiveBytes)
    content = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(status.size, member);
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive.get(), status.index, 0),
                                                          zip_fclose);
  // The checksum is compared when a read meets the end.
  char beyond = 0;
  if (!content || !file ||
      std::cmp_not_equal(zip_fread(file.get(), content->getBufferStart(), status.size), status.size) ||
      zip_fread(file.get(), &beyond, 1) != 0)
    return makeError("the archive's {0} is damaged", member);
  return MappedFile(std::move(content));
}

llvm::Expected<std::string> replaceMember(StringRef path, StringRef member, StringRef content) {
  llvm::Expected<MappedFile> original = mapFile(path);
  if (!original)
    return original.takeError();
  zip_source_t *bytes =
      zip_source_buffer_create((*original)->getBufferStart(), (*original)->getBufferSize(), 0, nullptr);
  llvm::scope_exit release([&] { zip_source_free(bytes); });
  zip_t *archive = zip_open_from_source(bytes, 0, nullptr);
  if (!archive)
    return makeError("cannot read the archive {0}", path);
  // Closing the archive would free it.
  zip_source_keep(bytes);
  zip_int64_t index =
      zip_file_add(archive, member.str().c_str(),
                   zip_source_buffer(archive, content.data(), content.size(), 0), ZIP_FL_OVERWRITE);
  zip_stat_t status;
  if (index < 0 || zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0 ||
      zip_close(archive) != 0 || zip_source_stat(bytes, &status) != 0 || zip_source_open(bytes) != 0)
    return makeError("cannot make a copy of the archive {0}", path);
  std::string copy(status.size, '\0');
  if (std::cmp_not_equal(zip_source_read(bytes, copy.data(), copy.size()), copy.size()))
    return makeError("cannot make a copy of the archive {0}", path);
  return copy;
}

} // namespace sluice::keras
