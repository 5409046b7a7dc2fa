include "mlir/Pass/PassBase.td"

def LowerToNVVMPass : Pass<"cuda-lower-to-nvvm", "mlir::ModuleOp"> {
  let summary = "Leaves only the `llvm` and `nvvm` dialects in the `gpu.module`";
  let description = [{
    The GPU's kernels are generated in a mix of the `gpu`, `scf`, `vector` and `arith` dialects. This pass converts them
    to the two dialects that translate to LLVM IR for NVIDIA's GPUs. It does not touch the host's code.

    ```mlir
    // Before
    %block = gpu.block_id x upper_bound 2
    %0 = arith.index_cast %block : index to i64
    // After
    %block = nvvm.read.ptx.sreg.ctaid.x range <i32, 0, 2> : i32
    %0 = llvm.sext %block : i32 to i64
    ```
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect", "::mlir::cf::ControlFlowDialect"];
}

def EmitPtxPass : Pass<"cuda-emit-ptx", "mlir::ModuleOp"> {
  let summary = "Replaces the `gpu.module` by its PTX, in the attribute `sluice.ptx`";
  let description = [{
    A program holds its GPU kernels as PTX, the assembly text that NVIDIA's driver compiles when it loads them. This
    pass has LLVM write that text for the target's `gpu`. It needs the CUDA toolkit: libdevice for functions such as
    `exp`, and NVRTC for the runtime's kernels, which are written in CUDA C++.

    ```mlir
    // Before
    gpu.module @kernels { llvm.func @vectors(...) ... }
    // After
    module attributes {sluice.ptx = "... .target sm_90 ... .entry vectors ...", ...}
    ```
  }];
  let options = [
    Option<"cacheFolder", "cache", "std::string", "\"\"", "A folder in which to keep what NVRTC has compiled">,
  ];
}

def PartitionPass : Pass<"prim-partition", "mlir::ModuleOp"> {
  let summary = "Puts each tensor on the host or on the GPU, with a transfer where the other needs it";
  let description = [{
    This pass decides which tensors are in the GPU's memory, and marks their types with `#sluice.gpu`, also in the
    interfaces of entries and variables. Most tensors go there. The host keeps strings, most calls of the runtime, and
    whatever has the attribute `sluice.on_host`. It also keeps what it needs itself and can compute cheaply without
    waiting for the GPU: loop counters, shapes, and checks of indices that are fed.

    Where one side needs a tensor of the other, the pass adds a `prim.transfer`. There are two exceptions: a constant is
    made again where it is needed, and in a loop an integer reaches a kernel as an argument.

    ```mlir
    // Before
    %1 = prim.map convert(%0) : (tensor<f32>) -> tensor<i32>
    %n = prim.extract %1[0] : tensor<i32>
    // After
    %1 = prim.map convert(%0) : (tensor<f32, #sluice.gpu>) -> tensor<i32, #sluice.gpu>
    %2 = prim.transfer %1 : tensor<i32, #sluice.gpu> -> tensor<i32>
    %n = prim.extract %2[0] : tensor<i32>
    ```
  }];
}

def ChooseAlgorithmsPass : Pass<"prim-choose-algorithms", "mlir::func::FuncOp"> {
  let summary = "Decides how a GPU computes each product and convolution, and lays its operands out for that";
  let description = [{
    A GEMM or a convolution on a GPU is a plain loop, a generated tiled kernel, or a library call of cuBLASLt or cuDNN.
    This pass chooses by types and sizes, and records the choice as the op's `algorithm`. If the target has `libraries =
    false`, it chooses no library call. A GEMM of one row or with very few columns becomes a sum of products, and a
    pointwise convolution becomes a GEMM.

    If a library wants an operand `w` with its axes in another order, that becomes `transpose(transpose(w))`. The inner
    transpose folds into a constant or cancels against another, and the kernel absorbs the outer one.

    ```mlir
    // Before
    %0 = prim.matmul %a, %a : tensor<2048x2048xf32>, ...
    %1 = prim.matmul %b, %b : tensor<64x64xi32>, ...
    // After
    %0 = prim.matmul %a, %a {algorithm = #prim.algorithm<libraryGemm>} : tensor<2048x2048xf32>, ...
    %1 = prim.matmul %b, %b {algorithm = #prim.algorithm<tiles>} : tensor<64x64xi32>, ...
    ```
  }];
}
