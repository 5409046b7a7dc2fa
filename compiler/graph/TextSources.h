// Where the strings in a tensor may come from.
#pragma once

#include "dialects/graph/Signatures.h"

namespace sluice::graph {

/// With nothing set, the strings are the caller's: inputs, parts of them, or the content of files that those
/// name.
struct TextOrigin {
  /// The model's own strings, from its graph and its checkpoint. None is empty.
  llvm::SmallVector<llvm::StringRef> own;
  /// Those of `--bind`.
  llvm::SmallVector<llvm::StringRef> bound;
  /// The graph puts strings together, or makes them of numbers, so they could be anything.
  bool isComputed = false;
  /// They may be the names of assets, or come from state that another program writes.
  bool isIndirect = false;
};

/// Follows strings back through all entries, and through variables, tables, queues, lists and data sets. It
/// does not tell the outputs of one node apart, so it may find more than can really arrive.
class TextSources {
public:
  /// With `sharesState`, other programs may have written the variables, tables and queues.
  TextSources(mlir::ModuleOp module, bool sharesState);

  TextOrigin trace(mlir::Value strings) const;

private:
  /// A node, a function for its arguments, or the symbol of an object.
  using Place = llvm::PointerUnion<mlir::Operation *, mlir::StringAttr>;

  static Place getPlace(mlir::Value value);
  void addEntry(FuncOp entry, SignatureTable &signatures);
  void connect(Place first, Place second);
  void addOrigin(NodeOp node, TextOrigin &origin) const;

  mlir::SymbolTable symbols;
  mlir::DictionaryAttr assets;
  bool sharesState;
  llvm::DenseMap<Place, llvm::SmallVector<Place, 2>> sources;
};

/// The input that names the files which a node reads, or the queue of their names. Null if it reads none.
mlir::Value findFileNames(NodeOp node);

/// On a node that may open only the files in these folders, and those whose names start with an input of the
/// call.
inline constexpr llvm::StringLiteral kFoldersSetting = "_folders";

} // namespace sluice::graph
