// From whatever a user names a checkpoint by to its files.
#pragma once

#include "llvm/Support/Error.h"

#include <vector>

namespace sluice {

struct CheckpointFiles {
  /// Of a V2 checkpoint: `prefix.index` lists what the `prefix.data-*` files hold.
  std::string prefix;
  /// The shards of a V1 checkpoint. Empty for V2.
  std::vector<std::string> tables;
};

/// `path` is a checkpoint's prefix, one of its files, a `checkpoint` state file or their folder.
llvm::Expected<CheckpointFiles> findCheckpoint(llvm::StringRef path);

/// Whether `path` stands for a checkpoint, and not for a file or a folder that has a graph.
bool namesCheckpoint(llvm::StringRef path);

/// Whether the content is that of a V1 checkpoint, or of a V2 checkpoint's index.
bool isCheckpointTable(llvm::StringRef content);

/// Goes on from the name of a checkpoint that is given as a model.
inline constexpr llvm::StringLiteral kCheckpointAdvice =
    "is a checkpoint, which has no graph; name the .meta or .pb file, and give this one as --checkpoint";

/// `-00001-of-00004`.
std::string getShardSuffix(int64_t shard, int64_t shards);

} // namespace sluice
