// Givens's rotations, which the QR iterations find one at a time and apply to their vectors many at a time.
#pragma once

#include "runtime/ops/numeric/Matrix.h"

#include <span>

namespace sluice::runtime {

/// It takes (x, y) to (cosine x + sine y, cosine y - sine x).
struct Rotation {
  /// The one that takes (x, y) to (length, 0).
  static Rotation toAxis(double x, double y) {
    constexpr double kLeastSafeSquare = 1e-280;
    double square = x * x + y * y;
    double length = square > kLeastSafeSquare ? std::sqrt(square) : std::hypot(x, y);
    return length == 0 ? Rotation{1, 0} : Rotation{x / length, y / length};
  }

  SLUICE_INLINE void apply(double &x, double &y) const {
    double oldX = x;
    x = cosine * oldX + sine * y;
    y = cosine * y - sine * oldX;
  }

  double cosine;
  double sine;
};

/// Rows whose rotations wait, so that a strip of columns goes through many while it is in the cache.
class RotatedRows {
public:
  /// The rotations wait in `spare`, which may be of any size.
  template <typename Number>
  RotatedRows(ThreadPool &threads, Matrix<Number> rows, std::span<std::byte> spare)
      : threads(threads), rows(asReals(rows)),
        waiting(reinterpret_cast<Step *>(spare.data()), spare.size() / sizeof(Step)) {}

  void rotate(int64_t first, int64_t second, Rotation rotation) {
    if (rows.rows == 0)
      return;
    Step step = {rotation, static_cast<int32_t>(first), static_cast<int32_t>(second)};
    if (waiting.empty())
      return apply({&step, 1});
    if (count == waiting.size())
      finish();
    waiting[count++] = step;
  }

  void finish() { apply(waiting.first(std::exchange(count, 0))); }

private:
  struct Step {
    Rotation rotation;
    int32_t first;
    int32_t second;
  };

  void apply(std::span<const Step> steps) const {
    forEachStrip(threads, rows, std::ssize(steps), [&](Matrix<double> strip) SLUICE_INLINE {
      for (Step step : steps) {
        double *__restrict first = strip[step.first];
        double *__restrict second = strip[step.second];
        for (int64_t column = 0; column < strip.columns; ++column)
          step.rotation.apply(first[column], second[column]);
      }
    });
  }

  ThreadPool &threads;
  Matrix<double> rows;
  std::span<Step> waiting;
  size_t count = 0;
};

} // namespace sluice::runtime
