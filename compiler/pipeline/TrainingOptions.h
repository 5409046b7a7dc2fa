// The flags that give an entry a loss, or make it a step of training.
#pragma once

#include "compiler/pipeline/Recipes.h"

namespace sluice {

struct TrainingOptions {
  llvm::Error setLoss(llvm::StringRef kind);
  llvm::Error setClipNorm(llvm::StringRef text);
  /// Whether the flags go together.
  llvm::Error check() const;

  bool addsLabels() const { return !loss.empty() && labels.empty(); }
  /// What they say of a request's `training`.
  mlir::NamedAttrList describe(mlir::Builder &builder) const;

  std::string minimized;
  std::string loss;
  std::string labels;
  std::vector<std::string> patterns;
  TrainingRecipe optimizer;
  TrainingRecipe rate;
  /// 0 for none.
  double clipNorm = 0;
};

} // namespace sluice
