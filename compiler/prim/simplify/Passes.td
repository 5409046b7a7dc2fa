include "mlir/Pass/PassBase.td"

def SimplifyPass : Pass<"prim-simplify", "mlir::func::FuncOp"> {
  let summary = "Applies algebra that keeps NaN, Inf and signed zero";
  let description = [{
    Joins transposes and concats, drops multiplications by 1, turns small powers into products and divisions by a power of two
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

def SinkTransposesPass : Pass<"prim-sink-transposes", "mlir::func::FuncOp"> {
  let summary = "Moves transposes down until they cancel, so that a network keeps one layout";
  let description = [{
    Convolutions and pools have their channels last, so a graph in NCHW has a transpose before and after each.
    Maps, pads, slices, concats and reductions between them are rewritten for the inner layout.
  }];
}

def SplitSpreadConvsPass : Pass<"prim-split-spread-convs", "mlir::func::FuncOp"> {
  let summary = "Spares a transposed convolution its multiplications by zero";
  let description = [{
    With strides, its input is spread out with zeros between. It becomes one small convolution of the input itself
    for each place within a stride, and their results are interleaved.
  }];
}

def HoistProductsPass : Pass<"prim-hoist-products", "mlir::func::FuncOp"> {
  let summary = "Multiplies many steps of a recurrent loop's input at once";
  let description = [{
    `x[t] * w` becomes `(x * w)[t]`, where `t` counts the iterations. In `concat(x[t], h) * w` the weights are split.

    A small sequence of a known length is multiplied before the loop. Of any other, and in an inner loop, which may
    visit few of the steps, the loop carries a window of products. When `t` leaves it, a larger one is computed, up to a limit.
  }];
}

def RecycleStringsPass : Pass<"prim-recycle-strings", "mlir::func::FuncOp"> {
  let summary = "Lets each loop that makes strings free those that it no longer needs";
  let description = [{
    A trip starts by asking the runtime whether enough have piled up, and if so hands it the loop's variables of
    strings. Nothing may be moved out of a loop afterwards.
  }];
}

def MergeProductsPass : Pass<"prim-merge-products", "mlir::func::FuncOp"> {
  let summary = "Makes one product of those that give the queries, keys and values of attention";
  let description = [{
    It takes products of one operand with constant weights and biases, whose results are cut into heads and then
    transposed. The kernels after them read their slices in place.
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
