// A device that users name: `cpu:N` is process N, and `gpu:N` is that process's GPU.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <optional>

namespace sluice {

inline constexpr int64_t kMostProcesses = 4096;

struct DeviceName {
  static llvm::Expected<DeviceName> parse(llvm::StringRef text);
  /// From one of TensorFlow's strings, such as `/job:worker/task:1/device:GPU:0`. The task, or else the
  /// index, is the process.
  static std::optional<DeviceName> fromTensorFlow(llvm::StringRef text);

  std::string str() const { return (isGpu ? "gpu:" : "cpu:") + std::to_string(process); }
  bool operator==(const DeviceName &) const = default;

  bool isGpu = false;
  int64_t process = 0;
};

/// Fails unless they differ, and their processes leave no gap.
llvm::Expected<llvm::SmallVector<DeviceName>> parseDevices(llvm::ArrayRef<std::string> texts);

int64_t countProcesses(llvm::ArrayRef<DeviceName> devices);

} // namespace sluice
