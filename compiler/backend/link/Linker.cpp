#include "compiler/backend/link/Linker.h"

#include "compiler/backend/link/Externs.h"
#include "compiler/backend/link/OpLibraries.h"
#include "compiler/backend/link/SharedLibraries.h"
#include "compiler/backend/link/SystemLibraries.h"
#include "compiler/backend/link/Weights.h"
#include "compiler/support/Errors.h"
#include "dialects/common/Embed.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Object/Binary.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <thread>
#include <unistd.h>

using namespace llvm;

LLD_HAS_DRIVER(elf)
SLUICE_EMBED(getRuntimeArchive, "libSluiceRuntimeArchive.a")
SLUICE_EMBED(getFarmHashArchive, "libfarmhash.a")

namespace sluice {

using Arguments = std::vector<std::string>;

static void drainPipe(int descriptor, raw_ostream &stream) {
  std::vector<char> block(1 << 16);
  while (size_t count = expectedToOptional(sys::fs::readNativeFile(descriptor, block)).value_or(0))
    stream.write(block.data(), count);
}

/// lld would map a regular file to write it, and on a full disk that ends in SIGBUS. So it writes to a pipe.
static Expected<std::string> runLld(const Arguments &arguments) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return makeError("cannot make a pipe for the linker: {0}", std::strerror(errno));
  std::string linked;
  raw_string_ostream stream(linked);
  std::thread reader(drainPipe, ends[0], std::ref(stream));
  std::string path = formatv("/proc/self/fd/{0}", ends[1]);
  // Without the weights there is too little to share among threads.
  std::vector<const char *> pointers = {"ld.lld", "--threads=1", "-o", path.c_str()};
  for (const std::string &argument : arguments)
    pointers.push_back(argument.c_str());
  std::string messages;
  raw_string_ostream messageStream(messages);
  int status = lld::lldMain(pointers, messageStream, messageStream, {{lld::Gnu, &lld::elf::link}}).retCode;
  close(ends[1]);
  reader.join();
  close(ends[0]);
  if (status == 0)
    return linked;
  return makeError("linking failed: {0}", join(split(StringRef(messages).trim(), '\n'), "\n  "));
}

/// The runtime and FarmHash are C++, while generated code and all that a library exports have the names of C.
static void addCxxNames(objcopy::NameMatcher &matcher) {
  auto passOn = [](Error error) { return error; };
  cantFail(matcher.addMatcher(objcopy::NameOrPattern::create("_Z*", objcopy::MatchStyle::Wildcard, passOn)));
}

static Expected<std::string> editSymbols(StringRef linked, const objcopy::ConfigManager &configuration) {
  Expected<std::unique_ptr<object::Binary>> binary = object::createBinary({linked, "model"});
  if (!binary)
    return binary.takeError();
  std::string edited;
  raw_string_ostream stream(edited);
  if (Error error = objcopy::executeObjcopyOnBinary(configuration, **binary, stream))
    return error;
  return edited;
}

static Expected<std::string> linkLoadable(Arguments arguments, const LinkOptions &options) {
  append_range(arguments,
               Arguments{"--gc-sections", "--eh-frame-hdr", "-znow", "-znoexecstack", "-zlrodata-after-bss"});
  // The stubs lack the newer symbols that other libraries use.
  arguments.emplace_back("--allow-shlib-undefined");
  if (options.kind == OutputKind::Executable) {
    append_range(arguments, Arguments{"-pie", "--dynamic-linker=/lib64/ld-linux-x86-64.so.2"});
  } else {
    // Without an entry of its own, lld would take `_start` from the runtime, and with it the command line.
    append_range(arguments, Arguments{"-shared", "--entry=0", "--exclude-libs=ALL", "-zdefs", "-soname",
                                      sys::path::filename(options.path).str()});
  }
  Expected<std::string> linked = runLld(arguments);
  if (!linked || options.keepsRuntimeNames)
    return linked;
  objcopy::ConfigManager configuration;
  addCxxNames(configuration.Common.SymbolsToRemove);
  return editSymbols(*linked, configuration);
}

