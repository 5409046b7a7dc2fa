// The tensors that are fixed at compile time: those of `--bind`, and the paths of a SavedModel's assets.
#pragma once

#include "compiler/frontend/Frontend.h"
#include "compiler/pipeline/Options.h"

namespace sluice {

struct Binding {
  std::string tensor;
  mlir::ElementsAttr value;
};

/// The name in `--bind` may also be the key of a signature's input.
std::string findBoundTensor(const ImportedModel &model, llvm::StringRef name);

/// The files that it reads are added to the model's.
llvm::Expected<std::vector<Binding>> readBindings(ImportedModel &model, llvm::ArrayRef<NamedValue> given);

} // namespace sluice
