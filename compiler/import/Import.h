// The `import` phase: from a model's files to the `graph` dialect.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

namespace sluice {

enum class ModelFormat : uint8_t { GraphDef, MetaGraph, SavedModel };

struct SignaturePort {
  std::string key;
  /// Empty for a sparse or composite tensor.
  std::string tensor;
  mlir::TensorType shape;
};

struct ModelSignature {
  std::string key;
  /// Both are sorted by key.
  std::vector<SignaturePort> inputs;
  std::vector<SignaturePort> outputs;
};

struct ImportedModel {
  ModelFormat format;
  /// The graph, its functions and its checkpoint.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// Sorted by key.
  std::vector<ModelSignature> signatures;
  /// The nodes that a SavedModel runs when it is loaded.
  std::vector<std::string> initializers;
  /// The tensors that a SavedModel is fed when it is loaded, each with the name of an asset.
  std::vector<std::pair<std::string, std::string>> assets;
  std::vector<std::string> filesRead;
};

/// With an empty `checkpoint`, a SavedModel gets its own and `X.meta` gets the checkpoint `X`, if they exist.
llvm::Expected<ImportedModel> importModel(llvm::StringRef path, llvm::StringRef checkpoint,
                                          mlir::MLIRContext *context);

} // namespace sluice
