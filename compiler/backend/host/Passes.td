include "mlir/Pass/PassBase.td"

def GenerateCodePass : Pass<"host-generate", "mlir::ModuleOp"> {
  let summary = "Has the back ends write the kernels, and turns entries into calls of the runtime";
  let description = [{
    This pass turns the `exec` dialect into code. Each back end of the module's target writes the kernels for its
    device, and each entry becomes a function that gets memory from the runtime and launches them. For the processor
    `portable`, each function exists in several versions, and an entry picks one when it runs.

    Afterwards the module holds `llvm.func` ops with `scf`, `vector`, `math` and `arith` ops inside, and a `gpu.module`
    if the target has a GPU. Its attributes record the weights and the variables.

    ```mlir
    // Before
    %output = exec.output %context, 0 : tensor<8xf32>
    %0 = exec.launch %context, @loop.0(%input) into %output
    // After
    %output = llvm.call @sluice_rt_output(%context, %c0, %shape) ...
    ...
    %ok = llvm.call @loop.0.launch(%context, %input, %output) ...
    ```
  }];
  let options = [Option<"profile", "profile", "bool", "false", "Time each kernel and each op of the runtime">];
}

def LowerToLLVMPass : Pass<"host-lower-to-llvm", "mlir::LLVM::LLVMFuncOp"> {
  let summary = "Expands float32 math into polynomials, and leaves only the `llvm` dialect";
  let description = [{
    This is the last pass before LLVM takes over the host's code. It replaces float32 functions such as `exp` by
    polynomials, which work on whole vectors where libm would need a call for each element. Then it converts all other
    ops to the `llvm` dialect, so that branches and loops become jumps between blocks.

    ```mlir
    // Before
    %y = math.exp %x : vector<8xf32>
    // After
    %1 = llvm.intr.fmuladd(%clamped, %log2e, %half) ...
    %2 = llvm.intr.floor(%1) ...
    ...
    ```
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::cf::ControlFlowDialect",
                           "::mlir::vector::VectorDialect"];
}
