// Questions about the shapes of primitives.
#pragma once

#include "dialects/prim/PrimOps.h"

#include <optional>

namespace sluice::prim {

/// A static size, or the SSA value of a dynamic one.
struct Extent {
  int64_t fixed = mlir::ShapedType::kDynamic;
  mlir::Value value;

  bool operator==(const Extent &) const = default;
};

using Extents = llvm::SmallVector<Extent, 4>;

inline mlir::RankedTensorType getTensorType(mlir::Value tensor) {
  return mlir::cast<mlir::RankedTensorType>(tensor.getType());
}

inline bool isTensor(mlir::Value value) { return mlir::isa<mlir::RankedTensorType>(value.getType()); }

inline bool isList(mlir::Value tensor) { return mlir::isa<ListType>(getTensorType(tensor).getElementType()); }

/// Whether all the sizes of `tensor` are static or listed by the op that defines it.
bool hasExtents(mlir::Value tensor);

/// Requires `hasExtents(tensor)`.
mlir::ValueRange getDynamicSizes(mlir::Value tensor);
Extents getExtents(mlir::Value tensor);

/// The value of an `arith.constant`.
std::optional<int64_t> getKnownInteger(mlir::Value scalar);

/// The dynamic sizes of any tensor. It makes a `prim.dim` for each that is not listed.
llvm::SmallVector<mlir::Value> findDynamicSizes(mlir::OpBuilder &builder, mlir::Location location,
                                                mlir::Value tensor);

llvm::SmallVector<mlir::Value> getTensorOperands(mlir::Operation *op);

/// The tensor whose memory `tensor` is a reshape of, or `tensor` itself.
mlir::Value skipReshapes(mlir::Value tensor);

/// `extents` without those that are a static 1.
Extents withoutUnits(llvm::ArrayRef<Extent> extents);

/// Whether `op` is a reshape that only adds or removes axes of size 1.
bool isUnitReshape(mlir::Operation *op);

/// Whether only axes of size 1 follow the first reduced axis without being reduced.
bool reducesRows(ReduceOp reduce);

/// Whether `op` is a primitive that combines several terms into each element.
inline bool hasTerms(mlir::Operation *op) {
  auto primitive = mlir::dyn_cast<Primitive>(op);
  return primitive && primitive.getWork().hasTerms();
}

/// Whether a kernel of this kind is built around a contraction, whose order the other ops follow.
inline bool isTiled(KernelKind kind) {
  return llvm::is_contained(
      {KernelKind::Matmul, KernelKind::Conv, KernelKind::Depthwise, KernelKind::Winograd}, kind);
}

/// The tensors from outside, with the result's element type, that a fusion reads only where it is writing.
llvm::SmallVector<mlir::Value> getOperandsReadInStep(FusionOp fusion);

/// The rank-0 constant that all elements of `tensor` are copies of, or null.
ConstantOp getSplatSource(mlir::Value tensor);

} // namespace sluice::prim
