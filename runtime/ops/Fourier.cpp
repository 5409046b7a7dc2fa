#include "runtime/ops/Fourier.h"

#include "runtime/ops/Call.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace sluice::runtime {

static constexpr int64_t kRadices[] = {4, 2, 3, 5, 7, 11, 13};
static constexpr int64_t kLargestRadix = 13;

static int64_t getInnerLength(int64_t length) {
  int64_t rest = length;
  for (int64_t radix : kRadices)
    while (rest % radix == 0)
      rest /= radix;
  return rest == 1 ? length : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
}

/// exp(-2 pi i step / steps).
static Complex getRoot(int64_t step, int64_t steps) {
  double angle = -2 * std::numbers::pi * static_cast<double>(step) / static_cast<double>(steps);
  return {std::cos(angle), std::sin(angle)};
}

int64_t FourierPlan::countBytes(int64_t length) {
  int64_t inner = getInnerLength(length);
  return (inner == length ? 2 : 5) * inner * int64_t{sizeof(Complex)};
}

FourierPlan::FourierPlan(int64_t length, char *memory)
    : length(length), innerLength(getInnerLength(length)), roots(reinterpret_cast<Complex *>(memory)),
      spare(roots + innerLength) {
  for (int64_t step = 0; step < innerLength; ++step)
    roots[step] = getRoot(step, innerLength);
  if (innerLength == length)
    return;
  chirp = spare + innerLength;
  filter = chirp + innerLength;
  padded = filter + innerLength;
  std::fill_n(filter, innerLength, Complex());
  for (int64_t index = 0, square = 0; index < length; square = (square + 2 * index++ + 1) % (2 * length)) {
    chirp[index] = getRoot(square, 2 * length);
    filter[index] = filter[(innerLength - index) % innerLength] =
        conjugate(chirp[index]) / static_cast<double>(innerLength);
  }
  runPasses(filter);
}

/// Transforms `radix` terms in place. `roots` are those of a length that is `step` times the radix.
static void transformTerms(Complex *terms, int64_t radix, const Complex *roots, int64_t step) {
  auto butterfly = [&](int first, int second) {
    Complex difference = terms[first] - terms[second];
    terms[first] = terms[first] + terms[second];
    terms[second] = difference;
  };
  if (radix == 2) {
    butterfly(0, 1);
  } else if (radix == 4) {
    butterfly(0, 2);
    butterfly(1, 3);
    terms[3] = {terms[3].imaginary, -terms[3].real};
    butterfly(0, 1);
    butterfly(2, 3);
    std::swap(terms[1], terms[2]);
  } else {
    Complex sums[kLargestRadix];
    for (int64_t output = 0; output < radix; ++output)
      for (int64_t input = 0; input < radix; ++input)
        sums[output] = sums[output] + terms[input] * roots[input * output % radix * step];
    std::copy_n(sums, radix, terms);
  }
}

void FourierPlan::runPasses(Complex *data) const {
  Complex *source = data;
  Complex *target = spare;
  // Each pass splits `stride` interleaved transforms into `radix` times as many.
  int64_t stride = 1;
  Complex terms[kLargestRadix];
  for (int64_t radix : kRadices) {
    for (; innerLength / stride % radix == 0; stride *= radix) {
      int64_t step = innerLength / radix;
      for (int64_t start = 0; start < step; start += stride) {
        for (int64_t lane = 0; lane < stride; ++lane) {
          for (int64_t term = 0; term < radix; ++term)
            terms[term] = source[start + lane + term * step];
          transformTerms(terms, radix, roots, step);
          for (int64_t term = 0; term < radix; ++term)
            target[start * radix + term * stride + lane] = terms[term] * roots[start * term];
        }
      }
      std::swap(source, target);
    }
  }
  if (source != data)
    std::copy_n(source, innerLength, data);
}

void FourierPlan::transform(Complex *data) const {
  if (!chirp) {
    runPasses(data);
    return;
  }
  for (int64_t index = 0; index < innerLength; ++index)
    padded[index] = index < length ? data[index] * chirp[index] : Complex();
  runPasses(padded);
  // The inverse is the transform between two conjugations.
  for (int64_t index = 0; index < innerLength; ++index)
    padded[index] = conjugate(padded[index] * filter[index]);
  runPasses(padded);
  for (int64_t index = 0; index < length; ++index)
    data[index] = conjugate(padded[index]) * chirp[index];
}

/// Transforms the last axis of a complex128 tensor.
SLUICE_OP(fourier_transform) {
  std::span<Complex> data = call.output<Complex>(0);
  if (data.empty())
    return true;
  int64_t length = getShape(call.getInput(0)).back();
  char *memory = call.context.getScratch(FourierPlan::countBytes(length));
  if (!memory)
    return false;
  std::ranges::copy(call.input<Complex>(0), data.begin());
  FourierPlan plan(length, memory);
  for (int64_t start = 0; start < std::ssize(data); start += length)
    plan.transform(&data[start]);
  return true;
}

} // namespace sluice::runtime
