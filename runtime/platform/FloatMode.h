// The floating-point mode of kernels.
#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace sluice::runtime {

/// While it lives, this thread computes as TensorFlow's do: to nearest, without traps, with denormals as
/// zeros.
class KernelFloatMode {
public:
  KernelFloatMode() { write(kOwnMode); }
  KernelFloatMode(const KernelFloatMode &) = delete;
  KernelFloatMode &operator=(const KernelFloatMode &) = delete;
  ~KernelFloatMode() { write(hostMode); }

private:
#ifdef __x86_64__
  static constexpr uint64_t kDenormalsAreZero = 0x40;
  static constexpr uint64_t kOwnMode = _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | kDenormalsAreZero;
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(mode); }
#else
  /// The bit FZ, which covers operands and results. As on x86, it leaves float16's denormals alone.
  static constexpr uint64_t kOwnMode = 1 << 24;
  static uint64_t read() { return __builtin_arm_rsr64("fpcr"); }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#endif

  uint64_t hostMode = read();
};

} // namespace sluice::runtime
