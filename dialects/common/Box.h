// A rectangular part of a row-major tensor, as one partition of a variable is.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace sluice {

struct Box {
  llvm::SmallVector<int64_t> starts;
  llvm::SmallVector<int64_t> sizes;

  bool isInside(llvm::ArrayRef<int64_t> shape) const;
  int64_t countElements() const;

  /// Visits each contiguous run of elements with its position in the whole tensor and in the box.
  void forEachRun(llvm::ArrayRef<int64_t> shape,
                  llvm::function_ref<void(int64_t inWhole, int64_t inBox, int64_t length)> visit) const;
};

} // namespace sluice
