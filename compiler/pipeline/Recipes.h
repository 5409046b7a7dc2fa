// Losses, optimisers and schedules on the command line. They are written like TensorFlow's calls, with its
// parameters: `exponential_decay(0.1, 1000, 0.96, staircase=true)`. A colon may stand for the parentheses.
#pragma once

#include "mlir/IR/Builders.h"
#include "llvm/Support/Error.h"

#include <map>

namespace sluice {

struct TrainingRecipe {
  /// Its `kind`, and each parameter as a float or an array of them.
  mlir::DictionaryAttr describe(mlir::Builder &builder) const;

  /// Empty if none has been given.
  std::string kind;
  /// All of them, with the defaults. A bool is 0 or 1.
  std::map<std::string, double> numbers;
  std::map<std::string, std::vector<double>> lists;
};

llvm::Expected<TrainingRecipe> parseOptimizer(llvm::StringRef text);
llvm::Expected<TrainingRecipe> parseLoss(llvm::StringRef text);
/// A number has the kind `constant`.
llvm::Expected<TrainingRecipe> parseRate(llvm::StringRef text);

} // namespace sluice
