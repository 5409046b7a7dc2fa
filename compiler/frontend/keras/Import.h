// For files of other formats that hold Keras's layers.
#pragma once

#include "compiler/frontend/Frontend.h"
#include "compiler/frontend/keras/Binding.h"

namespace sluice::keras {

/// What a model's files hold, in whichever of their forms.
struct Contents {
  llvm::json::Value description = nullptr;
  /// The arguments of `model.compile`.
  llvm::json::Value training = nullptr;
  std::string version;
  std::string backend;
  std::unique_ptr<Hdf5File> weights;
  /// In the place of that file.
  std::optional<std::vector<NamedWeight>> namedWeights;
};

llvm::Expected<ImportedModel> importLayers(const ModelSource &source, Contents contents,
                                           mlir::MLIRContext *context);

} // namespace sluice::keras
