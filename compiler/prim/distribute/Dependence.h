// How a value depends on the rows of a batch, and how element-wise functions pass that on.
#pragma once

#include "compiler/prim/distribute/BatchAxes.h"

namespace sluice {

struct Dependence {
  enum Kind : uint8_t {
    /// At most on their number.
    None,
    /// It has a part for each row, along `place`.
    Rows,
    /// It belongs to the one row that a loop has come to.
    OneRow,
    /// It is a reduction over the rows, by `combiner`.
    Reduced,
    Unknown
  };

  /// Why it would change if the same rows were cut into other batches.
  enum Taint : uint8_t {
    Clean,
    /// Only in a mode that the caller chooses, as with `is_training`, and so has asked for.
    InOneMode,
    /// It holds positions within the batch. That does no harm if they only serve to find each row's own data.
    Position,
    Mixed
  };

  enum Known : uint8_t { Any, Zero, True };

  /// As the `outer` of a place: the axis holds the batch, but in an order that is not known.
  static constexpr int64_t kUnknownOrder = 0;

  bool operator==(const Dependence &) const = default;

  static Dependence ofRows(BatchAxis place) { return {.kind = Rows, .place = place}; }
  bool isConstant() const { return kind == None && degree == 0 && taint == Clean; }
  /// Whether it differs from row to row, along `place`.
  bool hasOwnRows() const { return kind == Rows && !isUniform; }
  Dependence with(Taint more) const;
  /// For the result of an op that mixes its rows.
  Dependence mix(mlir::Type element) const;

  Kind kind = None;
  Taint taint = Clean;
  BatchAxis place = {};
  /// All rows are equal, as in `ones_like`.
  bool isUniform = false;
  prim::Function combiner = prim::Function::Add;
  /// It grows with this power of the number of rows: 1 for that number and for a sum, 0 for a mean.
  int degree = 0;
  /// In a sum over a batch of a fixed size.
  int64_t terms = 1;
  Known known = Any;
};

/// For a value that is one or the other.
Dependence join(const Dependence &a, const Dependence &b);

/// The result of `map`. `fixedBatch` is 0 if the batch's size is open.
Dependence applyFunction(prim::MapOp map, llvm::ArrayRef<Dependence> operands, int64_t fixedBatch);

/// The value of all elements, if `tensor` is such a constant of real numbers.
std::optional<double> getSplatNumber(mlir::Value tensor);

} // namespace sluice
