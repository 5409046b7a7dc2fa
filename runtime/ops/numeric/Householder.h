// Householder's reflections. A matrix is stored transposed here, so that its columns are contiguous.
#pragma once

#include "runtime/ops/numeric/Matrix.h"

namespace sluice::runtime {

/// Turns the row into the vector v of the reflection I - tau v v*, whose leading 1 gives way to the real
/// number that the row is reflected to. That has the sign which avoids cancellation. Returns tau.
template <typename Number>
Number makeReflection(Number *row, int64_t length);

/// Applies I - tau v v* to each of `rows`. It takes the first element of v as 1.
template <typename Number>
void reflectRows(ThreadPool &threads, Matrix<Number> rows, const Number *vector, Number tau);

/// Multiplies the matrix that `rows` stands for by I - tau v v* from the right, which mixes the rows.
template <typename Number>
void reflectAcrossRows(ThreadPool &threads, Matrix<Number> rows, const Number *vector, Number tau);

/// Makes `q` the product of the reflections. Row `i` of `vectors` has its own from column `i` on.
template <typename Number>
void multiplyReflections(ThreadPool &threads, Matrix<Number> vectors, const Number *taus, Matrix<Number> q);

/// The same for reflections that start one column later, and so leave the first coordinate alone.
template <typename Number>
void multiplyLaterReflections(ThreadPool &threads, Matrix<Number> vectors, const Number *taus,
                              Matrix<Number> q) {
  q.setToIdentity();
  if (q.rows > 0)
    multiplyReflections(threads, vectors.above(q.rows - 1).fromColumn(1), taus, q.fromRow(1).fromColumn(1));
}

} // namespace sluice::runtime
