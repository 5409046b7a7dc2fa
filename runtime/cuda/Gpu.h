// An instance's hold on a GPU: its kernels and its weights.
#pragma once

#include "runtime/base/Device.h"
#include "runtime/base/Memory.h"
#include "runtime/cuda/Driver.h"

#include <atomic>

namespace sluice::runtime::cuda {

/// It uses the primary context, so the host's own CUDA code sees the same memory.
class Gpu final : public sluice_device {
public:
  Gpu(const Allocator &allocator, int32_t number) : allocator(allocator), number(number) {}
  ~Gpu();

  sluice_status open(const sluice_gpu_program &program);

  void *allocate(int64_t bytes) override;
  void release(void *memory) override;
  Gift give(int64_t bytes) override;
  sluice_status copy(void *target, const void *source, int64_t bytes, Direction direction) override;
  bool holds(const void *address) override;
  int32_t getNumber() const override { return number; }
  void getPeak(double &operations, double &bytes) const override;
  Stream *createStream(sluice_context &call) override;
  void destroy() override { allocator.destroy(this); }

  CUcontext context = nullptr;
  CUmodule module = nullptr;
  void *weights = nullptr;
  /// How often memory has been freed. A graph from before may refer to it.
  std::atomic<int64_t> releases = 0;

private:
  int getAttribute(CUdevice_attribute attribute) const;
  int getCapability() const;
  sluice_status choose(int32_t capability);
  sluice_status load(const sluice_gpu_program &program);

  const Allocator &allocator;
  int32_t number;
  CUdevice device = 0;
};

sluice_status startCopy(void *target, const void *source, int64_t bytes, Direction direction,
                        CUstream stream);

} // namespace sluice::runtime::cuda
