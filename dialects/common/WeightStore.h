// What a context knows about its large constants beside their bytes. Only Weights.cpp uses it.
#pragma once

#include "dialects/common/Weights.h"

namespace sluice {

struct WeightStore {
  /// The bytes of all constants so far, and of those among them that the compiler has worked out.
  int64_t allBytes = 0;
  int64_t workedOutBytes = 0;

  struct Lazy {
    Recipe recipe;
    /// The recipes that computing it takes, its own included.
    int64_t steps;
  };
  bool allowsLazy = false;
  /// By the resource, which has no bytes meanwhile.
  llvm::DenseMap<const void *, Lazy> lazy;
  /// The constants that recipes have made since unused ones were last released, by formula and inputs.
  llvm::StringMap<mlir::ElementsAttr> made;
};

} // namespace sluice