/// It makes the runtime's symbols local, so that several models can be linked into one program.
static Expected<std::string> linkRelocatable(Arguments arguments) {
  append_range(arguments, Arguments{"-r", "--force-group-allocation"});
  Expected<std::string> merged = runLld(arguments);
  if (!merged)
    return merged;
  objcopy::ConfigManager configuration;
  configuration.ELF.LocalizeHidden = true;
  // Those of FarmHash are not hidden.
  addCxxNames(configuration.Common.SymbolsToLocalize);
  return editSymbols(*merged, configuration);
}

/// An archive of one member, whose header counts the bytes of the weights that are to follow.
static Expected<std::string> startArchive(StringRef object, StringRef name, uint64_t weightBytes) {
  std::string archive;
  raw_string_ostream stream(archive);
  NewArchiveMember member(MemoryBufferRef(object, name));
  if (Error error =
          writeArchiveToStream(stream, member, SymtabWritingMode::NormalSymtab, object::Archive::K_GNU,
                               /*Deterministic=*/true, /*Thin=*/false))
    return error;
  using Header = object::UnixArMemHdrType;
  std::string size = formatv("{0,-10}", object.size() + weightBytes);
  if (size.size() > sizeof(Header::Size))
    return makeError("a static library holds less than 10 GB; make an object or a shared library");
  size_t header = archive.size() - alignTo(object.size(), 2) - sizeof(Header);
  return archive.replace(header + offsetof(Header, Size), size.size(), size);
}

/// All of the output but its weights.
static Expected<std::string> linkCode(ArrayRef<std::string> objects, const LinkOptions &options) {
  SmallString<128> created;
  if (std::error_code error = sys::fs::createUniqueDirectory("sluice", created))
    return makeError("cannot make a temporary folder: {0}; set TMPDIR to a writable one", error.message());
  std::string folder(created);
  scope_exit removeFolder([&] { std::ignore = sys::fs::remove_directories(folder); });

  Arguments inputs;
  auto addInput = [&](StringRef name, FileWriter writer) {
    inputs.push_back(folder + "/" + name.str());
    return writeWholeFile(inputs.back(), writer);
  };
  for (auto [number, object] : enumerate(objects))
    if (Error error =
            addInput("model" + std::to_string(number) + ".o", [&](raw_ostream &stream) { stream << object; }))
      return error;
  if (Error error = addInput("runtime.a", [](raw_ostream &stream) { stream << getRuntimeArchive(); }))
    return error;
  if (Error error = addInput("farmhash.a", [](raw_ostream &stream) { stream << getFarmHashArchive(); }))
    return error;
  std::vector<std::string> sharedLibraries;
  if (Error error = addUserFiles(options.userFiles, isLoadable(options.kind), inputs, sharedLibraries))
    return error;
  if (!isLoadable(options.kind))
    return linkRelocatable(inputs);
  for (const std::string &object : objects)
    if (Error error = addOpLibraries(object, sharedLibraries))
      return error;
  if (Error error = addSharedLibraries(sharedLibraries, options, inputs))
    return error;
  Expected<std::vector<LibraryStub>> stubs = makeSystemStubs();
  if (!stubs)
    return stubs.takeError();
  inputs.emplace_back("--as-needed");
  for (const LibraryStub &stub : *stubs)
    if (Error error = addInput(stub.name, [&](raw_ostream &stream) { stream << stub.content; }))
      return error;
  return linkLoadable(inputs, options);
}

Error linkBinary(ArrayRef<std::string> objects, ArrayRef<mlir::ElementsAttr> weights,
                 const LinkOptions &options, const PendingFile &output) {
  std::string start;
  uint64_t weightBytes = 0;
  if (Error error = linkCode(objects, options).moveInto(start))
    return error;
  if (Error error = expectWeights(start).moveInto(weightBytes))
    return error;
  if (options.kind == OutputKind::Static)
    if (Error error = startArchive(start, options.name + ".o", weightBytes).moveInto(start))
      return error;
  Error written = output.write([&](raw_ostream &stream) {
    stream << start;
    if (weightBytes > 0)
      writeWeights(stream, weights);
  });
  if (written || !isLoadable(options.kind))
    return written;
  auto mode = static_cast<sys::fs::perms>(sys::fs::all_all & ~sys::fs::getUmask());
  return errorCodeToError(sys::fs::setPermissions(output.getPath(), mode));
}

} // namespace sluice
