// One complex number from each of several signals, so that a scalar algorithm works on all of them at once.
#pragma once

#include "runtime/ops/numeric/ComplexNumber.h"
#include "runtime/platform/Vectors.h"

#include <algorithm>
#include <cstring>

namespace sluice::runtime {

inline constexpr int64_t kSignalLanes = 8;

/// Code for narrower vectors would align it less by itself.
struct alignas(kSignalLanes * sizeof(double)) ComplexLanes {
  Doubles<kSignalLanes> real;
  Doubles<kSignalLanes> imaginary;
};

SLUICE_INLINE inline ComplexLanes operator+(const ComplexLanes &a, const ComplexLanes &b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}
SLUICE_INLINE inline ComplexLanes operator-(const ComplexLanes &a, const ComplexLanes &b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}
SLUICE_INLINE inline ComplexLanes operator*(const ComplexLanes &a, double b) {
  return {a.real * b, a.imaginary * b};
}
SLUICE_INLINE inline ComplexLanes operator*(const ComplexLanes &a, Complex b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}
SLUICE_INLINE inline ComplexLanes operator*(const ComplexLanes &a, const ComplexLanes &b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}
SLUICE_INLINE inline ComplexLanes conjugate(const ComplexLanes &z) { return {z.real, -z.imaginary}; }

template <typename Number>
SLUICE_INLINE inline Number overI(const Number &z) {
  return {z.imaginary, -z.real};
}

/// Exchanges the corners of blocks, from the smallest to the largest.
SLUICE_INLINE inline void transpose(Doubles<kSignalLanes> (&lines)[kSignalLanes]) {
  Doubles<kSignalLanes> pairs[kSignalLanes];
  Doubles<kSignalLanes> fours[kSignalLanes];
#pragma unroll
  for (int line : {0, 2, 4, 6}) {
    pairs[line] = __builtin_shufflevector(lines[line], lines[line + 1], 0, 8, 2, 10, 4, 12, 6, 14);
    pairs[line + 1] = __builtin_shufflevector(lines[line], lines[line + 1], 1, 9, 3, 11, 5, 13, 7, 15);
  }
#pragma unroll
  for (int line : {0, 1, 4, 5}) {
    fours[line] = __builtin_shufflevector(pairs[line], pairs[line + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    fours[line + 2] = __builtin_shufflevector(pairs[line], pairs[line + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
#pragma unroll
  for (int line : {0, 1, 2, 3}) {
    lines[line] = __builtin_shufflevector(fours[line], fours[line + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    lines[line + 4] = __builtin_shufflevector(fours[line], fours[line + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

/// Consecutive rows of real numbers, at most one for each lane. A complex number counts as two.
template <typename Real>
struct RealRows {
  Real *first;
  int64_t count;
  int64_t length;
};

/// Lanes without a row of their own repeat the last one.
template <typename Real>
void readRows(RealRows<const Real> rows, ComplexLanes *target) {
  using Stored [[clang::ext_vector_type(kSignalLanes)]] = Real;
  auto *parts = reinterpret_cast<Doubles<kSignalLanes> *>(target);
  const Real *starts[kSignalLanes];
  for (int64_t lane = 0; lane < kSignalLanes; ++lane)
    starts[lane] = rows.first + std::min(lane, rows.count - 1) * rows.length;
  int64_t whole = rows.length - rows.length % kSignalLanes;
  withVectors([=](auto) SLUICE_INLINE {
    for (int64_t column = 0; column < whole; column += kSignalLanes) {
      Doubles<kSignalLanes> lines[kSignalLanes];
#pragma unroll
      for (int64_t lane = 0; lane < kSignalLanes; ++lane) {
        Stored line;
        std::memcpy(&line, starts[lane] + column, sizeof line);
        lines[lane] = __builtin_convertvector(line, Doubles<kSignalLanes>);
      }
      transpose(lines);
#pragma unroll
      for (int64_t line = 0; line < kSignalLanes; ++line)
        parts[column + line] = lines[line];
    }
  });
  for (int64_t column = whole; column < rows.length; ++column)
    for (int64_t lane = 0; lane < kSignalLanes; ++lane)
      parts[column][lane] = starts[lane][column];
}

template <typename Real>
void writeRows(const ComplexLanes *source, RealRows<Real> rows) {
  using Stored [[clang::ext_vector_type(kSignalLanes)]] = Real;
  const auto *parts = reinterpret_cast<const Doubles<kSignalLanes> *>(source);
  int64_t whole = rows.length - rows.length % kSignalLanes;
  withVectors([=](auto) SLUICE_INLINE {
    for (int64_t column = 0; column < whole; column += kSignalLanes) {
      Doubles<kSignalLanes> lines[kSignalLanes];
#pragma unroll
      for (int64_t line = 0; line < kSignalLanes; ++line)
        lines[line] = parts[column + line];
      transpose(lines);
#pragma unroll
      for (int64_t lane = 0; lane < kSignalLanes; ++lane) {
        Stored line = __builtin_convertvector(lines[lane], Stored);
        if (lane < rows.count)
          std::memcpy(rows.first + lane * rows.length + column, &line, sizeof line);
      }
    }
  });
  for (int64_t column = whole; column < rows.length; ++column)
    for (int64_t lane = 0; lane < rows.count; ++lane)
      rows.first[lane * rows.length + column] = static_cast<Real>(parts[column][lane]);
}

// The same for a single row and plain numbers.

template <typename Real>
void readRows(RealRows<const Real> row, Complex *target) {
  std::copy_n(row.first, row.length, reinterpret_cast<double *>(target));
}

template <typename Real>
void writeRows(const Complex *source, RealRows<Real> row) {
  std::copy_n(reinterpret_cast<const double *>(source), row.length, row.first);
}

} // namespace sluice::runtime
