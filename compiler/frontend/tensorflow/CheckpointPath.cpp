#include "compiler/frontend/tensorflow/CheckpointPath.h"

#include "compiler/frontend/tensorflow/Protobuf.h"
#include "compiler/frontend/tensorflow/Schema.pb.h"
#include "compiler/support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

#include <set>

using namespace mlir;

namespace sluice {

std::string getShardSuffix(int64_t shard, int64_t shards) {
  return llvm::formatv("-{0,0+5}-of-{1,0+5}", shard, shards);
}

/// `path` without the ending that one of a checkpoint's files has.
static StringRef getPrefix(StringRef path) {
  SmallVector<StringRef> parts;
  llvm::Regex ending(R"((\.index|\.meta|(\.data)?-([0-9]{5}|\?{5})-of-[0-9]{5})$)");
  return ending.match(path, &parts) ? path.drop_back(parts.front().size()) : path;
}

static std::set<std::string> listFolder(StringRef folder) {
  std::set<std::string> names;
  std::error_code error;
  for (llvm::sys::fs::directory_iterator file(folder.empty() ? "." : folder, error), end;
       !error && file != end; file.increment(error))
    names.insert(llvm::sys::path::filename(file->path()).str());
  return names;
}

static std::optional<CheckpointFiles> findByPrefix(StringRef path) {
  if (llvm::sys::fs::exists(path + ".index"))
    return CheckpointFiles{.prefix = path.str()};
  StringRef prefix = getPrefix(path);
  if (llvm::sys::fs::exists(prefix + ".index"))
    return CheckpointFiles{.prefix = prefix.str()};
  if (llvm::sys::fs::is_regular_file(prefix))
    return CheckpointFiles{.tables = {prefix.str()}};
  for (StringRef name : listFolder(llvm::sys::path::parent_path(prefix))) {
    unsigned shards = 0;
    if (!name.consume_front(llvm::sys::path::filename(prefix)) ||
        !llvm::Regex("^-[0-9]{5}-of-[0-9]{5}$").match(name) || name.take_back(5).getAsInteger(10, shards) ||
        shards == 0)
      continue;
    CheckpointFiles files;
    for (unsigned shard = 0; shard < shards; ++shard)
      files.tables.push_back(prefix.str() + getShardSuffix(shard, shards));
    return files;
  }
  return std::nullopt;
}

static llvm::Expected<CheckpointFiles> findByStateFile(StringRef path) {
  llvm::Expected<MappedFile> file = mapFile(path);
  if (!file)
    return file.takeError();
  schema::CheckpointState state;
  if (llvm::Error error = parseText(decodeText((*file)->getBuffer()).value_or(""), path, state))
    return error;
  StringRef latest = state.model_checkpoint_path();
  StringRef folder = llvm::sys::path::parent_path(path);
  // The recorded path is often that of another machine, which may have run Windows.
  std::string recorded = llvm::sys::path::is_absolute(latest) ? latest.str() : joinPath(folder, latest);
  for (const std::string &prefix :
       {recorded, joinPath(folder, llvm::sys::path::filename(latest, llvm::sys::path::Style::windows))})
    if (std::optional<CheckpointFiles> files = findByPrefix(prefix); files && !latest.empty())
      return *files;
  return makeError("{0} names the checkpoint '{1}', whose files are not there", path, latest);
}

static llvm::Expected<CheckpointFiles> findInFolder(StringRef folder) {
  if (std::string state = joinPath(folder, "checkpoint"); llvm::sys::fs::is_regular_file(state))
    return findByStateFile(state);
  if (std::optional<CheckpointFiles> files = findByPrefix(joinPath(folder, "variables/variables")))
    return *files;
  std::set<std::string> prefixes;
  for (StringRef name : listFolder(folder))
    if (getPrefix(name) != name && findByPrefix(joinPath(folder, name)))
      prefixes.insert(joinPath(folder, getPrefix(name)));
  if (prefixes.empty())
    return makeError("there is no checkpoint in {0}", folder);
  if (prefixes.size() > 1)
    return makeError("{0} holds several checkpoints; name one of them: {1}", folder,
                     llvm::join(prefixes, ", "));
  return findCheckpoint(*prefixes.begin());
}

llvm::Expected<CheckpointFiles> findCheckpoint(StringRef path) {
  if (llvm::sys::path::filename(path) == "checkpoint" && llvm::sys::fs::is_regular_file(path))
    return findByStateFile(path);
  if (llvm::sys::fs::exists(path + ".index") && llvm::sys::fs::is_regular_file(joinPath(path, "checkpoint")))
    return makeError("{0} is both a checkpoint and a folder with another; name {0}.index or {0}/", path);
  if (std::optional<CheckpointFiles> files = findByPrefix(path))
    return *files;
  if (llvm::sys::fs::is_directory(path))
    return findInFolder(path);
  return makeError("there is no checkpoint at {0}: {1}.index is missing", path, getPrefix(path));
}

bool isCheckpointTable(StringRef content) { return content.ends_with("\x57\xfb\x80\x8b\x24\x75\x47\xdb"); }

bool namesCheckpoint(StringRef path) {
  if (llvm::sys::fs::is_directory(path))
    return !findSavedModelIn(path) && llvm::any_of(listFolder(path), [&](StringRef name) {
      return !llvm::sys::fs::is_directory(joinPath(path, name)) && namesCheckpoint(joinPath(path, name));
    });
  if (path.ends_with(".meta"))
    return false;
  std::optional<MappedFile> file = expectedToOptional(mapFile(path));
  if (!file || getPrefix(path) != path)
    return findByPrefix(path).has_value();
  return isCheckpointTable((*file)->getBuffer()) || (llvm::sys::path::filename(path) == "checkpoint" &&
                                                     (*file)->getBuffer().contains("checkpoint_path"));
}

} // namespace sluice
