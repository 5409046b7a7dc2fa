#include "compiler/driver/Cache.h"

#include "compiler/cpu/Target.h"
#include "compiler/import/Files.h"
#include "dialects/graph/GraphOps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/xxhash.h"

#include <utime.h>

using namespace llvm;

namespace sluice {

static constexpr uint64_t kMostCacheBytes = uint64_t{4} << 30;

static std::string digest(StringRef bytes) {
  XXH128_hash_t hash = xxh3_128bits(arrayRefFromStringRef(bytes));
  return utohexstr(hash.high64, true, 16) + utohexstr(hash.low64, true, 16);
}

std::string getCacheFolder() {
  SmallString<128> folder(sys::Process::GetEnv("SLUICE_CACHE_DIR").value_or(""));
  if (folder.empty() && sys::path::cache_directory(folder))
    sys::path::append(folder, "sluice");
  return std::string(folder);
}

static Expected<std::string> getCachedPath(Compilation &compilation, const Options &options) {
  std::string key;
  raw_string_ostream stream(key);
  std::vector<std::string> files = compilation.getFilesRead();
  files.emplace_back("/proc/self/exe");
  for (const std::string &path : files) {
    Expected<MappedFile> file = mapFile(path);
    if (!file)
      return file.takeError();
    stream << digest((*file)->getBuffer());
  }
  for (graph::RequestOp request : compilation.getModule().getOps<graph::RequestOp>())
    stream << request->getAttrDictionary();
  stream << options.model.tags;
  // A program finds a shared library by its path.
  for (SmallString<128> path : to_vector_of<SmallString<128>>(options.output.userFiles))
    if (!sys::fs::make_absolute(path))
      stream << path;
  if (!options.externs.empty())
    compilation.getModule().walk([&](graph::NodeOp node) {
      if (node.getOp() == "_Extern")
        stream << node->getAttrDictionary();
    });
  cpu::Target target = cantFail(cpu::Target::get(options.passes.cpu, options.passes.tune));
  stream << target.name << target.features << target.vectorBytes << target.wantsPairs;
  stream << options.passes.cpu << static_cast<int>(options.passes.precision) << options.passes.profile;
  stream << options.passes.usesGpu << options.passes.gpu << options.passes.usesCudaLibraries;
  stream << options.passes.races << join(options.passes.mutablePatterns, "\n");
  stream << options.passes.checksNumerics << join(options.passes.watched, "\n");
  stream << options.passes.guardsBuffers << options.passes.allowsFileWrites;
  stream << static_cast<int>(options.output.kind) << options.passes.distribution.text;
  for (StringRef pass : kOptionalPasses)
    stream << options.passes.disabled.contains(pass);

  const std::string &folder = options.passes.cacheFolder;
  if (std::error_code error = sys::fs::create_directories(folder))
    return makeError("cannot make the cache folder '{0}': {1}; set SLUICE_CACHE_DIR", folder,
                     error.message());
  // LLVM prunes only files with this prefix.
  return joinPath(folder, "llvmcache-" + digest(key));
}

static void tidyCache(StringRef program) {
  utime(program.str().c_str(), nullptr);
  uint64_t programBytes = 0;
  std::ignore = sys::fs::file_size(program, programBytes);
  pruneCache(sys::path::parent_path(program),
             {.MaxSizePercentageOfAvailableSpace = 0, .MaxSizeBytes = kMostCacheBytes + programBytes});
}

std::optional<std::string> compileIntoCache(Compilation &compilation, const Options &options) {
  LinkOptions output = options.output;
  if (failed(report(getCachedPath(compilation, options).moveInto(output.path))))
    return std::nullopt;
  if (!sys::fs::exists(output.path) || !options.dumpFolder.empty())
    if (failed(compilation.runThrough(Phase::Codegen)) || failed(compilation.link(output)))
      return std::nullopt;
  tidyCache(output.path);
  return output.path;
}

} // namespace sluice
