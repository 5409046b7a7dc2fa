// The flags that give an entry a loss, or make it a step of training.
#pragma once

#include "compiler/frontend/Frontend.h"
#include "compiler/pipeline/Recipes.h"

namespace sluice {

struct TrainingOptions {
  llvm::Error setClipNorm(llvm::StringRef text);
  /// Whether the flags go together.
  llvm::Error check() const;

  /// Fills in what the flags leave open.
  llvm::Error takeDefaults(const TrainingDefaults &defaults);

  bool hasLoss() const { return !loss.kind.empty(); }
  bool addsLabels() const { return hasLoss() && labels.empty(); }
  /// What they say of a request's `training`.
  mlir::NamedAttrList describe(mlir::Builder &builder) const;

  std::string minimized;
  TrainingRecipe loss;
  std::string labels;
  std::vector<std::string> patterns;
  TrainingRecipe optimizer;
  TrainingRecipe rate;
  /// 0 for none.
  double clipNorm = 0;
  /// In so many steps the rate rises from `warmupStart`, before its schedule begins.
  int64_t warmupSteps = 0;
  double warmupStart = 0;
};

} // namespace sluice
