// How integers stand for evenly spaced floats. A quantized type is held as the integer that stores it.
#pragma once

#include "compiler/lower/OpRecord.h"

namespace sluice::lower {

struct Range {
  Tensor low;
  Tensor high;
};

/// The integers that stand for the levels.
struct Levels {
  static Levels of(int64_t bits, bool isSigned);
  /// Reports a type that is not a quantized one.
  static Levels of(Emitter &emit, mlir::Type stored);

  double span() const { return last - first; }

  double first;
  double last;
};

inline Tensor clampTo(Tensor x, const Range &range) { return max(min(x, range.high), range.low); }

/// A half goes away from zero.
Tensor roundAway(Tensor x);

/// A quotient of a tensor and a number that is rounded once, although the number may not fit a float.
Tensor divideWidely(Operand numerator, Operand denominator);

/// The mode MIN_FIRST, which shifts the range so that zero is exactly a level. All are floats.
Tensor encodeMinFirst(Tensor x, const Range &range, Levels levels);
Tensor decodeMinFirst(Tensor level, const Range &range, Levels levels);

} // namespace sluice::lower
