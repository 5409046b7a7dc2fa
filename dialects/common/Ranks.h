// What a module for several devices records about them.
#pragma once

#include "dialects/common/Interface.h"

#include "mlir/IR/Builders.h"

namespace sluice {

/// On the module: the number of ranks, and those that have a GPU. A program for one rank has neither.
inline constexpr llvm::StringLiteral kRankCountAttribute = "sluice.ranks";
inline constexpr llvm::StringLiteral kGpuRanksAttribute = "sluice.gpu_ranks";

/// On an entry or a variable: the rank that runs or holds it. Without it, each rank does.
inline constexpr llvm::StringLiteral kRankAttribute = "sluice.rank";

/// In a program that has a GPU: on an entry, a variable or an op that has been placed on a CPU.
inline constexpr llvm::StringLiteral kOnHostAttribute = "on_host";

/// On a branch or a loop: a number that its copies on all ranks share.
inline constexpr llvm::StringLiteral kSkeletonAttribute = "skeleton";

/// On the module until it is placed, by the names of nodes: the file's device strings, and the nodes that
/// each must be with.
inline constexpr llvm::StringLiteral kFileDevicesAttribute = "sluice.file_devices";
inline constexpr llvm::StringLiteral kColocationsAttribute = "sluice.colocations";

inline void setRankCount(mlir::ModuleOp module, int64_t count) {
  module->setAttr(kRankCountAttribute, mlir::Builder(module).getI64IntegerAttr(count));
}

inline void setRank(mlir::Operation *op, int64_t rank) {
  op->setAttr(kRankAttribute, mlir::Builder(op).getI64IntegerAttr(rank));
}

inline int64_t countRanks(mlir::ModuleOp module) {
  auto count = module->getAttrOfType<mlir::IntegerAttr>(kRankCountAttribute);
  return count ? count.getInt() : 1;
}

inline std::optional<int64_t> getRank(mlir::Operation *op) {
  auto rank = op->getAttrOfType<mlir::IntegerAttr>(kRankAttribute);
  return rank ? std::optional(rank.getInt()) : std::nullopt;
}

/// For reports: `main`, or `main on rank 1`.
inline std::string describeEntry(mlir::Operation *function) {
  std::optional<int64_t> rank = getRank(function);
  return getEntryInterface(function).name + (rank ? " on rank " + std::to_string(*rank) : "");
}

inline bool isKeptOnHost(mlir::Operation *op) { return op->hasAttr(kOnHostAttribute); }

inline bool isInitializer(mlir::Operation *function) {
  return isEntry(function) && getEntryInterface(function).isInitializer;
}
inline bool isQueueRunner(mlir::Operation *function) {
  return isEntry(function) && !getEntryInterface(function).fills.empty();
}

} // namespace sluice
