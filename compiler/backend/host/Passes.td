include "mlir/Pass/PassBase.td"

def GenerateCodePass : Pass<"host-generate", "mlir::ModuleOp"> {
  let summary = "Has the back ends write the kernels, and turns entries into calls of the runtime";
  let description = [{
    Needs the `exec` dialect. Afterwards the module holds `llvm.func` ops with `scf`, `vector`, `math` and `arith`
    inside, a `gpu.module` if the target has a GPU, and attributes that record the weights and the variables. For the
    processor `portable` each function exists in several versions, and an entry picks one.
  }];
  let options = [Option<"profile", "profile", "bool", "false", "Time each kernel and each op of the runtime">];
}

def LowerToLLVMPass : Pass<"host-lower-to-llvm", "mlir::LLVM::LLVMFuncOp"> {
  let summary = "Expands float32 math into polynomials, and leaves only the `llvm` dialect";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::cf::ControlFlowDialect",
                           "::mlir::vector::VectorDialect"];
}
