// The flags that spread a program over several devices.
#pragma once

#include "compiler/prim/distribute/Costs.h"
#include "compiler/prim/distribute/DeviceName.h"

namespace sluice {

struct Distribution {
  /// Whether the flags go together.
  llvm::Error check() const;

  bool isAsked() const { return !devices.empty() || splitsBatch(); }
  bool splitsBatch() const { return replicas > 1 || microBatches > 1; }
  bool hasProcesses() const { return replicas > 1 || countProcesses(devices) > 1; }
  bool hasGpu() const {
    return llvm::is_contained(llvm::map_range(devices, std::mem_fn(&DeviceName::isGpu)), true);
  }

  llvm::SmallVector<DeviceName> devices;
  llvm::SmallVector<std::string> rules;
  bool usesFileDevices = false;
  int64_t randomSeed = -1;
  int64_t deviceMemory = 0;
  Link network;
  int64_t replicas = 1;
  int64_t microBatches = 1;
  bool compresses = false;
};

} // namespace sluice
