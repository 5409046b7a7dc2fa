// What the entries share during one attempt at lowering.
#pragma once

#include "compiler/lower/Facts.h"
#include "dialects/graph/Signatures.h"

#include "llvm/Support/GlobPattern.h"

namespace sluice::lower {

/// What `--check-numerics` and `--watch` ask for.
struct Debugging {
  bool checksNumerics = false;
  llvm::SmallVector<llvm::GlobPattern, 0> watched;
  /// For each pattern: whether it has matched a tensor.
  llvm::SmallVector<bool> hasMatched;

  bool isOn() const { return checksNumerics || !watched.empty(); }
};

class Program {
public:
  Program(mlir::ModuleOp source, Facts &facts, graph::SignatureTable &signatures, Debugging &debugging)
      : source(source), facts(facts), signatures(signatures), debugging(debugging), symbols(source) {}

  /// A constant of numbers or strings.
  Tensor makeConstant(Emitter &emit, mlir::ElementsAttr value);
  Tensor makeStrings(Emitter &emit, llvm::ArrayRef<llvm::StringRef> texts, llvm::ArrayRef<int64_t> shape);
  /// An element of a constant tensor of strings.
  std::optional<llvm::StringRef> findText(Tensor strings, int64_t index = 0) const;

  /// The variable or table that a node declares. Null after an error.
  Object *getObject(Emitter &emit, graph::NodeOp node);
  /// A variable that the graph does not know of. One that is saved starts as zeros.
  Object &getOwnVariable(const llvm::Twine &symbol, prim::Role role, mlir::RankedTensorType type);
  /// A queue, a reader or an iterator. The caller checks that it has the kind.
  Object &getResource(Object::Kind kind, const llvm::Twine &symbol, graph::NodeOp node,
                      const llvm::Twine &key);
  graph::FuncOp findFunction(llvm::StringRef symbol) const { return symbols.lookup<graph::FuncOp>(symbol); }

  /// Adds the variables and the records of the constant strings to `lowered`.
  mlir::LogicalResult declareAll(mlir::ModuleOp lowered);

  mlir::ModuleOp source;
  Facts &facts;
  graph::SignatureTable &signatures;
  Debugging &debugging;
  /// Open first sizes of inputs that meet in an op must be equal, so that they can be split together.
  bool hasOneBatch = false;
  /// For an output of `BroadcastGradientArgs`: the shape that it is the axes for, at the rank of the
  /// broadcast.
  llvm::DenseMap<mlir::Value, Shape> broadcastSources;

private:
  mlir::SymbolTable symbols;
  llvm::StringMap<int64_t> handles;
  std::string records;
};

/// Reports a type that the C interface cannot pass.
mlir::LogicalResult checkPortType(mlir::Location location, const llvm::Twine &port, mlir::TensorType type);

} // namespace sluice::lower
