#include "runtime/program/Peak.h"

#include "runtime/platform/CpuFeatures.h"
#include "runtime/program/Progress.h"

#include <algorithm>
#include <cstring>

namespace sluice::runtime {

static constexpr int kSums = 12;
static constexpr int64_t kStepsPerUnit = 20'000;
static constexpr int64_t kUnitsPerThread = 64;
/// Well above the size of most caches.
static constexpr int64_t kMemoryBytes = 256 << 20;
static constexpr int64_t kBytesPerUnit = 1 << 20;

template <int lanes>
using Floats [[gnu::vector_size(lanes * sizeof(float))]] = float;

/// The sums do not wait for each other, and stay in registers.
template <int lanes>
[[gnu::always_inline]] static inline void multiplyAndAdd(int64_t units) {
#ifdef __aarch64__
#pragma clang fp contract(on)
#endif
  volatile float unknown = 0;
  Floats<lanes> factor = Floats<lanes>{} + unknown;
  Floats<lanes> sums[kSums];
  for (Floats<lanes> &sum : sums)
    sum = factor + unknown;
  for (int64_t step = 0; step < units * kStepsPerUnit; ++step) {
#pragma unroll
    for (Floats<lanes> &sum : sums)
      sum = sum * factor + factor;
  }
  for (Floats<lanes> &sum : sums)
    for (int lane = 0; lane < lanes; ++lane)
      unknown = sum[lane];
}

static void computeOn4Lanes(const void *, int64_t begin, int64_t end, void *) {
  multiplyAndAdd<4>(end - begin);
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] static void computeOn8Lanes(const void *, int64_t begin, int64_t end, void *) {
  multiplyAndAdd<8>(end - begin);
}

[[gnu::target("avx512f"), clang::min_vector_width(512)]] static void
computeOn16Lanes(const void *, int64_t begin, int64_t end, void *) {
  multiplyAndAdd<16>(end - begin);
}
#endif

static std::pair<sluice_kernel_function *, int> chooseWidest() {
#ifdef __x86_64__
  if (findCpuLevel() >= kAvx512Level)
    return {computeOn16Lanes, 16};
  if (findCpuLevel() == kAvx2Level)
    return {computeOn8Lanes, 8};
#endif
  return {computeOn4Lanes, 4};
}

/// One byte of each cache line brings all of it in.
static void readMemory(const void *memory, int64_t begin, int64_t end, void *) {
  for (int64_t offset = begin * kBytesPerUnit; offset < end * kBytesPerUnit; offset += kAlignment)
    static_cast<const volatile char *>(memory)[offset];
}

static double measureUnitsPerSecond(ThreadPool &threads, const Task &task, int trials) {
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) {
    double start = readClock();
    threads.run(task);
    best = std::max(best, static_cast<double>(task.units) / (readClock() - start));
  }
  return best;
}

Peak measurePeak(ThreadPool &threads) {
  auto [compute, lanes] = chooseWidest();
  Task arithmetic{.kernel = compute, .units = kUnitsPerThread * threads.size(), .grain = 1};
  Peak peak{threads.size(),
            measureUnitsPerSecond(threads, arithmetic, 20) * kStepsPerUnit * kSums * lanes * 2};

  Allocator allocator;
  Block<char> memory(allocator);
  if (!memory.reserve(kMemoryBytes))
    return peak;
  std::memset(memory.data(), 1, kMemoryBytes);
  Task reading{
      .kernel = readMemory, .arguments = memory.data(), .units = kMemoryBytes / kBytesPerUnit, .grain = 1};
  peak.bytesPerSecond = measureUnitsPerSecond(threads, reading, 3) * kBytesPerUnit;
  return peak;
}

} // namespace sluice::runtime
