#include "compiler/pipeline/Cache.h"

#include "compiler/pipeline/CacheKey.h"
#include "compiler/pipeline/Dumps.h"
#include "compiler/support/Files.h"
#include "compiler/support/PendingFile.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

using namespace mlir;

namespace sluice {

static constexpr uint64_t kMostCacheBytes = uint64_t{4} << 30;

/// A cached program ends with this, and then the messages of its compilation, which the loader ignores. In a
/// file of their own they could be pruned without it. Each is a digit for its severity, its text, and a zero.
static constexpr StringLiteral kMessagesMark = StringLiteral::withInnerNUL("\0\0messages:");

/// `~/.cache/sluice`, or empty.
static std::string getDefaultFolder() {
  SmallString<128> folder;
  return llvm::sys::path::cache_directory(folder) ? joinPath(folder, "sluice") : "";
}

std::string getCacheFolder() {
  std::string chosen = llvm::sys::Process::GetEnv("SLUICE_CACHE_DIR").value_or("");
  return chosen.empty() ? getDefaultFolder() : chosen;
}

/// A folder that the user has made keeps its mode, since it may hold other things.
static llvm::Error makePrivateFolder(const std::string &folder) {
  std::error_code error =
      llvm::sys::fs::create_directories(folder, /*IgnoreExisting=*/true, llvm::sys::fs::owner_all);
  if (!error && folder == getDefaultFolder())
    error = llvm::sys::fs::setPermissions(folder, llvm::sys::fs::owner_all);
  if (error)
    return makeError("cannot make the cache folder '{0}': {1}; set SLUICE_CACHE_DIR", folder,
                     error.message());
  return llvm::Error::success();
}

static llvm::Error appendMessages(StringRef program, ArrayRef<Message> messages) {
  std::error_code error;
  llvm::raw_fd_ostream stream(program, error, llvm::sys::fs::OF_Append);
  if (!error) {
    stream << kMessagesMark;
    for (const Message &message : messages)
      stream << static_cast<int>(message.severity) << message.text << '\0';
    stream.close();
    error = stream.error();
    stream.clear_error();
  }
  return error ? makeError("cannot write {0}: {1}", program, error.message()) : llvm::Error::success();
}

/// Nothing if there is no such program, or if another user has put it there.
static std::optional<std::vector<Message>> readMessages(StringRef program) {
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(program, status, /*follow=*/false) || status.getUser() != geteuid())
    return std::nullopt;
  std::optional<MappedFile> file = expectedToOptional(mapFile(program));
  size_t mark = file ? (*file)->getBuffer().rfind(kMessagesMark) : StringRef::npos;
  if (mark == StringRef::npos)
    return std::nullopt;
  std::vector<Message> messages;
  for (StringRef record : llvm::split((*file)->getBuffer().drop_front(mark + kMessagesMark.size()), '\0'))
    if (!record.empty())
      messages.push_back({static_cast<DiagnosticSeverity>(record.front() - '0'), record.drop_front().str()});
  return messages;
}

/// A program holds the model's weights, so only its user may read it.
static LogicalResult addProgram(Compilation &compilation, LinkOptions output, StringRef path) {
  std::ignore = compilation.getPrinter().takePrinted();
  if (failed(compilation.runThrough(Phase::Codegen)))
    return failure();
  mode_t mask = umask(S_IRWXG | S_IRWXO);
  llvm::scope_exit restoreMask([&] { umask(mask); });
  PendingFile program(path);
  output.path = program.getPath();
  output.staysOnThisMachine = true;
  if (failed(compilation.link(output)) ||
      failed(report(appendMessages(output.path, compilation.getPrinter().takePrinted()))))
    return failure();
  return report(program.commit());
}

static void tidyCache(StringRef program) {
  utime(program.str().c_str(), nullptr);
  uint64_t programBytes = 0;
  std::ignore = llvm::sys::fs::file_size(program, programBytes);
  pruneCache(llvm::sys::path::parent_path(program),
             {.MaxSizePercentageOfAvailableSpace = 0, .MaxSizeBytes = kMostCacheBytes + programBytes});
}

std::optional<std::string> compileIntoCache(Compilation &compilation, const Options &options) {
  // Pruning asks the file system where the graph's names lead, so each run does it. It also drops the weights
  // that no entry needs.
  Phase hashed = std::max(getPhase(compilation.getModule()).value_or(Phase::Import), Phase::Prune);
  std::string key;
  if (failed(compilation.runThrough(hashed)) ||
      failed(report(computeCacheKey(compilation.getModule(), options).moveInto(key))) ||
      failed(report(makePrivateFolder(options.passes.cacheFolder))))
    return std::nullopt;
  // LLVM prunes only files with this prefix.
  std::string path = joinPath(options.passes.cacheFolder, "llvmcache-" + key);
  if (std::optional<std::vector<Message>> messages = readMessages(path);
      messages && options.dumpFolder.empty()) {
    for (const Message &message : *messages)
      compilation.getPrinter().print(message);
  } else if (failed(addProgram(compilation, options.output, path))) {
    return std::nullopt;
  }
  tidyCache(path);
  return path;
}

} // namespace sluice
