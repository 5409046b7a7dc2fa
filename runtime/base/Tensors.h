// Facts about the tensors of the C interface, and the checks on those that a host passes in.
#pragma once

#include "runtime/base/Device.h"
#include "runtime/base/Memory.h"
#include "sluice.h"

namespace sluice::runtime {

/// Zero for a number that is not a type. A string counts as its handle.
int64_t getDTypeBytes(int32_t dtype);
/// Adds axes of size 1 until it has `rank`.
sluice_tensor withLeadingOnes(sluice_tensor tensor, int32_t rank);

const char *getDTypeName(int32_t dtype);

/// The bytes of a dense tensor, or SLUICE_TOO_MANY_BYTES if they are more than that.
int64_t countBytes(int32_t dtype, const int64_t *shape, int32_t rank);

inline int64_t countElements(const int64_t *shape, int32_t rank) {
  return countBytes(SLUICE_UINT8, shape, rank);
}

inline bool isOnGpu(const sluice_tensor &tensor) { return tensor.device_type == SLUICE_DEVICE_CUDA; }

/// Checks a host's input against what the entry takes. The error names the input. `device` may be null.
sluice_status checkInput(const sluice_tensor *tensor, const sluice_tensor_info &expected,
                         sluice_device *device);

/// Checks the memory, if any, that a host supplies for an output.
sluice_status checkOutput(const sluice_tensor *tensor, const sluice_tensor_info &expected,
                          sluice_device *device);

/// Gives `output` its type and shape if its memory holds `bytes`. Otherwise, unless that memory is the host's
/// own, `fresh` gets them with new memory, which `releaseTensor` can free even after the instance is gone.
sluice_status prepareOutput(const sluice_tensor_info &info, const int64_t *shape, int64_t bytes,
                            sluice_tensor &output, sluice_tensor &fresh, const Allocator &allocator,
                            sluice_device *device);
/// Replaces `output` by `fresh`, if that has memory.
void commitOutput(sluice_tensor &output, const sluice_tensor &fresh);

void releaseTensor(sluice_tensor *tensor);

} // namespace sluice::runtime
