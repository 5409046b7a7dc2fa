// What a module for several devices records about them.
#pragma once

#include "dialects/common/Interface.h"

#include "mlir/IR/Builders.h"

namespace sluice {

/// On the module: the number of processes, and those that have a GPU. A program for one process has neither.
inline constexpr llvm::StringLiteral kProcessCountAttribute = "sluice.processes";
inline constexpr llvm::StringLiteral kGpuProcessesAttribute = "sluice.gpu_processes";

/// On an entry or a variable: the process that runs or holds it. Without it, each process does.
inline constexpr llvm::StringLiteral kProcessAttribute = "sluice.process";

/// In a program that has a GPU: on an entry, a variable or an op that has been placed on a CPU.
inline constexpr llvm::StringLiteral kOnHostAttribute = "on_host";

/// On a branch or a loop: a number that its copies on all processes share.
inline constexpr llvm::StringLiteral kSkeletonAttribute = "skeleton";

/// On the module until it is placed, by the names of nodes: the file's device strings, and the nodes that
/// each must be with.
inline constexpr llvm::StringLiteral kFileDevicesAttribute = "sluice.file_devices";
inline constexpr llvm::StringLiteral kColocationsAttribute = "sluice.colocations";

inline void setProcessCount(mlir::ModuleOp module, int64_t count) {
  module->setAttr(kProcessCountAttribute, mlir::Builder(module).getI64IntegerAttr(count));
}

inline void setProcess(mlir::Operation *op, int64_t process) {
  op->setAttr(kProcessAttribute, mlir::Builder(op).getI64IntegerAttr(process));
}

inline int64_t countProcesses(mlir::ModuleOp module) {
  auto count = module->getAttrOfType<mlir::IntegerAttr>(kProcessCountAttribute);
  return count ? count.getInt() : 1;
}

inline std::optional<int64_t> getProcess(mlir::Operation *op) {
  auto process = op->getAttrOfType<mlir::IntegerAttr>(kProcessAttribute);
  return process ? std::optional(process.getInt()) : std::nullopt;
}

/// For reports: `main`, or `main on process 1`.
inline std::string describeEntry(mlir::Operation *function) {
  std::optional<int64_t> process = getProcess(function);
  return getEntryInterface(function).name + (process ? " on rank " + std::to_string(*process) : "");
}

inline bool isKeptOnHost(mlir::Operation *op) { return op->hasAttr(kOnHostAttribute); }

inline bool isInitializer(mlir::Operation *function) {
  return isEntry(function) && getEntryInterface(function).isInitializer;
}
inline bool isQueueRunner(mlir::Operation *function) {
  return isEntry(function) && !getEntryInterface(function).fills.empty();
}

} // namespace sluice
