// A GPU, as the parts of the runtime that every program links see it. runtime/cuda implements it.
#pragma once

#include "sluice_gpu.h"

namespace sluice::runtime {

enum class Direction : uint8_t { Upload, Download, Within };

/// Kernels load this many bytes at once, so a host's tensor that starts elsewhere is copied.
inline constexpr uintptr_t kDeviceAlignment = 16;

/// The GPU's work for one context, in order. A failure fails the call, after which nothing more is added.
class Stream {
public:
  /// These two enclose a call. The second waits.
  virtual void start() = 0;
  virtual void finish() = 0;

  /// The call is about to use memory on the GPU that belongs to the host, or will.
  virtual void borrow(const void *address) = 0;

  /// The host may reuse a source at once, and read a target after it has waited.
  virtual void copy(void *target, const void *source, int64_t bytes, Direction direction) = 0;
  virtual void clear(void *target, int64_t bytes) = 0;
  /// Of floats.
  virtual void add(void *sum, const void *a, const void *b, int64_t count, int32_t dtype) = 0;
  virtual void wait() = 0;
  /// Between calls: frees memory that those since the last time have had little use for.
  virtual void trim() = 0;
  virtual void destroy() = 0;

protected:
  ~Stream() = default;
};

} // namespace sluice::runtime

/// Any thread may use it. A function that fails leaves this thread's error.
struct sluice_device {
public:
  virtual void *allocate(int64_t bytes) = 0;
  virtual void release(void *memory) = 0;

  /// Memory for the host, which `release` frees even after the instance is gone.
  struct Gift {
    void *memory = nullptr;
    void (*release)(const Gift &) = nullptr;
    int32_t device = 0;
  };
  virtual Gift give(int64_t bytes) = 0;

  /// It waits for the copy.
  virtual sluice_status copy(void *target, const void *source, int64_t bytes,
                             sluice::runtime::Direction direction) = 0;
  /// Whether an address from the host is in its memory.
  virtual bool holds(const void *address) = 0;
  virtual int32_t getNumber() const = 0;
  /// By its clocks: float32 operations and bytes in a second.
  virtual void getPeak(double &operations, double &bytes) const = 0;

  virtual sluice::runtime::Stream *createStream(sluice_context &context) = 0;
  virtual void destroy() = 0;

protected:
  ~sluice_device() = default;
};
