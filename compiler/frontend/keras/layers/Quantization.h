// What `model.quantize` has made of a dense layer or an embedding.
#pragma once

#include "compiler/frontend/keras/Call.h"

namespace sluice::keras {

struct Quantization {
  explicit Quantization(Config layerConfig);

  explicit operator bool() const { return !mode.empty(); }
  bool isInt4() const { return mode == "int4"; }
  /// `weights` starts with the one that is quantised. Its scales follow the others.
  Weights addScales(Weights weights) const;
  /// The input as the product sees it: some layers round each row to 8 bits.
  Tensor roundInput(Call &call, Tensor x, const Integers &axes) const;
  /// `length` is that of the `axis` before two of its elements were packed into a byte.
  Tensor unpack(Call &call, Tensor stored, int64_t axis, const Operand &length) const;
  /// The real values of a matrix, whose scales are for columns, or for groups of rows in each column. With
  /// `axis` 1 it is the other way round.
  Tensor dequantize(Tensor codes, Tensor scales, Tensor zeros, int64_t axis) const;

  Config options;
  llvm::StringRef mode;
  /// Later versions keep a kernel of 4 bits as a matrix, which is packed along its columns.
  bool packsColumns = false;
  /// How many elements share a scale and a zero point. Not positive if there are only scales, for whole
  /// channels.
  int64_t groupSize = 0;
};

} // namespace sluice::keras
