include "mlir/Pass/PassBase.td"

def DifferentiatePass : Pass<"prim-differentiate", "mlir::func::FuncOp"> {
  let summary = "Replaces each `prim.gradient` by the primitives that compute it, in reverse mode";
  let description = [{
    This pass goes backwards from a result to the values that `prim.watch` marks, and applies the chain rule to each
    primitive on the way. So a TensorFlow op that is made of primitives needs no gradient of its own. A gradient through
    an op that has no rule is an error that names its node.

    A branch or a loop gets a second one that runs backwards. Where that needs a value of the first, it computes the
    value again if this is cheap, and otherwise takes it from a stack that the first has filled. Afterwards there is no
    `prim.gradient`, `prim.watch` or `prim.rule`.

    ```mlir
    // Before
    %x = prim.watch %input ...
    %y = prim.map exp(%x) ...
    %dx = prim.gradient (%y) times (%dy) by (%x) ...
    // After
    %y = prim.map exp(%input) ...
    %dx = prim.map mul(%dy, %y) ...
    ```
  }];
  let options = [Option<"checksNumerics", "check-numerics", "bool", "false", "Stop where a gradient is first not finite">];
}
