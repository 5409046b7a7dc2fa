// What the passes of the `specialize` phase share.
#pragma once

#include "compiler/prim/builder/Emitter.h"
#include "compiler/prim/builder/Rewriting.h"

namespace sluice {

/// Whether the result has so few columns that tiles would be mostly empty.
bool isNarrow(prim::MatMulOp op);

/// For a narrow product, or one of a single row. The vectors run along the axis that is consecutive in the
/// matrix's memory.
Tensor multiplyBySumming(prim::MatMulOp op, Emitter &emitter);

/// Whether a 16-bit type holds all of these float32 weights.
bool isExactIn(mlir::Type half, prim::ConstantOp weights);

/// As `rewritePrimitives`, for only the primitives that run on one kind of device.
void rewriteOnCpu(mlir::func::FuncOp function,
                  llvm::function_ref<Tensor(mlir::Operation *, Emitter &)> rewrite);
void rewriteOnGpu(mlir::func::FuncOp function,
                  llvm::function_ref<Tensor(mlir::Operation *, Emitter &)> rewrite);

/// The same tensor, as `unpack(pack(plain))`.
mlir::Value repack(Tensor plain, int64_t axis, int64_t groups, int64_t panelWidth = prim::kFloatPanelWidth,
                   int64_t interleaved = 1);

/// Copies the `prim.unpack` of a constant, which may stand in another branch. The bytes are shared.
mlir::Value repeatPackedWeights(prim::UnpackOp unpack, mlir::OpBuilder &builder);

/// Weights that several contractions read are laid out once.
class SharedPackings {
public:
  /// `make` gives a result of `repack`. `variant` tells apart the layouts of one tensor.
  mlir::Value get(Tensor weights, int64_t variant, llvm::function_ref<mlir::Value()> make);

private:
  llvm::DenseMap<std::pair<mlir::Attribute, int64_t>, prim::UnpackOp> made;
};

} // namespace sluice
