#include "compiler/backend/link/Linker.h"

#include "compiler/backend/link/Bundle.h"
#include "compiler/backend/link/Externs.h"
#include "compiler/backend/link/OpLibraries.h"
#include "compiler/backend/link/SharedLibraries.h"
#include "compiler/backend/link/Weights.h"
#include "compiler/support/Errors.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Object/Binary.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include "llvm/BinaryFormat/Magic.h"
#include <fcntl.h>
#include <thread>
#include <unistd.h>

using namespace llvm;

LLD_HAS_DRIVER(elf)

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

/// The runtime and its libraries are mostly C++, while generated code and all that a library exports have the
/// names of C.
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

static StringRef getLoader(Architecture architecture) {
  return architecture == Architecture::X86 ? "/lib64/ld-linux-x86-64.so.2" : "/lib/ld-linux-aarch64.so.1";
}

static Expected<std::string> linkLoadable(Arguments arguments, Architecture architecture,
                                          const LinkOptions &options) {
  append_range(arguments, Arguments{"--gc-sections", "--eh-frame-hdr", "-znow", "-znoexecstack"});
  // Both are only for their own architecture. The second is for the cores of a Raspberry Pi 3.
  arguments.emplace_back(architecture == Architecture::X86 ? "-zlrodata-after-bss"
                                                           : "--fix-cortex-a53-843419");
  // The stubs lack the private symbols that other libraries use.
  arguments.emplace_back("--allow-shlib-undefined");
  if (options.isStatic) {
    append_range(arguments, Arguments{"-pie", "--no-dynamic-linker"});
  } else if (options.kind == OutputKind::Executable) {
    append_range(arguments, Arguments{"-pie", "--dynamic-linker=" + getLoader(architecture).str()});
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

/// It makes the symbols of the runtime and of `archives` local, so that several models can be linked into one
/// program, beside that program's own copies of the same libraries.
static Expected<std::string> linkRelocatable(Arguments arguments, ArrayRef<StringRef> archives) {
  append_range(arguments, Arguments{"-r", "--force-group-allocation"});
  Expected<std::string> merged = runLld(arguments);
  if (!merged)
    return merged;
  objcopy::ConfigManager configuration;
  configuration.ELF.LocalizeHidden = true;
  addCxxNames(configuration.Common.SymbolsToLocalize);
  for (StringRef bytes : archives) {
    std::unique_ptr<object::Archive> archive = cantFail(object::Archive::create({bytes, "library"}));
    for (const object::Archive::Symbol &symbol : archive->symbols())
      cantFail(configuration.Common.SymbolsToLocalize.addMatcher(
          objcopy::NameOrPattern::create(symbol.getName(), objcopy::MatchStyle::Literal, {})));
  }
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

static SmallVector<StringRef> listSystemFiles(Architecture architecture, const LinkOptions &options) {
  if (options.isStatic)
    return {"m.a", "c.a", "gcc_eh.a", "crtn.o"};
  // The last one finds a library's thread-local data.
  return {"libc.so.6",  "libm.so.6",  "libpthread.so.0",
          "libdl.so.2", "librt.so.1", sys::path::filename(getLoader(architecture))};
}

/// All of the output but its weights.
static Expected<std::string> linkCode(ArrayRef<std::string> objects, Architecture architecture,
                                      const LinkOptions &options) {
  Expected<OpLibraries> libraries = OpLibraries::choose(objects, options);
  if (!libraries)
    return libraries.takeError();
  SmallString<128> created;
  if (std::error_code error = sys::fs::createUniqueDirectory("sluice", created))
    return makeError("cannot make a temporary folder: {0}; set TMPDIR to a writable one", error.message());
  std::string folder(created);
  scope_exit removeFolder([&] { std::ignore = sys::fs::remove_directories(folder); });

  Arguments inputs;
  auto addInput = [&](StringRef name, StringRef content) {
    inputs.push_back(folder + "/" + name.str());
    return writeWholeFile(inputs.back(), [&](raw_ostream &stream) { stream << content; });
  };
  SmallVector<StringRef> archives;
  auto addBundled = [&](ArrayRef<StringRef> names) -> Error {
    for (StringRef name : names) {
      StringRef content = getBundledFile(architecture, name);
      if (identify_magic(content) == file_magic::archive)
        archives.push_back(content);
      if (Error error = addInput(name, content))
        return error;
    }
    return Error::success();
  };
  if (Error error = options.isStatic ? addBundled({"rcrt1.o", "crti.o"}) : Error::success())
    return error;
  for (auto [number, object] : enumerate(objects))
    if (Error error = addInput("model" + std::to_string(number) + ".o", object))
      return error;
  for (StringRef symbol : libraries->wantedSymbols)
    inputs.push_back("--undefined=" + symbol.str());
  // The runtime has its own little of libstdc++, which must come second if the whole is there.
  append_range(libraries->files, std::array{"runtime.a", "farmhash.a", "gcc.a"});
  if (Error error = addBundled(libraries->files))
    return error;
  std::vector<std::string> sharedLibraries;
  if (Error error = addUserFiles(options.userFiles, isLoadable(options.kind) && !options.isStatic, inputs,
                                 sharedLibraries))
    return error;
  if (!isLoadable(options.kind))
    return linkRelocatable(inputs, archives);
  if (Error error = addSharedLibraries(sharedLibraries, options, inputs))
    return error;
  inputs.emplace_back("--as-needed");
  if (Error error = addBundled(listSystemFiles(architecture, options)))
    return error;
  if (Error error =
          architecture == Architecture::X86 ? Error::success() : addInput("weights.ld", getWeightsScript()))
    return error;
  return linkLoadable(inputs, architecture, options);
}

Error linkBinary(ArrayRef<std::string> objects, ArrayRef<mlir::ElementsAttr> weights,
                 Architecture architecture, const LinkOptions &options, const PendingFile &output) {
  std::string start;
  uint64_t weightBytes = 0;
  if (Error error = linkCode(objects, architecture, options).moveInto(start))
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
