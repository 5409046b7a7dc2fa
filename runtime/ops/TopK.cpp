// Selects in linear time. Candidates gather until there are twice as many as wanted, and then the worse half
// goes. Most values fall short of the worst that is left, and are passed over a few vectors at a time.
#include "runtime/ops/Parallel.h"
#include "runtime/platform/Vectors.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

using namespace sluice::runtime;

static constexpr int64_t kChunk = 32;
static constexpr int64_t kLeastRadixLength = 128;

namespace {
struct Candidate {
  /// Whether it is the better one.
  bool operator<(const Candidate &other) const {
    return key != other.key ? key > other.key : index < other.index;
  }

  /// Keys are in the order of the values.
  uint64_t key;
  int64_t index;
};
} // namespace

static uint64_t getKey(uint64_t value) { return value; }
static uint64_t getKey(int64_t value) {
  return static_cast<uint64_t>(value) ^ uint64_t { 1 } << 63;
}

/// A NaN counts as the largest value, so that the order is total. Both zeros are equal.
template <typename Bits>
static uint64_t getRealKey(auto value) {
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  auto bits = std::bit_cast<Bits>(value + 0);
  if (std::isnan(value))
    return std::numeric_limits<Bits>::max();
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

static uint64_t getKey(float value) { return getRealKey<uint32_t>(value); }
static uint64_t getKey(double value) { return getRealKey<uint64_t>(value); }

/// A radix sort, for candidates that are in the order of their indices. Returns the array that holds the
/// result.
static Candidate *sortByDigits(Candidate *candidates, Candidate *spare, int64_t count) {
  constexpr int kDigitBits = 8;
  constexpr uint64_t kLargestDigit = (1 << kDigitBits) - 1;
  uint64_t varying = 0;
  for (int64_t place = 0; place < count; ++place)
    varying |= candidates[place].key ^ candidates[0].key;
  for (int shift = 0; shift < 64; shift += kDigitBits) {
    if ((varying >> shift & kLargestDigit) == 0)
      continue;
    int64_t starts[kLargestDigit + 1] = {};
    for (int64_t place = 0; place < count; ++place)
      ++starts[~candidates[place].key >> shift & kLargestDigit];
    std::exclusive_scan(std::begin(starts), std::end(starts), starts, int64_t{0});
    for (int64_t place = 0; place < count; ++place)
      spare[starts[~candidates[place].key >> shift & kLargestDigit]++] = candidates[place];
    std::swap(candidates, spare);
  }
  return candidates;
}

/// Moves `start` on to the next whole chunk with a value that may beat `worst`, and gives a bit for each such
/// value. It gives 0 if no whole chunk is left.
template <typename T>
static uint32_t findPromising(std::span<const T> values, int64_t &start, T worst) {
  using Chunk [[clang::ext_vector_type(kChunk)]] = T;
  using Flags [[clang::ext_vector_type(kChunk)]] = bool;
  uint32_t promising = 0;
  withVectors([&, values, worst](auto) SLUICE_INLINE {
    int64_t next = start;
    uint32_t found = 0;
    for (; next + kChunk <= std::ssize(values); next += kChunk) {
      Chunk chunk;
      std::memcpy(&chunk, &values[next], sizeof chunk);
      found = ~__builtin_bit_cast(uint32_t, __builtin_convertvector(chunk <= worst, Flags));
      if (found != 0)
        break;
    }
    start = next;
    promising = found;
  });
  return promising;
}

/// Whether so many of a row are wanted that sorting all of it is faster.
static bool sortsAll(int64_t length, int64_t k) { return length >= kLeastRadixLength && 8 * k >= length; }

static int64_t countCandidates(int64_t length, int64_t k) {
  return sortsAll(length, k) ? 2 * length : std::min(2 * k + kChunk, length);
}

/// Gives the best `k`, in order.
template <typename T>
static const Candidate *selectRow(std::span<const T> values, int64_t k, Candidate *candidates) {
  int64_t length = std::ssize(values);
  int64_t count = 0;
  auto add = [&](int64_t index) { candidates[count++] = {getKey(values[index]), index}; };
  auto dropWorse = [&] {
    std::nth_element(candidates, candidates + k - 1, candidates + count);
    count = k;
  };
  int64_t start = sortsAll(length, k) ? length : std::min(2 * k, length);
  for (int64_t index = 0; index < start; ++index)
    add(index);
  if (sortsAll(length, k))
    return sortByDigits(candidates, candidates + length, length);

  for (; start + kChunk <= length; start += kChunk) {
    if (count >= 2 * k)
      dropWorse();
    uint32_t promising = findPromising(values, start, values[candidates[k - 1].index]);
    if (promising == 0)
      break;
    for (; promising != 0; promising &= promising - 1)
      add(start + std::countr_zero(promising));
  }
  if (count >= 2 * k)
    dropWorse();
  for (; start < length; ++start)
    add(start);
  dropWorse();
  std::sort(candidates, candidates + k);
  return candidates;
}

template <typename T>
static bool selectRows(Call &call) {
  std::span<const T> values = call.input<T>(0);
  std::span<int64_t> indices = call.output<int64_t>(0);
  if (indices.empty())
    return true;
  int64_t length = getShape(call.getInput(0)).back();
  int64_t k = getShape(call.getOutput(0)).back();
  Units rows = {std::ssize(indices) / k,
                length / 2 + 16 * k * static_cast<int64_t>(std::bit_width<uint64_t>(k))};
  int64_t scratchBytes = countCandidates(length, k) * int64_t{sizeof(Candidate)};
  return forEachUnit(call, rows, scratchBytes, [&](int64_t row, void *scratch) {
    const Candidate *best =
        selectRow(values.subspan(row * length, length), k, static_cast<Candidate *>(scratch));
    for (int64_t place = 0; place < k; ++place)
      indices[row * k + place] = best[place].index;
  });
}

/// Takes f32, f64, i64 or u64 values [..., n]. Gives the indices [..., k] of the largest in each row, largest
/// first; of equal values the earlier one comes first.
SLUICE_OP(top_k) {
  switch (call.getInput(0).dtype) {
  case SLUICE_FLOAT32:
    return selectRows<float>(call);
  case SLUICE_FLOAT64:
    return selectRows<double>(call);
  case SLUICE_INT64:
    return selectRows<int64_t>(call);
  default:
    return selectRows<uint64_t>(call);
  }
}
