// What a module for several devices records about them.
#pragma once

#include "dialects/common/Interface.h"

#include "mlir/IR/Builders.h"

namespace sluice {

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
