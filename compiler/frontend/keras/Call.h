// One call of a layer: its arguments, and the means to write its nodes.
#pragma once

#include "compiler/frontend/keras/Layer.h"

#include "llvm/Support/VersionTuple.h"

namespace sluice::keras {

/// A mask says which steps of a sequence count. It has the tensor's shape without the last axis.
struct Masked {
  Tensor tensor;
  Tensor mask = {};
};

/// A tensor, a list, or else a literal.
struct Argument {
  Masked value = {};
  std::vector<Argument> items = {};
  Config literal = {};
};

struct Arguments {
  std::vector<Argument> positional;
  std::map<std::string, Argument, std::less<>> named = {};
};

/// What all the calls of a model have in common.
struct Network {
  bool isAtLeast(unsigned major, unsigned minor = 0) const {
    return version >= llvm::VersionTuple(major, minor);
  }

  GraphWriter &writer;
  /// Of the Keras that wrote the file.
  llvm::VersionTuple version;
  /// Its convolutions flip their kernels, and it pads in another way.
  bool isOfTheano;
  /// It is from the time before Keras became part of TensorFlow.
  bool isStandalone;
  /// A scalar that says whether the entry trains.
  Tensor isTraining;
  /// What users have given in place of Python code: by a layer's name or class, or by an activation's name.
  std::map<std::string, std::string> formulas;
  /// The names of nodes, as `ImportedModel` has them.
  std::vector<std::string> untrainable = {};
  std::vector<std::string> updates = {};
  std::vector<std::string> initializers = {};
  std::vector<std::string> inferenceOnlyLayers = {};
  /// The scalars that regularisers add to the loss.
  Tensors penalties = {};
  /// The keys of the `formulas` that have been used.
  llvm::StringSet<> usedFormulas = {};
  /// Models that share layers can stand for more calls than their file has bytes.
  int64_t calls = 0;
};

class Call {
public:
  Call(Network &network, Layer &layer, Arguments given, Tensor isTraining);

  /// The tensors among the positional arguments. Asking for one that is missing is an error.
  Tensor input(size_t index = 0);
  Tensor mask(size_t index = 0) const;
  /// By its name or its position. Empty if it is not given.
  const Argument &argument(llvm::StringRef name, size_t position = SIZE_MAX) const;

  bool hasWeight(llvm::StringRef name) const;
  /// In the type that the layer computes in.
  Tensor weight(llvm::StringRef name);
  /// In the type that it has in the file.
  Tensor storedWeight(llvm::StringRef name);
  /// Empty if there is no such weight.
  llvm::ArrayRef<int64_t> getWeightShape(llvm::StringRef name);
  /// The variable gets the value after each step of training.
  void updateWeight(llvm::StringRef name, Tensor value);
  /// Adds the layer's bias, if it has one, and applies its activation.
  Tensor finish(Tensor sum);

  bool isChannelsFirst() const { return config["data_format"].text() == "channels_first"; }
  /// These do nothing unless the layer's data has its channels first.
  Tensor toChannelsLast(Tensor x) const;
  Tensor fromChannelsLast(Tensor x) const;

  Tensor fail(const llvm::Twine &message) { return writer.fail(message); }

  Network &network;
  GraphWriter &writer;
  Layer &layer;
  Config config;
  Arguments arguments;
  llvm::SmallVector<Masked> inputs;
  /// Mixed precision is a way to be fast on a GPU, so such layers compute in float32 here.
  mlir::Type element;
  /// Null if the call never trains.
  Tensor isTraining;
  /// Of the first output, if the layer makes one.
  Tensor outputMask;

private:
  Weight *findWeight(llvm::StringRef name);
};

using Outputs = llvm::SmallVector<Masked>;

/// `isTraining` is that of the caller.
Outputs callLayer(Network &network, Layer &layer, Arguments arguments, Tensor isTraining);
Outputs callModel(Call &call);
/// Calls the layer's parts one after the other.
Outputs callInTurn(Call &call);

/// The tensors that the argument is or holds.
Outputs listTensors(const Argument &argument);
Argument makeList(llvm::ArrayRef<Masked> tensors);

/// `name` is how the file gives the function.
Tensor activate(Call &call, Config name, Tensor x, llvm::StringRef fallback = "linear");
/// Null if there is no such function.
Tensor applyActivation(llvm::StringRef name, Tensor x, const Network &network);
/// Nothing is written if the call never trains.
Tensor changeInTraining(Call &call, Tensor x, llvm::function_ref<Tensor()> changed);
/// In training it sets a share of the elements to zero, and scales the others up. `shape` is that of the
/// choice.
Tensor dropOut(Call &call, Tensor x, double rate, Tensor shape = {});

/// Null for a name that is not one of NumPy's.
mlir::Type parseElement(Config dtype, mlir::MLIRContext *context);
/// A number, or nested lists of them.
Tensor makeLiteral(GraphWriter &writer, Config literal, mlir::Type element);

} // namespace sluice::keras
