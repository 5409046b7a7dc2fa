// The GPUs that the stand-ins share. Their addresses mean nothing to the host, and their streams run only
// when someone waits, so a program that forgets a copy or a wait goes wrong here too.
#pragma once

#include <cuda.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

namespace stand_in {

/// Something that NVIDIA's documents forbid, or that would go wrong on a GPU.
struct Fault : std::runtime_error {
  explicit Fault(const std::string &reason, CUresult result = CUDA_ERROR_INVALID_VALUE)
      : std::runtime_error(reason), result(result) {}

  CUresult result;
};

inline void require(bool condition, const char *reason, CUresult result = CUDA_ERROR_INVALID_VALUE) {
  if (!condition)
    throw Fault(reason, result);
}

/// Every function of a stand-in holds this.
std::recursive_mutex &getLock();

/// Runs the body of such a function. After a fault it returns what `translate` gives, and prints the reason
/// unless the caller may well recover.
template <typename Body, typename Translate>
auto guard(Body body, Translate translate) -> decltype(translate(CUDA_SUCCESS)) {
  std::scoped_lock lock(getLock());
  try {
    body();
    return translate(CUDA_SUCCESS);
  } catch (const Fault &fault) {
    if (fault.result != CUDA_ERROR_OUT_OF_MEMORY)
      std::fprintf(stderr, "stand-in: %s\n", fault.what());
    return translate(fault.result);
  }
}

/// The number in the environment variable SLUICE_STAND_IN_`name`.
int64_t getSetting(const char *name, int64_t otherwise);
/// Adds a line to the file that SLUICE_STAND_IN_LOG names, if it is set.
void logEvent(const std::string &event);

/// This thread's stack of contexts, by their GPUs.
std::vector<CUdevice> &getContexts();
/// A context must be current, and no earlier work may have failed.
void requireContext();

/// New memory is full of a pattern that is a NaN, and a huge index.
inline constexpr char kPoison = '\xff';

uint64_t allocate(size_t bytes);
void release(uint64_t address);
size_t countAllocations(CUdevice device);

struct Allocation {
  bool holds(uint64_t address, size_t count) const {
    return address - start <= bytes && count <= bytes - (address - start);
  }

  uint64_t start = 0;
  size_t bytes = 0;
  char *data = nullptr;
  uint64_t number = 0;
  CUdevice device = 0;
};

/// An empty one if there is none at the address.
Allocation findAllocation(uint64_t address);
/// The host's copy of `bytes` that must lie within one allocation of the current GPU.
char *resolve(uint64_t address, size_t bytes);

using Task = std::function<void()>;

/// Null is the default stream.
void enqueue(CUstream stream, Task task);
void synchronize(CUstream stream);
/// Of the current GPU.
void synchronizeAll();

CUstream createStream(bool isBlocking);
void destroyStream(CUstream stream);
size_t countStreams(CUdevice device);
void beginCapture(CUstream stream);
std::vector<Task> endCapture(CUstream stream);
bool isCapturing(CUstream stream);

} // namespace stand_in
