// The `import` phase: from a model's files to the `graph` dialect.
//
// A frontend reads one family of files. It says what is in them, without judging it: the nodes, the weights,
// and the entries and roles that the file marks. A SavedModel, say, becomes a `graph.func` for its graph and
// for each of its functions, a `graph.checkpoint`, and a signature for each way to call it. All that users
// can ask of a model, from `--fetch` to `--minimize`, works on that, so a new frontend gets it for nothing.
// It never runs a file's code.
#pragma once

#include "runtime/formats/Usage.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Error.h"

#include <map>

namespace sluice {

struct SignaturePort {
  std::string key;
  std::string tensor;
  mlir::TensorType shape;
  /// Where the file lists it. One that a flag adds comes last.
  size_t position = SIZE_MAX;
  runtime::PortScale scale = {};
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
  /// The signatures that the user has named. One that a SavedModel lacks may be a function that it has saved.
  std::vector<std::string> signatures = {};
  /// The arithmetic that stands for a Keras layer's Python code, by the layer's name or class.
  std::map<std::string, std::string> layerFormulas = {};
};

/// On a node of a function, whose op the file does not define: how many of its named outputs are used. Their
/// order is unknown.
inline constexpr llvm::StringLiteral kGuessedPortsSetting = "_guessed_ports";

/// One thread of a queue runner: the node of the queue, and the one that the thread repeats.
struct RunnerThread {
  std::string queue;
  std::string enqueue;
};

/// In the words of the command line. Both are empty if the file says nothing.
struct TrainingDefault {
  std::string recipe;
  /// What the file asks for, if there are no such words.
  std::string unsupported = {};
};

/// How the file says that its model is trained.
struct TrainingDefaults {
  /// By the keys of the outputs.
  std::map<std::string, TrainingDefault> losses;
  TrainingDefault optimizer;
  TrainingDefault rate;
  double clipNorm = 0;
  int64_t warmupSteps = 0;
  double warmupStart = 0;
};

class Frontend;

struct ImportedModel {
  const Frontend *frontend = nullptr;
  /// For users, such as `SavedModel`.
  llvm::StringRef format;
  /// It is a finished model: it brings its own weights, and its signatures are the entries unless flags say
  /// otherwise.
  bool isSelfContained = false;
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
  /// A scalar that is false, and that is to be true in an entry which trains. Empty if there is none.
  std::string trainingSwitch;
  /// The layers that would do something in training for which there are no nodes.
  std::vector<std::string> inferenceOnlyLayers;
  /// The scalar that regularisers add to a loss. Empty if there is none.
  std::string penalty;
  TrainingDefaults trainingDefaults;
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

class Frontend {
public:
  virtual ~Frontend() = default;

  /// Whether the file or the folder is one of its own, by its content. It must not use up a pipe.
  virtual bool recognizes(llvm::StringRef path) const = 0;
  virtual llvm::Expected<ImportedModel> import(const ModelSource &source,
                                               mlir::MLIRContext *context) const = 0;
  /// For `sluice export`: the new content of the model's file. Each constant of floats that `values` names
  /// gets that value, and is added to `replaced`.
  virtual llvm::Expected<std::string> replaceConstants(const ImportedModel &model,
                                                       mlir::DictionaryAttr values,
                                                       llvm::StringSet<> &replaced) const = 0;
};

/// Each is defined in its own folder.
const Frontend &getKerasFrontend();
const Frontend &getLiteFrontend();
const Frontend &getWebFrontend();
const Frontend &getTensorFlowFrontend();

/// What those frontends know, sorted by name.
std::vector<llvm::StringRef> listKerasLayers();
std::vector<llvm::StringRef> listKerasFunctions();
std::vector<llvm::StringRef> listLiteOperators();

/// With the first frontend that recognizes the file.
llvm::Expected<ImportedModel> importModel(const ModelSource &source, mlir::MLIRContext *context);

} // namespace sluice
