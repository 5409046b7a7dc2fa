// The one estimate of a primitive's work. Folding, fusion, threads, placement and the profile all count with
// it, each in its own kind of number: sizes are constants for one, guesses for another, and code for a third.
#pragma once

#include "mlir/IR/Value.h"

namespace sluice::prim {

/// An op takes one step for each element of its result, and each step goes through some terms. A product of
/// [m, k] and [k, n] takes m * n steps of k terms, each a multiply-add of two operations.
struct Work {
  struct Axis {
    mlir::Value tensor;
    int64_t number;
  };

  /// Whether a step combines several terms, as a contraction, a pool or a reduction does.
  bool hasTerms() const { return !termAxes.empty() || !window.empty(); }

  /// `getShape` gives a tensor's sizes as numbers of the caller's kind.
  template <typename Number, typename GetShape>
  Number countTerms(GetShape getShape) const {
    Number terms = 1;
    for (auto [tensor, number] : termAxes)
      terms = terms * getShape(tensor)[number];
    for (int64_t taps : window)
      terms = terms * static_cast<Number>(taps);
    return terms;
  }

  /// Those of all steps together.
  template <typename Number, typename GetShape>
  Number countAllTerms(GetShape getShape) const {
    auto count = countTerms<Number>(getShape);
    for (auto [axis, size] : llvm::enumerate(getShape(stepped))) {
      auto length = static_cast<Number>(axis < stepLengths.size() ? stepLengths[axis] : 1);
      count = count * ((size + length - 1) / length);
    }
    return count;
  }

  /// The tensor whose elements the steps go over. Mostly it is the result.
  mlir::Value stepped;
  /// The arithmetic of one term. An op that only moves elements has none.
  int64_t operations = 0;
  /// For a vector of terms, roughly. A view takes none.
  int64_t cycles = 0;
  /// A step has a term for each combination of places along these axes and within this window.
  llvm::SmallVector<Axis> termAxes;
  llvm::SmallVector<int64_t> window;
  /// For the first axes, where one step gives several elements along them.
  llvm::SmallVector<int64_t> stepLengths;
};

/// For `getShape`, where all sizes are static.
llvm::SmallVector<double> getStaticShape(mlir::Value tensor);

} // namespace sluice::prim
