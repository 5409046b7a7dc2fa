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
