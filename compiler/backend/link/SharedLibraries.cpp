#include "compiler/backend/link/SharedLibraries.h"

#include "compiler/support/Errors.h"
#include "compiler/support/PendingFile.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/InterfaceStub/ELFObjHandler.h"
#include "llvm/InterfaceStub/IFSStub.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace sluice {

static bool isSystemFolder(StringRef folder) {
  return any_of(std::array{"/lib", "/lib64", "/lib/x86_64-linux-gnu", "/usr/lib", "/usr/lib64",
                           "/usr/lib/x86_64-linux-gnu", "/lib/aarch64-linux-gnu",
                           "/usr/lib/aarch64-linux-gnu"},
                [&](const char *system) { return sys::fs::equivalent(folder, system); });
}

/// Under the name that the loader asks for, and with the neighbours that it needs in turn.
static Error copyLibrary(StringRef path, StringRef folder, StringSet<> &copied) {
  if (!copied.insert(path).second)
    return Error::success();
  ErrorOr<std::unique_ptr<MemoryBuffer>> file = MemoryBuffer::getFile(path);
  if (!file)
    return makeError("cannot read {0}: {1}", path, file.getError().message());
  Expected<std::unique_ptr<ifs::IFSStub>> library = ifs::readELFFile(**file);
  if (!library)
    return makeError("cannot read {0}: {1}", path, toString(library.takeError()));
  if (std::error_code error = sys::fs::create_directory(folder))
    return makeError("cannot make the folder {0}: {1}", folder, error.message());
  StringRef name = sys::path::filename((*library)->SoName ? *(*library)->SoName : path);
  if (Error error = writeWholeFile((folder + "/" + name).str(),
                                   [&](raw_ostream &stream) { stream << (*file)->getBuffer(); }))
    return error;
  for (const std::string &needed : (*library)->NeededLibs)
    if (std::string neighbour = (sys::path::parent_path(path) + "/" + needed).str();
        sys::fs::exists(neighbour))
      if (Error error = copyLibrary(neighbour, folder, copied))
        return error;
  return Error::success();
}

Error addSharedLibraries(ArrayRef<std::string> libraries, const LinkOptions &options,
                         std::vector<std::string> &arguments) {
  SmallString<128> program(options.path);
  std::ignore = sys::fs::make_absolute(program);
  std::string copies = options.path + ".libs";
  StringSet<> copied;
  for (const std::string &path : libraries) {
    std::string folder = sys::path::parent_path(path).str();
    // Given by its path, a library without a name of its own would be needed under that path.
    append_range(arguments, std::array{"-L" + folder, "-l:" + sys::path::filename(path).str()});
    if (isSystemFolder(folder))
      continue;
    if (options.staysOnThisMachine) {
      arguments.push_back("--rpath=" + folder);
    } else if (sys::fs::equivalent(folder, sys::path::parent_path(program))) {
      arguments.emplace_back("--rpath=$ORIGIN");
    } else {
      arguments.push_back("--rpath=$ORIGIN/" + sys::path::filename(copies).str());
      if (Error error = copyLibrary(path, copies, copied))
        return error;
    }
  }
  // Unlike a RUNPATH, an RPATH also serves the libraries that the others load.
  arguments.emplace_back("--disable-new-dtags");
  return Error::success();
}

} // namespace sluice
