#include "runtime/ops/numeric/FourierPasses.h"

#include "runtime/ops/Parallel.h"

#include <bit>
#include <numbers>

namespace sluice::runtime {

using Radices = std::integer_sequence<int64_t, 4, 2, 3, 5, 7, 11, 13>;

template <int64_t... radices>
static void forEachRadix(std::integer_sequence<int64_t, radices...>, const auto &visit) {
  (visit(std::integral_constant<int64_t, radices>()), ...);
}

bool hasOnlySmallFactors(int64_t length) {
  forEachRadix(Radices(), [&](int64_t radix) {
    while (length % radix == 0)
      length /= radix;
  });
  return length == 1;
}

static Complex computeRoot(int64_t power, int64_t length) {
  // Whole quarter turns are taken out, which keeps them exact and the angle small.
  int64_t quarters = (8 * power + length) / (2 * length);
  double angle = -std::numbers::pi / 2 * static_cast<double>(4 * power - quarters * length) /
                 static_cast<double>(length);
  Complex root(std::cos(angle), std::sin(angle));
  for (; quarters % 4 > 0; --quarters)
    root = overI(root);
  return root;
}

Roots::Roots(sluice_context &context, int64_t length)
    : fineBits(std::bit_width<uint64_t>(length) / 2),
      tables(context, getFineCount() + (length >> fineBits) + 1) {
  if (!tables)
    return;
  for (int64_t fine = 0; fine < getFineCount(); ++fine)
    tables[fine] = computeRoot(fine, length);
  for (int64_t coarse = 0; coarse <= length >> fineBits; ++coarse)
    tables[getFineCount() + coarse] = computeRoot(coarse << fineBits, length);
}

/// A transform of an odd length. Terms at equal distances from the ends share their multiplications. `turns`
/// are the roots of that length.
template <int64_t radix>
SLUICE_INLINE inline void butterfly(ComplexLanes (&terms)[radix], const Complex (&turns)[radix]) {
  constexpr int64_t kHalf = radix / 2;
  ComplexLanes first = terms[0];
  ComplexLanes sums[kHalf + 1];
  ComplexLanes differences[kHalf + 1];
#pragma unroll
  for (int64_t term = 1; term <= kHalf; ++term) {
    sums[term] = terms[term] + terms[radix - term];
    differences[term] = terms[term] - terms[radix - term];
    terms[0] = terms[0] + sums[term];
  }
  for (int64_t output = 1; output <= kHalf; ++output) {
    ComplexLanes even = first + sums[1] * turns[output].real;
    ComplexLanes odd = differences[1] * turns[output].imaginary;
#pragma unroll
    for (int64_t term = 2; term <= kHalf; ++term) {
      Complex turn = turns[output * term % radix];
      even = even + sums[term] * turn.real;
      odd = odd + differences[term] * turn.imaginary;
    }
    terms[output] = even - overI(odd);
    terms[radix - output] = even + overI(odd);
  }
}

SLUICE_INLINE inline void butterfly(ComplexLanes (&terms)[2], const Complex (&)[2]) {
  ComplexLanes difference = terms[0] - terms[1];
  terms[0] = terms[0] + terms[1];
  terms[1] = difference;
}

SLUICE_INLINE inline void butterfly(ComplexLanes (&terms)[4], const Complex (&)[4]) {
  ComplexLanes evenSum = terms[0] + terms[2];
  ComplexLanes evenDifference = terms[0] - terms[2];
  ComplexLanes oddSum = terms[1] + terms[3];
  ComplexLanes oddDifference = overI(terms[1] - terms[3]);
  terms[0] = evenSum + oddSum;
  terms[1] = evenDifference + oddDifference;
  terms[2] = evenSum - oddSum;
  terms[3] = evenDifference - oddDifference;
}

/// Splits `stride` interleaved transforms into `radix` times as many.
template <int64_t radix>
static void runPass(const ComplexLanes *source, ComplexLanes *target, int64_t length, int64_t stride,
                    const Complex *roots) {
  int64_t step = length / radix;
  withVectors([=](auto) SLUICE_INLINE {
    Complex turns[radix];
    for (int64_t term = 0; term < radix; ++term)
      turns[term] = roots[term * step];
    for (int64_t start = 0; start < step; start += stride) {
      for (int64_t offset = 0; offset < stride; ++offset) {
        ComplexLanes terms[radix];
#pragma unroll
        for (int64_t term = 0; term < radix; ++term)
          terms[term] = source[start + offset + term * step];
        butterfly(terms, turns);
#pragma unroll
        for (int64_t term = 0; term < radix; ++term)
          target[start * radix + term * stride + offset] =
              start == 0 || term == 0 ? terms[term] : terms[term] * roots[start * term];
      }
    }
  });
}

ShortPasses::ShortPasses(Call &call, int64_t length) : length(length), roots(call.context, length) {
  Roots powers(call.context, length);
  isReady = roots && powers;
  for (int64_t power = 0; isReady && power < length; ++power)
    roots[power] = powers[power];
}

bool ShortPasses::run(ComplexLanes *&data, ComplexLanes *&spare) const {
  int64_t stride = 1;
  int64_t rest = length;
  forEachRadix(Radices(), [&](auto radix) {
    for (; rest % radix == 0; rest /= radix, stride *= radix) {
      runPass<radix>(data, spare, length, stride, roots.data());
      std::swap(data, spare);
    }
  });
  return true;
}

int64_t ShortPasses::estimateCycles() const { return 4 * length * std::bit_width<uint64_t>(length); }

static int64_t findMiddleFactor(int64_t length) {
  auto factor = static_cast<int64_t>(std::sqrt(static_cast<double>(length)));
  while (length % factor != 0)
    --factor;
  return factor;
}

LongPasses::LongPasses(Call &call, int64_t length)
    : call(call), down(call, findMiddleFactor(length)), across(call, length / down.length),
      roots(call.context, length), laneTwiddles(call.context, down.length) {
  for (int64_t row = 0; *this && row < down.length; ++row) {
    for (int64_t lane = 0; lane < kSignalLanes; ++lane) {
      Complex twiddle = roots[row * lane % length];
      laneTwiddles[row].real[lane] = twiddle.real;
      laneTwiddles[row].imaginary[lane] = twiddle.imaginary;
    }
  }
}

/// A constant count lets the usual case be whole vectors.
SLUICE_INLINE inline void copyUpToLanes(void *target, const void *source, int64_t count) {
  if (count == kSignalLanes)
    std::memcpy(target, source, sizeof(ComplexLanes));
  else
    std::memcpy(target, source, count * sizeof(Complex));
}

SLUICE_INLINE inline ComplexLanes loadNeighbours(const Complex *numbers, int64_t count) {
  Doubles<2 * kSignalLanes> parts = 0;
  copyUpToLanes(&parts, numbers, count);
  return {parts.even, parts.odd};
}

SLUICE_INLINE inline void storeNeighbours(const ComplexLanes &lanes, Complex *numbers, int64_t count) {
  Doubles<2 * kSignalLanes> parts = 0;
  parts.even = lanes.real;
  parts.odd = lanes.imaginary;
  copyUpToLanes(numbers, &parts, count);
}

void LongPasses::transformColumns(Complex *matrix, int64_t first, ComplexLanes *scratch) const {
  int64_t count = std::min(across.length - first, kSignalLanes);
  ComplexLanes *spare = scratch + down.length;
  withVectors([&](auto) SLUICE_INLINE {
    for (int64_t row = 0; row < down.length; ++row)
      scratch[row] = loadNeighbours(matrix + row * across.length + first, count);
  });
  down.run(scratch, spare);
  withVectors([&](auto) SLUICE_INLINE {
    for (int64_t row = 0; row < down.length; ++row)
      storeNeighbours(scratch[row] * laneTwiddles[row] * roots[row * first],
                      matrix + row * across.length + first, count);
  });
}

void LongPasses::transformRows(const Complex *matrix, int64_t first, ComplexLanes *scratch,
                               Complex *transposed) const {
  int64_t count = std::min(down.length - first, kSignalLanes);
  ComplexLanes *spare = scratch + across.length;
  readRows<double>({&matrix[first * across.length].real, count, 2 * across.length}, scratch);
  across.run(scratch, spare);
  withVectors([&](auto) SLUICE_INLINE {
    for (int64_t column = 0; column < across.length; ++column)
      storeNeighbours(scratch[column], transposed + column * down.length + first, count);
  });
}

bool LongPasses::run(Complex *&data, Complex *&spare) const {
  auto forEachGroup = [&](int64_t lines, const ShortPasses &passes, const auto &transform) {
    Units groups = {(lines + kSignalLanes - 1) / kSignalLanes, passes.estimateCycles()};
    return forEachUnit(call, groups, 2 * passes.length * int64_t{sizeof(ComplexLanes)},
                       [&](int64_t group, void *scratch) {
                         transform(group * kSignalLanes, static_cast<ComplexLanes *>(scratch));
                       });
  };
  auto ofColumns = [&](int64_t first, ComplexLanes *scratch) { transformColumns(data, first, scratch); };
  auto ofRows = [&](int64_t first, ComplexLanes *scratch) { transformRows(data, first, scratch, spare); };
  if (!forEachGroup(across.length, down, ofColumns) || !forEachGroup(down.length, across, ofRows))
    return false;
  std::swap(data, spare);
  return true;
}

} // namespace sluice::runtime
