// The discrete Fourier transform of any length, in O(n log n).
#pragma once

#include "runtime/ops/ComplexNumber.h"

#include <cstdint>

namespace sluice::runtime {

/// A length with only small factors takes Stockham's passes. Any other becomes a convolution of a longer one,
/// as Bluestein showed.
class FourierPlan {
public:
  /// `length` is positive. The plan keeps its tables in `memory`, which has `countBytes(length)` bytes.
  FourierPlan(int64_t length, char *memory);
  static int64_t countBytes(int64_t length);

  /// Forward, in place and without scaling.
  void transform(Complex *data) const;

private:
  void runPasses(Complex *data) const;

  int64_t length;
  /// That of the passes.
  int64_t innerLength;
  Complex *roots;
  Complex *spare;
  /// Only for a convolution.
  Complex *chirp = nullptr;
  Complex *filter = nullptr;
  Complex *padded = nullptr;
};

} // namespace sluice::runtime
