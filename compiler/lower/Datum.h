// What a value of the graph has become.
#pragma once

#include "compiler/emit/Emitter.h"
#include "dialects/graph/GraphOps.h"

namespace sluice::lower {

class ListClass;

/// A variable or a lookup table.
struct Object {
  bool isTable() const { return keyType != nullptr; }

  int64_t number = 0;
  std::string symbol;
  /// Null for a table, and for a variable that the compiler adds.
  graph::VariableOp declaration;
  prim::Role role = prim::Role::Saved;
  mlir::Type element;
  mlir::Type keyType;
  /// What all its values fit. Empty while the rank is unknown.
  std::optional<llvm::SmallVector<int64_t>> shape;
  /// It is a ref variable that some `Assign` may give a new buffer.
  bool isResized = false;
  /// The present attempt has used the two fields above.
  bool isUsed = false;
};

/// | | `tensor` | `objects` | `list` |
/// | dead | | | |
/// | a plain tensor | it | | |
/// | a ref, or the handle of a variable or table | | what it may stand for | |
/// | a view of a ref | its value when it was made | what it may show | |
/// | a list, or the handle of one | the runtime's object | | what it holds |
struct Datum {
  Datum() = default;
  Datum(Tensor tensor) : tensor(tensor) {}

  bool isDead() const { return !tensor && objects.empty(); }

  Tensor tensor;
  llvm::SmallVector<Object *, 1> objects;
  /// The number of the object that it does stand for, or -1 if it has turned out to be a plain tensor.
  Size which = -1;
  /// Of a view: how often its variable had been given a new buffer when the view was made.
  Size generation = 0;
  ListClass *list = nullptr;
  /// Of a list: the tensor whose rows it is known to hold.
  Tensor rows;
};

using Data = llvm::SmallVector<Datum, 2>;

/// The element type in `prim` of one in `graph`.
mlir::Type getLoweredElement(mlir::Type element);

} // namespace sluice::lower
