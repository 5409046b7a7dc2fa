include "mlir/Pass/PassBase.td"

def GenerateCpuCodePass : Pass<"cpu-generate", "mlir::ModuleOp"> {
  let summary = "Turns kernels into vector loops, and entries into calls of the runtime";
  let description = [{
    Needs the `exec` dialect. Vector widths and tiles come from the description of the processor. Afterwards the
    module holds `llvm.func` ops with `scf`, `vector`, `math` and `arith` inside, and attributes that record the
    processor, the weights and the variables. For the processor `portable` each function exists in several
    versions, and an entry picks one.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "\"native\"", "The processor whose instructions may be used">,
    Option<"tune", "tune", "std::string", "\"\"", "The processor to shape vectors and tiles for, if another">,
    Option<"profile", "profile", "bool", "false", "Time each kernel and each op of the runtime">,
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def LowerToLLVMPass : Pass<"cpu-lower-to-llvm", "mlir::ModuleOp"> {
  let summary = "Expands float32 math into polynomials, and leaves only the `llvm` dialect";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::cf::ControlFlowDialect",
                           "::mlir::vector::VectorDialect"];
}
