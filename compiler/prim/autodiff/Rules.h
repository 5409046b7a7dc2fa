// The gradient of each primitive, named rule and op of the runtime.
#pragma once

#include "compiler/prim/autodiff/Activity.h"
#include "compiler/prim/autodiff/Cotangents.h"

namespace sluice::autodiff {

/// These give the cotangent of one input, given that of the first result, or null if there is no rule.
Tensor pullBackPrimitive(mlir::Operation *op, unsigned operand, Tensor dy);
Tensor pullBackRule(prim::Rule rule, unsigned input, llvm::ArrayRef<Tensor> inputs, Tensor y, Tensor dy);
Tensor pullBackCall(llvm::StringRef callee, unsigned input, llvm::ArrayRef<Tensor> inputs,
                    llvm::ArrayRef<Tensor> results, Tensor dy);

/// The rules of the ops on lists.
class ListRules {
public:
  /// It makes the forward pass ask for the lengths that the rules need. `number` tells this gradient from
  /// others.
  ListRules(prim::GradientOp request, int64_t number, const Activity &activity, const Replay &replay,
            Emitter &emit);

  /// False if there is no rule.
  bool pullBack(prim::CallOp call, Cotangents &cotangents) const;

private:
  /// The slots that an op reads or writes, and the number of elements in each.
  struct Slots {
    Tensor indices;
    Tensor counts;
  };

  Slots findSlots(prim::CallOp call, mlir::Value data) const;
  Size getLengthBefore(prim::CallOp call) const;
  Tensor change(llvm::StringRef callee, Tensor shadow, bool isInPlace,
                llvm::ArrayRef<Tensor> arguments) const;

  int64_t number;
  const Activity &activity;
  const Replay &replay;
  Emitter &emit;
  llvm::DenseMap<mlir::Operation *, mlir::Value> lengths;
};

} // namespace sluice::autodiff
