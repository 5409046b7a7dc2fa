// Forward Fourier transforms, without scaling, of lengths that have only small prime factors.
#pragma once

#include "runtime/ops/Temporary.h"
#include "runtime/ops/numeric/ComplexLanes.h"

namespace sluice::runtime {

class Call;

bool hasOnlySmallFactors(int64_t length);

/// The powers of exp(-2 pi i / length). Each is the product of two from short tables, since sines would take
/// longer than a transform.
class Roots {
public:
  Roots(sluice_context &context, int64_t length);
  explicit operator bool() const { return static_cast<bool>(tables); }

  SLUICE_INLINE Complex operator[](int64_t power) const {
    return tables[power & (getFineCount() - 1)] * tables[getFineCount() + (power >> fineBits)];
  }

private:
  int64_t getFineCount() const { return int64_t{1} << fineBits; }

  int fineBits;
  Temporary<Complex> tables;
};

/// Stockham's passes, on a signal in each lane.
class ShortPasses {
public:
  using Number = ComplexLanes;

  ShortPasses(Call &call, int64_t length);
  explicit operator bool() const { return isReady; }

  /// Uses both arrays, and swaps them where needed so that the result is in `data`. It cannot fail.
  bool run(Number *&data, Number *&spare) const;
  int64_t estimateCycles() const;

  const int64_t length;

private:
  Temporary<Complex> roots;
  bool isReady = false;
};

/// One signal that outgrows the cache, as a matrix: transforms of its columns, then of its rows.
class LongPasses {
public:
  using Number = Complex;

  LongPasses(Call &call, int64_t length);
  explicit operator bool() const { return down && across && roots && laneTwiddles; }

  /// As for `ShortPasses`, but on all threads. False if memory ran out.
  [[nodiscard]] bool run(Number *&data, Number *&spare) const;

private:
  void transformColumns(Complex *matrix, int64_t first, ComplexLanes *scratch) const;
  void transformRows(const Complex *matrix, int64_t first, ComplexLanes *scratch, Complex *transposed) const;

  Call &call;
  ShortPasses down;
  ShortPasses across;
  Roots roots;
  /// For each row, the factors of the first columns.
  Temporary<ComplexLanes> laneTwiddles;
};

} // namespace sluice::runtime
