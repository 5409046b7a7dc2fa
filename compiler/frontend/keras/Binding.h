// Finds the weights of a model's layers in its file.
#pragma once

#include "compiler/frontend/keras/Hdf5.h"
#include "compiler/frontend/keras/Layer.h"

namespace sluice::keras {

/// The file is in the layout of `.h5` models, or in that of `.keras` and `.weights.h5`. A layer whose code is
/// not Keras's own gets none.
llvm::Error bindWeights(Layer &model, const Hdf5File &file, unsigned version, mlir::MLIRContext *context);

struct NamedWeight {
  /// It has the name of its layer among its parts.
  std::string name;
  mlir::ElementsAttr value;
};
llvm::Error bindWeights(Layer &model, llvm::ArrayRef<NamedWeight> weights);

/// Each layer once, parts after their owners.
llvm::SetVector<Layer *> listLayers(Layer &root);

} // namespace sluice::keras
