// What a graph tells about the values that its inputs should have.
#pragma once

#include "dialects/common/Interface.h"

namespace sluice {

/// As the file has it, from when the graph was built. Null if it has no rank there.
mlir::RankedTensorType getRecordedShape(mlir::OpResult tensor);

/// Gives the open sizes the values of `known`, unless that has another rank.
void fillOpenSizes(llvm::MutableArrayRef<int64_t> sizes, llvm::ArrayRef<int64_t> known);

/// The shape of each input of a lowered entry, with the sizes that it checks for, such as a product's depth.
std::vector<llvm::SmallVector<int64_t>> findRequiredShapes(mlir::Operation *entry);

/// For a tensor of a pruned entry that is a rate of dropout or a switch for training: the literal that
/// inference wants. Empty for any other.
llvm::StringRef findInferenceValue(llvm::StringRef name, mlir::Value tensor);

} // namespace sluice
