// The nodes of the file that an op has come from.
#pragma once

#include "mlir/IR/Location.h"

namespace sluice {

/// One name for a location of a node, and those of its parts for a fused one.
inline llvm::SmallVector<llvm::StringRef> getNodeNames(mlir::Location location) {
  auto fused = mlir::dyn_cast<mlir::FusedLoc>(location);
  llvm::SmallVector<llvm::StringRef> names;
  for (mlir::Location part : fused ? fused.getLocations() : llvm::ArrayRef(location))
    if (auto node = part->findInstanceOf<mlir::NameLoc>())
      names.push_back(node.getName());
  return names;
}

} // namespace sluice
