// The `import` phase: from a model's files to the `graph` dialect.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

#include <map>

namespace sluice {

enum class ModelFormat : uint8_t { GraphDef, MetaGraph, SavedModel };

inline llvm::StringRef getName(ModelFormat format) {
  constexpr llvm::StringLiteral kNames[] = {"GraphDef", "MetaGraph", "SavedModel"};
  return kNames[static_cast<size_t>(format)];
}

struct SignaturePort {
  std::string key;
  std::string tensor;
  mlir::TensorType shape;
  /// Where the file lists it. One that a flag adds comes last.
  size_t position = SIZE_MAX;
};

struct ModelSignature {
  std::string key;
  /// Both are sorted by key.
  std::vector<SignaturePort> inputs;
  std::vector<SignaturePort> outputs;
};

struct ModelSource {
  std::string path;
  /// If it is empty, a SavedModel gets its own and `X.meta` gets the checkpoint `X`, if they exist.
  std::string checkpoint;
  /// Of the SavedModel's graph, with commas between them. Empty for the one that serves.
  std::string tags;
};

/// On a node of a function, whose op the file does not define: how many of its named outputs are used. Their
/// order is unknown.
inline constexpr llvm::StringLiteral kGuessedPortsSetting = "_guessed_ports";

/// One thread of a queue runner: the node of the queue, and the one that the thread repeats.
struct RunnerThread {
  std::string queue;
  std::string enqueue;
};

struct ImportedModel {
  ModelFormat format;
  bool isText = false;
  /// Of a SavedModel: the tags of this graph, and those of each of its graphs.
  std::string tags;
  std::vector<std::string> tagSets;
  /// The graph, its functions and its checkpoint.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// Sorted by key.
  std::vector<ModelSignature> signatures;
  /// The nodes that a SavedModel runs when it is loaded.
  std::vector<std::string> initializers;
  /// The tensors that a SavedModel is fed when it is loaded, each with the name of an asset.
  std::vector<std::pair<std::string, std::string>> assets;
  /// What the file's author has marked as the steps of training, and as the losses.
  std::vector<std::string> trainOps;
  std::vector<std::string> losses;
  /// What it has marked to run with each step, such as the updates of batch normalisation.
  std::vector<std::string> updates;
  /// The nodes of the variables that it has marked as not trainable.
  std::vector<std::string> untrainable;
  std::vector<RunnerThread> runners;
  /// The nodes that initialize the variables which no checkpoint holds, such as a count of epochs.
  std::vector<std::string> localInitializers;
  /// By the name of a node: its device string, and the nodes that it has to be with.
  std::map<std::string, std::string> devices;
  std::map<std::string, std::vector<std::string>> colocations;
  /// The prefix or first file of the checkpoint. Empty if there is none.
  std::string checkpoint;
  std::vector<std::string> filesRead;
};

llvm::Expected<ImportedModel> importModel(const ModelSource &source, mlir::MLIRContext *context);

} // namespace sluice
