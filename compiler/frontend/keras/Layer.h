// The tree of a model's layers, and the records that say what each kind of layer is.
#pragma once

#include "compiler/frontend/keras/Config.h"
#include "compiler/frontend/writer/Formulas.h"

namespace sluice::keras {

using frontend::GraphWriter;
using frontend::Integers;
using frontend::Tensor;
using frontend::Tensors;

class Call;
struct LayerRecord;

struct Weight {
  /// `kernel`, or `query/kernel` for one of a part.
  std::string name;
  bool isTrainable = true;
  /// The folder within the layer's that holds it in a `.keras` file.
  std::string group = {};
  /// Its name in that folder, unless it is numbered there.
  std::string key = {};

  /// These come from the file.
  mlir::ElementsAttr value = {};
  std::string path = {};
  /// It is made when the layer is first called.
  Tensor handle = {};
};
using Weights = std::vector<Weight>;

struct Layer {
  bool isModel() const { return kind == "Sequential" || kind == "Functional" || kind == "Model"; }

  llvm::StringRef kind;
  llvm::StringRef name;
  /// With the names of the layers that it is part of.
  std::string path;
  /// What the file has for it, of which `config` is a member.
  Config description;
  Config config;
  /// Null for a model, and for a layer whose code is not Keras's own.
  const LayerRecord *record = nullptr;
  /// It is a function such as `keras.ops.add`, which is not among the model's layers.
  bool isOperation = false;
  bool isTrainable = true;
  Weights weights;
  /// Where a `.keras` file has its weights and assets.
  std::string folder;
  /// The lines of the asset that holds its tokens.
  std::optional<std::string> vocabulary;

  /// The layers of a model, the cell of a recurrent layer, or what a wrapper wraps.
  std::vector<std::shared_ptr<Layer>> parts;
  /// Its folder within that of the layer which it is a part of. Empty for a layer of a model.
  std::string group;
  /// The handles of a stateful layer's state.
  Tensors state;
};

enum LayerTraits : uint8_t {
  NoTraits = 0,
  /// Its inputs are converted to the type that it computes in.
  TakesFloats = 1,
  /// Its output has the mask of its first input.
  KeepsMask = 2,
  KeepsMaskInKeras3 = 4,
  Elementwise = TakesFloats | KeepsMask,
  Preprocesses = TakesFloats | KeepsMaskInKeras3,
};

struct LayerRecord {
  llvm::StringRef kind;
  Tensors (*apply)(Call &) = nullptr;
  LayerTraits traits = NoTraits;
  /// In the order in which Keras creates them.
  Weights (*listWeights)(Config) = nullptr;
};

llvm::ArrayRef<LayerRecord> getCoreLayers();
llvm::ArrayRef<LayerRecord> getActivationLayers();
llvm::ArrayRef<LayerRecord> getConvolutionLayers();
llvm::ArrayRef<LayerRecord> getShapeLayers();
llvm::ArrayRef<LayerRecord> getNormalizationLayers();
llvm::ArrayRef<LayerRecord> getMergeLayers();
llvm::ArrayRef<LayerRecord> getRecurrentLayers();
llvm::ArrayRef<LayerRecord> getAttentionLayers();
llvm::ArrayRef<LayerRecord> getRandomLayers();
llvm::ArrayRef<LayerRecord> getLookupLayers();
llvm::ArrayRef<LayerRecord> getOperationLayers();
llvm::ArrayRef<LayerRecord> getNodeLayers();
llvm::ArrayRef<LayerRecord> getDenseLayers();
llvm::ArrayRef<LayerRecord> getPoolingLayers();
llvm::ArrayRef<LayerRecord> getImageLayers();
llvm::ArrayRef<LayerRecord> getAugmentationLayers();
llvm::ArrayRef<LayerRecord> getSpectrogramLayers();
llvm::ArrayRef<LayerRecord> getRetiredLayers();

/// By their kinds.
const std::map<llvm::StringRef, LayerRecord> &getLayerRecords();
/// The one for all of `keras.ops`.
const LayerRecord &getOperationRecord();
/// Their names, but for those of the activations.
std::vector<llvm::StringRef> listFunctions();

/// `version` is the first number of the Keras that wrote the file.
std::shared_ptr<Layer> readLayers(Config model, unsigned version);

/// Those of a dense layer or a convolution: the kernels that are named, and a bias unless it has none.
Weights listKernels(Config config, llvm::ArrayRef<llvm::StringRef> kernels);

} // namespace sluice::keras
