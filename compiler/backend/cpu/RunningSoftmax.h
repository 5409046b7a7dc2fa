// Attention that goes through the keys a block at a time, so that its memory does not grow with their number.
// Each query keeps the largest logit so far, and its sums of weights and of weighted values. When a block
// raises the largest logit, both sums shrink by the same factor.
#pragma once

#include "compiler/backend/cpu/Gemm.h"

namespace sluice::cpu {

class RunningSoftmax {
public:
  /// Whether the middle member of a chain is a plain softmax, whose rows may be longer than a block.
  static bool suits(const Kernel &weighting, Int keys);
  /// Without that of the products' blocks, which follows.
  static int64_t getScratchBytes(const Kernel &mixing, int64_t mostRows);

  /// The three are the members of a chain, and `scores` is the result of the first.
  RunningSoftmax(Kernel &scoring, mlir::Value scores, Kernel &weighting, Kernel &mixing, const Frame &outer,
                 int64_t mostRows);

  void emitBand(Int batch, Int firstRow, Int rows);

private:
  /// Each query has a row of floats in scratch memory. These are the places in it.
  struct RowLayout {
    explicit RowLayout(const Kernel &mixing);

    int64_t keys;
    int64_t columns;
    int64_t weighted;
    int64_t largest;
    int64_t total;
    int64_t factor;
    int64_t stride;
  };

  mlir::Value locate(Int row, Int place);
  mlir::Value apply(prim::Function function, mlir::ValueRange operands);
  mlir::Value evaluate(mlir::Value tensor, Int row, Int firstKey, const Lanes &inBlock, Vector vector);
  void startRow(Int row);
  void computeScores(Int batch, Int rows, Int firstKey, Int keys);
  void weighRow(Int row, Int firstKey, Int keys);
  void addValues(Int batch, Int rows, Int firstKey, Int keys);
  void finishRow(const Gemm &mixed, Int batch, Int row);

  Kernel &scoring;
  mlir::Value scores;
  mlir::Value logits;
  Kernel &mixing;
  Code &code;
  mlir::Type real;
  /// A copy, since this binds the scores in it.
  Evaluator evaluator;
  Frame frame;
  RowLayout layout;
  mlir::Value scratch;
  Ints batchIndex;
  Int bandStart;
};

} // namespace sluice::cpu
