include "mlir/Pass/PassBase.td"

def DifferentiatePass : Pass<"prim-differentiate", "mlir::func::FuncOp"> {
  let summary = "Replaces each `prim.gradient` by the primitives that compute it, in reverse mode";
  let description = [{
    A branch or a loop gets a twin that runs backwards. What that needs of the first one's values, it computes again if
    that is cheap, and else takes from a stack. Afterwards there is no `prim.gradient`, `prim.watch` or `prim.rule`.
    A gradient through an op without a rule is an error that names its node.
  }];
  let options = [Option<"checksNumerics", "check-numerics", "bool", "false", "Stop where a gradient is first not finite">];
}
