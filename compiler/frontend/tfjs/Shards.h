// The weights of a TensorFlow.js model, which its manifest lays out over files beside it.
#pragma once

#include "compiler/frontend/keras/Binding.h"

namespace sluice::tfjs {

/// Quantised weights are given as float32.
llvm::Expected<std::vector<keras::NamedWeight>> readShards(keras::Config manifest, llvm::StringRef modelFile,
                                                           std::vector<std::string> &filesRead,
                                                           mlir::MLIRContext *context);

} // namespace sluice::tfjs
