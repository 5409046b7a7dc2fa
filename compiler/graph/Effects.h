// What each node of a flat entry does to variables, tables, queues and readers.
#pragma once

#include "dialects/graph/Signatures.h"

namespace sluice::graph {

/// An object that a value may be the ref, a view or the handle of.
struct Alias {
  /// Its symbol.
  mlir::StringAttr object;
  enum Kind : uint8_t { Variable, Table, Queue, Reader, Iterator } kind = Variable;
  /// The value is a view that has passed a `Merge` which is not a loop's, so it may also be a plain tensor.
  bool isMerged = false;

  bool operator==(const Alias &) const = default;
};

struct Effect {
  enum Kind : uint8_t {
    /// It depends on the variable's buffer, but not on the elements: a view, or a question about the shape.
    Looks,
    Reads,
    /// A write that only adds or subtracts.
    Accumulates,
    Writes,
  };

  bool isWrite() const { return kind >= Accumulates; }

  NodeOp node;
  Alias alias;
  Kind kind;
};

class Effects {
public:
  Effects(FuncOp entry, SignatureTable &signatures);

  llvm::ArrayRef<Alias> getAliases(mlir::Value value) const;
  /// In the order of the nodes. A node has one effect on each object that it touches.
  llvm::ArrayRef<Effect> getAll() const { return effects; }
  bool isWritten(mlir::StringAttr object) const { return written.contains(object); }

private:
  bool propagate(NodeOp node, SignatureTable &signatures);
  bool addAlias(mlir::Value value, Alias alias);
  void addEffects(NodeOp node, SignatureTable &signatures);

  llvm::DenseMap<mlir::Value, llvm::SmallVector<Alias, 1>> aliases;
  std::vector<Effect> effects;
  llvm::DenseSet<mlir::StringAttr> written;
};

/// The kind of object that the node declares, if any.
std::optional<Alias::Kind> findDeclared(NodeOp node);
llvm::StringRef describeKind(Alias::Kind kind);

/// Whether the node changes the variable that it takes as `input`.
bool writesInput(NodeOp node, unsigned input, SignatureTable &signatures);

} // namespace sluice::graph
