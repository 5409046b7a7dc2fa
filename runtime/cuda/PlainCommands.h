// The commands that need no library: launches, copies and the clearing of memory.
#pragma once

#include "runtime/cuda/Commands.h"

namespace sluice::runtime::cuda {

/// CUDA's limit for the bytes of a kernel's parameters, in words.
inline constexpr size_t kMostArguments = 512;

/// The arguments follow it.
struct Launch {
  CUmodule module;
  const char *kernel;
  int64_t blocks;
  int64_t threads;
};

struct Copy {
  void *target;
  const void *source;
  int64_t bytes;
  int64_t direction;
};

struct Clear {
  void *target;
  int64_t bytes;
};

extern const Commands::Kind kLaunch;
extern const Commands::Kind kCopy;
extern const Commands::Kind kClear;

} // namespace sluice::runtime::cuda
