#include "runtime/cuda/Driver.h"

#include "runtime/base/Error.h"

namespace sluice::runtime::cuda {

static constinit Driver table = {};
static constinit Library library;

sluice_status openDriver() {
  const Library::Symbol symbols[] = {SLUICE_DRIVER_FUNCTIONS(SLUICE_LIST_FUNCTION)};
  return library.open("libcuda.so.1", "this program needs NVIDIA's driver, or compile it with --target cpu",
                      symbols);
}

const Driver &getDriver() { return table; }

sluice_status check(CUresult result, const char *action) {
  if (result == CUDA_SUCCESS)
    return SLUICE_OK;
  const char *reason = nullptr;
  table.cuGetErrorString(result, &reason);
  return fail(result == CUDA_ERROR_OUT_OF_MEMORY ? SLUICE_RESOURCE_EXHAUSTED : SLUICE_INTERNAL,
              "cannot %s: %s (CUDA's error %d)", action, reason ? reason : "an unknown error",
              static_cast<int>(result));
}

} // namespace sluice::runtime::cuda
