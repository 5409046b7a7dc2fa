include "mlir/Pass/PassBase.td"

def FusePass : Pass<"prim-fuse", "mlir::func::FuncOp"> {
  let summary = "Groups primitives into kernels";
  let description = [{
    Walks from the results back. An op joins the kernel of its users if that computes each of its elements once;
    a view, such as a broadcast or a transpose, is copied into every kernel that uses it. A kernel holds at most one
    contraction, with its epilogue, or any number of reductions over the same rows.

    Afterwards only `prim.fusion` ops compute tensors; constants and reshapes remain between them.
  }];
  let options = [Option<"separate", "separate", "bool", "false", "Give each op that is not a view its own kernel">];
}

def JoinKernelsPass : Pass<"prim-join-kernels", "mlir::func::FuncOp"> {
  let summary = "Makes kernels the stages of one, so that what passes between them is never whole in memory";
  let description = [{
    Attention becomes a `chain`: a product, a kernel over its rows such as softmax, and another product. So does a
    large depthwise convolution with the convolution before it and the pointwise one after it. A kernel whose result
    only goes into a `concat` becomes a stage of that, and writes its part in place.
  }];
}
