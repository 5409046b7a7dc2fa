#include "compiler/pipeline/CacheKey.h"

#include "compiler/backend/Backend.h"
#include "compiler/support/Files.h"
#include "dialects/common/Weights.h"
#include "runtime/formats/arrays/Inputs.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/xxhash.h"

#include <unistd.h>

using namespace mlir;

namespace sluice {

static std::string digest(StringRef bytes) {
  llvm::XXH128_hash_t hash = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(bytes));
  return llvm::utohexstr(hash.high64, true, 16) + llvm::utohexstr(hash.low64, true, 16);
}

namespace {
/// Each part has a digest of its own, so that two parts never run together.
class Key {
public:
  void add(StringRef part) { digests += digest(part); }
  std::string finish() const { return digest(digests); }

  /// A program finds a shared library by its path, so that counts too.
  llvm::Error addFile(StringRef path) {
    llvm::Expected<MappedFile> file = mapFile(path);
    if (!file)
      return file.takeError();
    SmallString<128> absolute(path);
    std::ignore = llvm::sys::fs::make_absolute(absolute);
    add(absolute);
    add((*file)->getBuffer());
    return llvm::Error::success();
  }

  /// The text has only the name of a large constant.
  void addModule(ModuleOp module) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    module.print(stream, OpPrintingFlags().enableDebugInfo().useLocalScope().assumeVerified());
    add(text);
    AttrTypeWalker constants;
    constants.addWalk(
        [&](DenseResourceElementsAttr constant) { add(llvm::toStringRef(getBytes(constant).bytes)); });
    module->walk([&](Operation *op) { constants.walk(op->getAttrDictionary()); });
  }

private:
  std::string digests;
};
} // namespace

llvm::Expected<std::string> computeCacheKey(ModuleOp module, const Options &options) {
  Key key;
  key.add(std::to_string(geteuid()));
  key.add(std::to_string(static_cast<int>(options.output.kind)));
  for (const std::string &word : options.flags)
    key.add(word);
  key.addModule(module);
  std::vector<std::string> files = options.output.userFiles;
  files.push_back(llvm::sys::fs::getMainExecutable(nullptr, nullptr));
  if (!options.calibrationData.empty())
    files.push_back(runtime::getSourcePath(options.calibrationData));
  for (const Backend *backend : getBackends(getTarget(module))) {
    llvm::Expected<std::vector<std::string>> tools = backend->findTools();
    if (!tools)
      return tools.takeError();
    llvm::append_range(files, *tools);
  }
  for (const std::string &path : files)
    if (llvm::Error error = key.addFile(path))
      return error;
  return key.finish();
}

} // namespace sluice
