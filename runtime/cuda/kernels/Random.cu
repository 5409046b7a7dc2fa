// The values of runtime/ops/Random.cpp, with a thread for each group.
#include "Shapes.h"

namespace draws {

/// Philox-4x32-10, as in runtime/base/Philox.h, which needs a standard library.
class Stream {
public:
  /// `start` holds the key and the two halves of the counter.
  __device__ Stream(const unsigned long *start, unsigned long skipped)
      : key(start[0]), low(start[1] + skipped), high(start[2] + (low < skipped ? 1 : 0)) {}

  __device__ unsigned nextWord() {
    if (wordsUsed++ % 4 == 0)
      nextBlock();
    unsigned word = words.x;
    words = {words.y, words.z, words.w, 0};
    return word;
  }

private:
  __device__ void nextBlock() {
    words = make_uint4(low, low >> 32, high, high >> 32);
    high += ++low == 0 ? 1 : 0;
    uint2 keys = make_uint2(key, key >> 32);
    for (int round = 0; round < 10; ++round, keys.x += 0x9e3779b9, keys.y += 0xbb67ae85) {
      unsigned long first = 0xd2511f53UL * words.x;
      unsigned long second = 0xcd9e8d57UL * words.z;
      words = make_uint4(second >> 32 ^ words.y ^ keys.x, second, first >> 32 ^ words.w ^ keys.y, first);
    }
  }

  unsigned long key;
  unsigned long low;
  unsigned long high;
  uint4 words = {};
  unsigned wordsUsed = 0;
};

__device__ unsigned long drawLong(Stream &stream) {
  unsigned long low = stream.nextWord();
  return static_cast<unsigned long>(stream.nextWord()) << 32 | low;
}

__device__ float drawFloat(Stream &stream) {
  return static_cast<float>(stream.nextWord() & 0x7fffff) * 0x1p-23F;
}

__device__ double drawDouble(Stream &stream) {
  unsigned long high = stream.nextWord() & 0xfffff;
  return static_cast<double>(high << 32 | stream.nextWord()) * 0x1p-52;
}

__device__ unsigned short drawHalf(Stream &stream) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(static_cast<float>(stream.nextWord() & 0x3ff) * 0x1p-10F));
  return bits;
}

__device__ unsigned short drawBFloat(Stream &stream) {
  return __float_as_uint(static_cast<float>(stream.nextWord() & 0x7f) * 0x1p-7F) >> 16;
}

/// The Box-Muller transform.
__device__ void drawNormals(Stream &stream, float (&pair)[2]) {
  float radius = sqrtf(-2 * logf(fmaxf(drawFloat(stream), 1e-7F)));
  sincosf(static_cast<float>(6.283185307179586 * drawFloat(stream)), &pair[0], &pair[1]);
  for (float &value : pair)
    value *= radius;
}

__device__ void drawNormals(Stream &stream, double (&pair)[2]) {
  double radius = sqrt(-2 * log(fmax(drawDouble(stream), 1e-7)));
  sincospi(2 * drawDouble(stream), &pair[0], &pair[1]);
  for (double &value : pair)
    value *= radius;
}

template <typename T>
constexpr int kGroupSize = sizeof(T) == 8 ? 2 : 4;

__device__ long getGroup() { return long{blockIdx.x} * sluice::runtime::cuda::kBlockThreads + threadIdx.x; }

template <typename T, typename Draw>
__device__ void fillEach(T *values, long count, const unsigned long *start, Draw draw) {
  Stream stream(start, getGroup());
  long first = getGroup() * kGroupSize<T>;
  for (int index = 0; index < kGroupSize<T> && first + index < count; ++index)
    values[first + index] = draw(stream);
}

/// Keeps the normals whose magnitude is below `bound`.
template <typename T>
__device__ void fillNormals(T *values, long count, const unsigned long *start, long blocksPerGroup, T bound) {
  Stream stream(start, getGroup() * blocksPerGroup);
  long next = getGroup() * kGroupSize<T>;
  for (long end = min(next + kGroupSize<T>, count); next < end;) {
    T pair[2];
    drawNormals(stream, pair);
    for (T value : pair)
      if (next < end && fabs(value) < bound)
        values[next++] = value;
  }
}

} // namespace draws

#define FILL_EACH(name, T, expression)                                                                       \
  extern "C" __global__ void name(T *values, long count, const unsigned long *start) {                       \
    using namespace draws;                                                                                   \
    fillEach(values, count, start, [](Stream &stream) { return expression; });                               \
  }

#define FILL_NORMALS(name, T, blocksPerGroup, bound)                                                         \
  extern "C" __global__ void name(T *values, long count, const unsigned long *start) {                       \
    draws::fillNormals<T>(values, count, start, blocksPerGroup, bound);                                      \
  }

FILL_EACH(random_bits_uint32, unsigned, stream.nextWord())
FILL_EACH(random_bits_uint64, unsigned long, drawLong(stream))
FILL_EACH(random_uniform_float16, unsigned short, drawHalf(stream))
FILL_EACH(random_uniform_bfloat16, unsigned short, drawBFloat(stream))
FILL_EACH(random_uniform_float32, float, drawFloat(stream))
FILL_EACH(random_uniform_float64, double, drawDouble(stream))
FILL_NORMALS(random_normal_float32, float, 1, 1e30)
FILL_NORMALS(random_normal_float64, double, 1, 1e30)
FILL_NORMALS(truncated_normal_float32, float, 256, 2)
FILL_NORMALS(truncated_normal_float64, double, 128, 2)
