// The ports of sequential and functional models.
#pragma once

#include "compiler/frontend/keras/Layer.h"

namespace sluice::keras {

struct ModelInput {
  std::string name;
  mlir::TensorType type;
};

std::vector<ModelInput> listInputs(const Layer &model, mlir::MLIRContext *context);
/// The name of the layer that gives the output.
std::vector<llvm::StringRef> listOutputLayers(const Layer &model);

} // namespace sluice::keras
