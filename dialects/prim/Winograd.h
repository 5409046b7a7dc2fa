// The matrices of Winograd's convolution, which trades multiplications for additions.
//
// Along one axis, `points` inputs d and `taps` weights g give `points - taps + 1` outputs:
//   output * ((filter * g) . (input * d))
// where the dot multiplies element by element. Two axes apply each matrix along both.
#pragma once

#include "llvm/ADT/SmallVector.h"

namespace sluice::prim {

struct Winograd {
  using Row = llvm::SmallVector<double>;
  using Matrix = llvm::SmallVector<Row>;

  static bool exists(int64_t points, int64_t taps);
  Winograd(int64_t points, int64_t taps);

  int64_t points;
  int64_t outputs;
  /// The points are 0, then pairs of a number and its negative, then infinity. They number the rows of
  /// `input` and `filter`, and the columns of `output`.
  Matrix input;
  Matrix filter;
  Matrix output;
};

} // namespace sluice::prim
