include "mlir/Pass/PassBase.td"

def LowerPass : Pass<"lower", "mlir::ModuleOp"> {
  let summary = "Infers shapes, folds constants and turns each node into primitives";
  let description = [{
    This pass rewrites TensorFlow's many ops as the few primitives that the rest of the compiler knows. It needs
    structured entries. It first reports all the ops that Sluice lacks. Then it walks each entry forward, and infers
    shapes and folds constants as it emits the primitives of each node.

    A forward walk cannot see all the values of a loop's variable, a list or a model's variable, so it assumes that
    their shapes stay the same. Where a later node shows otherwise, it widens that abstract value, say from `2x3` to
    `?x3`, and lowers again. Afterwards each entry is a `func.func` of `prim` ops, and an initializer stores the first
    values of the variables that entries write.

    ```mlir
    // Before
    %y, ... = graph.node "BiasAdd" "y"(%x, %b) {...} : (tensor<4x3xf32>, tensor<3xf32>) -> tensor<*xf32>
    // After
    %0 = prim.broadcast %b axes [1] stretch [] : tensor<3xf32> -> tensor<4x3xf32>
    %y = prim.map add(%x, %0) : (tensor<4x3xf32>, tensor<4x3xf32>) -> tensor<4x3xf32>
    ```
  }];
  let options = [Option<"checksNumerics", "check-numerics", "bool", "false", "Stop where a result is first not finite">,
                 ListOption<"watched", "watch", "std::string", "Patterns of tensors to write to files">,
                 Option<"hasOneBatch", "one-batch", "bool", "false", "Make the first sizes of inputs equal if they meet">];
  let dependentDialects = ["::sluice::prim::PrimDialect", "::mlir::func::FuncDialect"];
}
