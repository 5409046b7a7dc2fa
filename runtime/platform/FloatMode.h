// The floating-point mode of kernels.
#pragma once

#include <xmmintrin.h>

namespace sluice::runtime {

/// While it lives, this thread computes as TensorFlow's do: to nearest, without traps, with denormals as
/// zeros.
class KernelFloatMode {
public:
  KernelFloatMode() { _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | kDenormalsAreZero); }
  KernelFloatMode(const KernelFloatMode &) = delete;
  KernelFloatMode &operator=(const KernelFloatMode &) = delete;
  ~KernelFloatMode() { _mm_setcsr(hostMode); }

private:
  static constexpr unsigned kDenormalsAreZero = 0x40;
  unsigned hostMode = _mm_getcsr();
};

} // namespace sluice::runtime
