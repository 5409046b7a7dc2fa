include "mlir/Pass/PassBase.td"

def DifferentiatePass : Pass<"prim-differentiate", "mlir::func::FuncOp"> {
  let summary = "Replaces each `prim.gradient` by the primitives that compute it, in reverse mode";
  let description = [{
    Afterwards there is no `prim.gradient` or `prim.watch`. A gradient through a branch, a loop, an op of the runtime
    or a primitive without a rule is an error.
  }];
}
