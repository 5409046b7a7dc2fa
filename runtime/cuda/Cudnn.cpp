#include "runtime/cuda/Cudnn.h"

#include "runtime/cuda/GpuStream.h"

namespace sluice::runtime::cuda {

static constinit Cudnn table = {};
static constinit Library library;

const Cudnn &getCudnn() { return table; }

sluice_status openCudnn() {
  const Library::Symbol symbols[] = {SLUICE_CUDNN_FUNCTIONS(SLUICE_LIST_FUNCTION)};
  return openToolkitLibrary(library, "libcudnn.so.9", "nvidia-cudnn-cu13", symbols);
}

sluice_status check(cudnnStatus_t result, const char *action) {
  if (result == CUDNN_STATUS_SUCCESS)
    return SLUICE_OK;
  bool lacksMemory = result == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                     result == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  return fail(lacksMemory ? SLUICE_RESOURCE_EXHAUSTED : SLUICE_INTERNAL,
              "cuDNN cannot %s: %s; --cuda-libraries=off does without it", action,
              table.cudnnGetErrorString(result));
}

} // namespace sluice::runtime::cuda
