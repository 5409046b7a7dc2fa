// What a file says about training: the arguments of `model.compile`, regularisers and constraints.
#pragma once

#include "compiler/frontend/Frontend.h"
#include "compiler/frontend/keras/Call.h"

namespace sluice::keras {

/// `compiled` is an `.h5` file's `training_config`, or a `.keras` file's `compile_config`. The `outputs` are
/// in the model's order.
TrainingDefaults readTrainingDefaults(Config compiled, llvm::ArrayRef<std::string> outputs);

/// Adds to the network's penalties. That of a layer's activity is for each example.
void regularize(Call &call, Config regularizer, Tensor x, bool isActivity);

/// The value of `graph::kConstraintSetting`. Null for none.
mlir::DictionaryAttr readConstraint(Call &call, Config constraint);

} // namespace sluice::keras
