// What a scheduled entry runs, and where it keeps each result. Each unknown size counts as 1.
#pragma once

#include "mlir/IR/SymbolTable.h"

namespace sluice {

struct MemoryPlan {
  struct Arena {
    bool isSecond;
    bool isOnGpu;
    int64_t bytes;
    /// The most of them that are in use at once.
    int64_t liveBytes;
  };

  /// A result of a kernel, or of an op of the runtime.
  struct Step {
    llvm::StringRef kernel;
    llvm::SmallVector<llvm::StringRef> nodes;
    mlir::RankedTensorType type;
    std::string place;
    int64_t bytes = 0;
    /// From the start of the first arena, with the others after it. Empty outside them.
    std::optional<int64_t> offset;
    /// The last step that needs it.
    size_t lastUse = 0;

    /// `?` if they are not known.
    std::string describeBytes() const;
  };

  MemoryPlan(mlir::Operation *entry, const mlir::SymbolTable &kernels);

  std::vector<Arena> arenas;
  std::vector<Step> steps;
  int64_t weightBytes = 0;
};

/// A line about its size and its waste.
std::string describe(const MemoryPlan::Arena &arena);

} // namespace sluice
