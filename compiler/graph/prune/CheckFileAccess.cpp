#include "compiler/graph/Passes.h"
#include "compiler/graph/TextSources.h"
#include "compiler/graph/Variables.h"
#include "dialects/common/Warnings.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

#include <filesystem>

using namespace mlir;
using namespace sluice::graph;
namespace fs = std::filesystem;

namespace sluice {

#define GEN_PASS_DEF_CHECKFILEACCESSPASS
#include "compiler/graph/Passes.h.inc"

static bool writesFiles(NodeOp node) {
  return has(node, Trait::WritesCheckpoint) ||
         (node.getOp() == "PrintV2" && getTextSetting(node, "output_stream").starts_with("file://"));
}

/// Follows `..` and links, as far as the path exists. Empty if that fails.
static fs::path resolve(StringRef name) {
  std::error_code error;
  return fs::weakly_canonical(fs::absolute(name.str(), error), error);
}

static bool isWithin(const fs::path &path, const fs::path &folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// Or the prefix of a checkpoint.
static bool namesFile(StringRef name) {
  std::error_code error;
  return fs::is_regular_file(name.str(), error) || fs::is_regular_file(name.str() + ".index", error);
}

static void confine(NodeOp node, ArrayRef<StringRef> folders) {
  addSetting(node, kFoldersSetting, Builder(node.getContext()).getStrArrayAttr(folders));
}

namespace {
struct CheckFileAccessPass : impl::CheckFileAccessPassBase<CheckFileAccessPass> {
  using CheckFileAccessPassBase::CheckFileAccessPassBase;

  void runOnOperation() override {
    workingFolder = resolve(".");
    ownFolder = modelFolder.empty() ? fs::path() : resolve(modelFolder);
    std::optional<TextSources> sources;
    for (FuncOp entry : getGraphEntries(getOperation())) {
      // One warning of each kind is enough for an entry.
      bool hasWarnedOfReads = false;
      bool hasWarnedOfWrites = false;
      for (NodeOp node : entry.getOps<NodeOp>()) {
        Value names = findFileNames(node);
        if (names && !sources)
          sources.emplace(getOperation(), sharesState);
        if ((names && failed(checkRead(node, sources->trace(names), hasWarnedOfReads))) ||
            (writesFiles(node) && failed(checkWrite(node, hasWarnedOfWrites))))
          return signalPassFailure();
      }
    }
  }

  bool isAllowed(const fs::path &path) const {
    return isWithin(path, workingFolder) || isWithin(path, ownFolder);
  }

  /// A folder is spelt as the graph spells it, so the program learns no new path of this machine's.
  SmallVector<StringRef> findFolders(const TextOrigin &origin) const {
    llvm::SetVector<StringRef> folders;
    folders.insert(".");
    folders.insert_range(origin.bound);
    for (StringRef name : origin.own) {
      fs::path path = resolve(name);
      if (!isAllowed(path) || (!name.starts_with('/') && isWithin(path, workingFolder)))
        continue;
      StringRef parent = name.rsplit('/').first;
      fs::path folder = resolve(parent);
      folders.insert(isAllowed(folder) && isWithin(path, folder) ? parent : name);
    }
    return {folders.begin(), folders.end()};
  }

  /// Only a string that is surely a file's name is refused here, since a label or a word may look like a path
  /// too. The program refuses the rest when it is about to open them.
  std::optional<StringRef> findForbiddenName(const TextOrigin &origin) const {
    if (origin.isComputed)
      return std::nullopt;
    for (StringRef name : origin.own)
      if (!isAllowed(resolve(name)) && (origin.own.size() == 1 || namesFile(name)))
        return name;
    return std::nullopt;
  }

  LogicalResult checkRead(NodeOp node, const TextOrigin &origin, bool &hasWarned) const {
    bool isOwn = origin.isComputed || !origin.own.empty();
    if (!allowsReads && (isOwn || origin.isIndirect)) {
      if (std::optional<StringRef> name = findForbiddenName(origin))
        return emitNodeError(node) << "it reads '" << *name
                                   << "', which is outside the model's folder and the working folder; if you "
                                      "trust the model, add --allow-file-reads";
      confine(node, findFolders(origin));
    }
    if (isOwn && !std::exchange(hasWarned, true))
      warn(node.getLoc(), "file-reads") << describeNode(node) << " opens files that the model names itself";
    return success();
  }

  LogicalResult checkWrite(NodeOp node, bool &hasWarned) const {
    if (allowsWrites) {
      if (!std::exchange(hasWarned, true))
        warn(node.getLoc(), "file-writes") << describeNode(node) << " writes files";
      return success();
    }
    if (!allowsSaving || !has(node, Trait::WritesCheckpoint))
      return emitNodeError(node) << "it writes files; if you trust the model, add --allow-file-writes";
    confine(node, {});
    return success();
  }

  fs::path workingFolder;
  fs::path ownFolder;
};
} // namespace

} // namespace sluice
