// The functions of CUDA's driver API that the runtime uses.
#pragma once

#include "runtime/platform/Library.h"

#include <cuda.h>

// clang-format off
#define SLUICE_DRIVER_FUNCTIONS(X) \
  X(cuCtxPopCurrent) X(cuCtxPushCurrent) X(cuDeviceGet) X(cuDeviceGetAttribute) X(cuDeviceGetCount) \
  X(cuDeviceGetName) X(cuDevicePrimaryCtxRelease) X(cuDevicePrimaryCtxRetain) X(cuGetErrorString) \
  X(cuGraphAddChildGraphNode) X(cuGraphAddKernelNode) X(cuGraphAddMemcpyNode) X(cuGraphAddMemsetNode) \
  X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphExecDestroy) X(cuGraphInstantiate) X(cuGraphLaunch) X(cuInit) \
  X(cuLaunchKernel) X(cuMemAlloc) X(cuMemFree) X(cuMemFreeHost) X(cuMemHostAlloc) X(cuMemcpyDtoDAsync) \
  X(cuMemcpyDtoHAsync) X(cuMemcpyHtoDAsync) X(cuMemsetD8Async) X(cuModuleGetFunction) \
  X(cuModuleLoadDataEx) X(cuModuleUnload) X(cuPointerGetAttributes) X(cuStreamBeginCapture) \
  X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamEndCapture) X(cuStreamSynchronize)
// clang-format on

namespace sluice::runtime::cuda {

struct Driver {
  SLUICE_DRIVER_FUNCTIONS(SLUICE_DECLARE_FUNCTION)
};

sluice_status openDriver();
/// Requires that it has been opened.
const Driver &getDriver();

/// For cuBLASLt and cuDNN, which pip puts where the loader does not look. `package` is the name that pip
/// knows.
sluice_status openToolkitLibrary(Library &opened, const char *file, const char *package,
                                 std::span<const Library::Symbol> symbols);

/// Leaves this thread's error unless `result` is success. `action` completes "cannot ...".
sluice_status check(CUresult result, const char *action);

inline CUdeviceptr toDevice(const void *address) { return reinterpret_cast<CUdeviceptr>(address); }

/// While it lives, the context is this thread's. The host's own is then put back.
class CurrentContext {
public:
  explicit CurrentContext(CUcontext context) { getDriver().cuCtxPushCurrent(context); }
  CurrentContext(const CurrentContext &) = delete;
  CurrentContext &operator=(const CurrentContext &) = delete;
  ~CurrentContext() { getDriver().cuCtxPopCurrent(&popped); }

private:
  CUcontext popped = nullptr;
};

} // namespace sluice::runtime::cuda
