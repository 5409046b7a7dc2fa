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

/// `-00001-of-00004`.
std::string getShardSuffix(int64_t shard, int64_t shards);

} // namespace sluice
