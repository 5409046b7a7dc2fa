include "mlir/Pass/PassBase.td"

def SimplifyPass : Pass<"prim-simplify", "mlir::func::FuncOp"> {
  let summary = "Applies algebra that keeps NaN, Inf and signed zero";
  let description = [{
    Joins transposes, drops multiplications by 1, turns small powers into products and divisions by a power of two
    into multiplications, and folds a padding with zeros into the convolution that reads it.
  }];
}

def FoldIntoWeightsPass : Pass<"prim-fold-into-weights", "mlir::func::FuncOp"> {
  let summary = "Folds batch normalisation into the constant weights before it";
  let description = [{
    Any chain of constant, per-channel scales and shifts after a product or a convolution becomes scaled weights
    and one bias: `(conv(x, w) - mean) * scale + offset` becomes `conv(x, w * scale) + bias`.
  }];
}

def PackOperandsPass : Pass<"prim-pack-operands", "mlir::func::FuncOp"> {
  let summary = "Gives float32 products and convolutions the operands that their tiled kernels read";
  let description = [{
    The right operand `w` becomes `unpack(pack(w))`. For weights the pack folds, so it costs nothing at run time.
    A convolution gets its padding as an op of its own. Without this pass they run as plain loops.
  }];
}

def ForwardVariablesPass : Pass<"prim-forward-variables", "mlir::func::FuncOp"> {
  let summary = "Replaces a load by the value that the variable is known to hold";
}

def HoistInvariantsPass : Pass<"prim-hoist-invariants", "mlir::func::FuncOp"> {
  let summary = "Moves work that is the same in every iteration out of loops";
  let description = [{
    Only what cannot fail moves: primitives of static shape, and loads of variables that are never empty there.
  }];
}

def ShareEqualOpsPass : Pass<"prim-cse", "mlir::func::FuncOp"> {
  let summary = "Replaces an op without effects by an equal one before it";
  let description = [{
    MLIR's own pass compares all branches on one condition with each other, which takes quadratic time.
  }];
}
