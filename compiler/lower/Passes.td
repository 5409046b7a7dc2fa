include "mlir/Pass/PassBase.td"

def LowerPass : Pass<"lower", "mlir::ModuleOp"> {
  let summary = "Infers shapes, folds constants and turns each node into primitives";
  let description = [{
    Needs structured entries. It first lists all the ops that it lacks, then walks each entry forward. It assumes that
    shapes stay the same in loops, lists and variables, and starts again, knowing better, where one does not.
    Afterwards an entry is a `func.func` of `prim` ops, and an initializer stores the first values of the
    variables that entries write.
  }];
  let options = [Option<"checksNumerics", "check-numerics", "bool", "false", "Stop where a result is first not finite">,
                 ListOption<"watched", "watch", "std::string", "Patterns of tensors to write to files">,
                 Option<"hasOneBatch", "one-batch", "bool", "false", "Make the first sizes of inputs equal if they meet">];
  let dependentDialects = ["::sluice::prim::PrimDialect", "::mlir::func::FuncDialect"];
}
