// Long attention, as the passes that cut it into bands of queries see it.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice::cpu {

/// Some queries, and the keys that they may give a weight.
struct Band {
  /// Of a tensor with the shape of the scores.
  Tensor cut(Tensor scores) const;
  /// Of a tensor with a row for each query, or for each key.
  Tensor cutQueries(Tensor rows) const { return rows.slice(rows.rank() - 2, firstQuery, queries); }
  Tensor cutKeys(Tensor rows) const { return rows.slice(rows.rank() - 2, firstKey, keys); }

  Size firstQuery;
  Size queries;
  Size firstKey;
  Size keys;
};

class LongAttention {
public:
  /// Nothing unless `weights` is a softmax of masked products, with static lengths that are worth cutting.
  static std::optional<LongAttention> find(mlir::Value weights);

  /// Whether there is a mask that is worth looking at.
  bool mayHideKeys() const;
  /// `guard` is a scalar 0, or else NaN, which hides no key.
  llvm::SmallVector<Band> findBands(Tensor guard) const;
  /// Computes them again.
  Tensor getWeights(const Band &band, Emitter &emitter) const;

private:
  llvm::SmallVector<mlir::Value> getMaskingInputs() const;
  bool findScoring(mlir::Value logits);
  bool variesAlong(int64_t axis) const;
  Shape getMaskShape() const;
  Tensor mask(Tensor scores, llvm::ArrayRef<Size> starts) const;
  Tensor findVisibleKeys(Tensor bound, int64_t bandRows) const;

  mlir::RankedTensorType type;
  mlir::Value queries;
  /// With a column for each.
  mlir::Value keys;
  /// The steps from the scores to the logits, by where each takes the scores, from the last to the first.
  /// Each is monotonic in the scores, so bounds on those give bounds on the logits.
  llvm::SmallVector<mlir::OpOperand *> steps;
};

/// Of all elements. It is NaN if one is.
Tensor findLargestMagnitude(Tensor x);

} // namespace sluice::cpu
