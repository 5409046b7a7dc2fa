// Facts about the tensors of the C interface, and the checks on those that a host passes in.
#pragma once

#include "runtime/core/Memory.h"
#include "sluice.h"

namespace sluice::runtime {

/// Zero for a number that is not a type.
int64_t getDTypeBytes(int32_t dtype);
const char *getDTypeName(int32_t dtype);

/// The bytes of a dense tensor, or SLUICE_TOO_MANY_BYTES if they are more than that.
int64_t countBytes(int32_t dtype, const int64_t *shape, int32_t rank);

/// Checks a host's input against what the entry takes. The error names the input.
sluice_status checkInput(const sluice_tensor *tensor, const sluice_tensor_info &expected);

/// Checks the memory, if any, that a host supplies for an output.
sluice_status checkOutput(const sluice_tensor *tensor, const sluice_tensor_info &expected);

/// Points `tensor` at new memory that `releaseTensor` can free, even after the instance is gone.
[[nodiscard]] bool allocateTensor(sluice_tensor &tensor, int64_t bytes, const Allocator &allocator);

void releaseTensor(sluice_tensor *tensor);

} // namespace sluice::runtime
