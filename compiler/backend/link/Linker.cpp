#include "compiler/backend/link/Linker.h"

#include "compiler/backend/link/Externs.h"
#include "compiler/backend/link/OpLibraries.h"
#include "compiler/backend/link/SharedLibraries.h"
#include "compiler/backend/link/SystemLibraries.h"
#include "compiler/backend/link/WeightsObject.h"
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

static Error writeWith(const PendingFile &output, function_ref<Error(raw_ostream &)> writer) {
  Error made = Error::success();
  Error written =
      output.write([&](raw_ostream &stream) { made = joinErrors(std::move(made), writer(stream)); });
  return joinErrors(std::move(made), std::move(written));
}

static void drainPipe(int descriptor, raw_ostream &stream) {
  std::vector<char> block(1 << 16);
  while (size_t count = expectedToOptional(sys::fs::readNativeFile(descriptor, block)).value_or(0))
    stream.write(block.data(), count);
}

/// lld would map a regular file to write it, and on a full disk that ends in SIGBUS. So it writes to a pipe.
static Error runLld(const Arguments &arguments, const PendingFile &output) {
  return writeWith(output, [&](raw_ostream &stream) -> Error {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
      return makeError("cannot make a pipe for the linker: {0}", std::strerror(errno));
    std::thread reader(drainPipe, ends[0], std::ref(stream));
    std::string path = formatv("/proc/self/fd/{0}", ends[1]);
    std::vector<const char *> pointers = {"ld.lld", "-o", path.c_str()};
    for (const std::string &argument : arguments)
      pointers.push_back(argument.c_str());
    std::string messages;
    raw_string_ostream messageStream(messages);
    int status = lld::lldMain(pointers, messageStream, messageStream, {{lld::Gnu, &lld::elf::link}}).retCode;
    close(ends[1]);
    reader.join();
    close(ends[0]);
    if (status == 0)
      return Error::success();
    return makeError("linking failed: {0}", join(split(StringRef(messages).trim(), '\n'), "\n  "));
  });
}

static Error linkLoadable(Arguments arguments, const LinkOptions &options, const PendingFile &output) {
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
  if (Error error = runLld(arguments, output))
    return error;
  auto mode = static_cast<sys::fs::perms>(sys::fs::all_all & ~sys::fs::getUmask());
  return errorCodeToError(sys::fs::setPermissions(output.getPath(), mode));
}

/// Makes the runtime's symbols local, so that several models can be linked into one program.
static Error localizeHiddenSymbols(StringRef input, const PendingFile &output) {
  Expected<object::OwningBinary<object::Binary>> binary = object::createBinary(input);
  if (!binary)
    return binary.takeError();
  objcopy::ConfigManager configuration;
  configuration.ELF.LocalizeHidden = true;
  // Those of FarmHash are not hidden, but they are C++, and a library exports only C.
  auto passOn = [](Error error) { return error; };
  cantFail(configuration.Common.SymbolsToLocalize.addMatcher(
      objcopy::NameOrPattern::create("_Z*", objcopy::MatchStyle::Wildcard, passOn)));
  return writeWith(output, [&](raw_ostream &stream) {
    return objcopy::executeObjcopyOnBinary(configuration, *binary->getBinary(), stream);
  });
}

static Error linkRelocatable(Arguments arguments, const std::string &folder, const LinkOptions &options,
                             const PendingFile &output) {
  PendingFile merged(folder + "/merged.o");
  append_range(arguments, Arguments{"-r", "--force-group-allocation"});
  if (Error error = runLld(arguments, merged))
    return error;
  if (options.kind == OutputKind::Object)
    return localizeHiddenSymbols(merged.getPath(), output);

  PendingFile object(folder + "/local.o");
  if (Error error = localizeHiddenSymbols(merged.getPath(), object))
    return error;
  Expected<NewArchiveMember> member = NewArchiveMember::getFile(object.getPath(), /*Deterministic=*/true);
  if (!member)
    return member.takeError();
  std::string memberName = options.name + ".o";
  member->MemberName = memberName;
  return writeWith(output, [&](raw_ostream &stream) {
    return writeArchiveToStream(stream, *member, SymtabWritingMode::NormalSymtab, object::Archive::K_GNU,
                                /*Deterministic=*/true, /*Thin=*/false);
  });
}

Error linkBinary(StringRef code, ArrayRef<mlir::ElementsAttr> weights, const LinkOptions &options,
                 const PendingFile &output) {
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
  if (Error error = addInput("model.o", [&](raw_ostream &stream) { stream << code; }))
    return error;
  if (Error error = addInput("weights.o", [&](raw_ostream &stream) { writeWeightsObject(stream, weights); }))
    return error;
  if (Error error = addInput("runtime.a", [](raw_ostream &stream) { stream << getRuntimeArchive(); }))
    return error;
  if (Error error = addInput("farmhash.a", [](raw_ostream &stream) { stream << getFarmHashArchive(); }))
    return error;
  bool isLoadable = options.kind == OutputKind::Executable || options.kind == OutputKind::Shared;
  std::vector<std::string> sharedLibraries;
  if (Error error = addUserFiles(options.userFiles, isLoadable, inputs, sharedLibraries))
    return error;
  if (!isLoadable)
    return linkRelocatable(inputs, folder, options, output);
  if (Error error = addOpLibraries(code, sharedLibraries))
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
  return linkLoadable(inputs, options, output);
}

} // namespace sluice
