// What the passes that replace one primitive at a time share.
#pragma once

#include "compiler/prim/builder/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice {

/// Calls `rewrite` on each primitive in order, with an emitter that inserts before it. If it returns a
/// tensor, that replaces the op's result. Dead ops are erased at the end.
void rewritePrimitives(mlir::func::FuncOp function,
                       llvm::function_ref<Tensor(mlir::Operation *, Emitter &)> rewrite);

/// The results of `compute` if `condition` holds, and else `otherwise`, whose types they get.
mlir::ValueRange emitBranch(Emitter &emitter, Condition condition,
                            llvm::function_ref<llvm::SmallVector<mlir::Value>()> compute,
                            mlir::ValueRange otherwise);

/// What `compute` gives for the side that `condition` takes. Both give this type and shape, or null after an
/// error.
Tensor chooseTensor(Emitter &emitter, Condition condition, mlir::Type element, llvm::ArrayRef<Size> shape,
                    llvm::function_ref<Tensor(bool)> compute);

/// Replaces `loop` by one with more variables, which come last and which each trip leaves as they are.
mlir::scf::WhileOp addLoopVariables(mlir::scf::WhileOp loop, mlir::ValueRange initial);

inline bool isOutside(mlir::Value value, mlir::scf::WhileOp loop) {
  return !loop->isAncestor(value.getParentBlock()->getParentOp());
}

/// Null unless the operand is a transpose too.
Tensor joinTransposes(prim::TransposeOp op, Emitter &emitter);

/// Whether some last axes together have `channels` elements, such as the heads of attention and their size.
bool endsInChannels(mlir::Value tensor, int64_t channels);

/// The constant that `tensor` repeats: a scalar, or one number for each of the channels that it ends in.
mlir::Value getChannelConstant(mlir::Value tensor, int64_t channels);

/// One number for each channel.
using Channels = std::vector<double>;
/// Those of `getChannelConstant`, if there is one.
std::optional<Channels> readChannels(mlir::Value tensor, int64_t channels);
/// A constant that broadcasts over a tensor which ends in these channels.
Tensor makeChannels(const Channels &numbers, Tensor beside);

/// `x * scale + shift`, for each channel.
struct ChannelAffine {
  explicit ChannelAffine(int64_t channels) : scale(channels, 1), shift(channels, 0) {}

  /// Takes in a step with constants that reads `x` at `position`. False, and no change, for any other.
  bool append(prim::MapOp step, unsigned position);

  Channels scale;
  Channels shift;
  bool scales = false;
  bool shifts = false;
};

/// Gives `images`, whose spatial axes are those of the input, exactly the margin that the windows cover.
/// `conv` then has no padding of its own.
Tensor takePadding(prim::ConvOp conv, Tensor images, double filling = 0);

/// For constant matrices, such as a language model's last product and its embeddings.
bool isTransposeOf(mlir::ElementsAttr weights, mlir::ElementsAttr table);

/// The number that all elements of a tensor of floats are known to be.
std::optional<double> getSplatReal(mlir::Value tensor);

} // namespace sluice
