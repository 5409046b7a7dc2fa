// The sums of items that the gradients of lists need.
#include "Shapes.h"

namespace lists {

template <typename T, typename Add>
__device__ void addElements(T *sum, const T *a, const T *b, long count, Add add) {
  long index = long{blockIdx.x} * sluice::runtime::cuda::kBlockThreads + threadIdx.x;
  if (index < count)
    sum[index] = add(a[index], b[index]);
}

using Bits = unsigned short;

__device__ float widenHalf(Bits bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ Bits addHalves(Bits a, Bits b) {
  Bits sum;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(sum) : "f"(widenHalf(a) + widenHalf(b)));
  return sum;
}

/// It rounds to even.
__device__ Bits addBFloats(Bits a, Bits b) {
  float sum = __uint_as_float(unsigned{a} << 16) + __uint_as_float(unsigned{b} << 16);
  unsigned bits = __float_as_uint(sum);
  return (isnan(sum) ? bits : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

} // namespace lists

#define ADD(type, T, expression)                                                                             \
  extern "C" __global__ void add_##type(T *sum, const T *first, const T *second, long count) {               \
    lists::addElements(sum, first, second, count, [](T a, T b) { return expression; });                      \
  }

ADD(float32, float, a + b)
ADD(float64, double, a + b)
ADD(float16, lists::Bits, lists::addHalves(a, b))
ADD(bfloat16, lists::Bits, lists::addBFloats(a, b))
