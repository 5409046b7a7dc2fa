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

def KeepHalvesPass : Pass<"prim-keep-halves", "mlir::func::FuncOp"> {
  let summary = "Gives a GPU's products and convolutions 16-bit operands and results";
  let description = [{
    Lowering computes a 16-bit product in float32, between conversions. Tensor cores want the 16 bits themselves, and
    sum in float32 by themselves. This pass takes the conversions away where both factors hold 16-bit numbers and the
    result is rounded. Under the precisions `bf16` and `float16` it also rounds those that do not.

    What follows becomes `relu(sums + addend + bias)` as far as it can, which the libraries do in the same call. For that,
    a batch normalisation goes into constant weights. An addend that is state, such as a variable, is never rounded.

    ```mlir
    // Before
    %0 = prim.map convert(%x) : (tensor<8x64xf16>) -> tensor<8x64xf32>
    %1 = prim.map convert(%w) : (tensor<64x64xf16>) -> tensor<64x64xf32>
    %2 = prim.matmul %0, %1 : ... -> tensor<8x64xf32>
    %y = prim.map convert(%2) : (tensor<8x64xf32>) -> tensor<8x64xf16>
    // After
    %y = prim.matmul %x, %w : ... -> tensor<8x64xf16>
    ```
  }];
}

def ChooseLayoutsPass : Pass<"prim-choose-layouts", "mlir::func::FuncOp"> {
  let summary = "Keeps the images of a float32 network in planes, as cuDNN wants them without tensor cores";
  let description = [{
    cuDNN's tensor cores want channels last, as `prim.conv` has them. Its exact float32 engines want [batch, channels,
    space...], and else transpose the input and the output of each convolution. This pass moves whole regions to planes:
    convolutions, and the maps, pools, pads and concats between them. It does so where fewer elements cross the region's
    border than cuDNN would transpose.

    A convolution keeps its form, between two transposes that its kernel absorbs.

    ```mlir
    // Before
    %0 = prim.conv %x, %w ... -> tensor<1x56x56x64xf32>
    %1 = prim.map tanh(%0) : ... -> tensor<1x56x56x64xf32>
    // After
    %0 = prim.conv %viewOfPlanes, ... {algorithm = #prim.algorithm<libraryPlanarConv>} ... -> tensor<1x56x56x64xf32>
    %1 = prim.transpose %0 [0, 3, 1, 2]
    %2 = prim.map tanh(%1) : ... -> tensor<1x64x56x56xf32>
    ```
  }];
}

def OutlineKernelsPass : Pass<"prim-outline-gpu-kernels", "mlir::func::FuncOp"> {
  let summary = "Makes the kernels that have a fixed form on a GPU: attention, and library calls with their epilogues";
  let description = [{
    It runs before `prim-fuse`, which takes the rest. A kernel of the kind `attention` holds both products and the softmax
    between them, if nothing else reads the scores. One of the kinds `cublas` and `cudnn` holds a contraction with the
    bias, the addend and the activation that the library applies before it writes the result.

    Both libraries have a bias, an addend and a ReLU ready. For any other activation cuDNN compiles a kernel on first use,
    so it gets only large contractions of static size. In exact float32 the activation stays a generated kernel, since
    the libraries do not promise to pass a NaN on.

    ```mlir
    // Before
    %0 = prim.matmul %x, %w {algorithm = #prim.algorithm<libraryGemm>} ...
    %1 = prim.map add(%0, %bias) ...
    // After
    %1 = prim.fusion cublas ... { %0 = prim.matmul %x, %w ...  %1 = prim.map add(%0, %bias) ... }
    ```
  }];
}

def MergeLoopWaitsPass : Pass<"prim-merge-loop-waits", "mlir::func::FuncOp"> {
  let summary = "Makes a loop wait for the GPU once in each trip, or not at all";
  let description = [{
    If a loop waits only to check indices, it carries the largest index on the GPU instead, and the check follows the
    loop. That needs a loop which writes no variable and has no other effect.

    If both the body and the condition need something from the GPU, the body also computes and downloads the condition's
    part for the next trip, and the loop carries that. One wait then serves both.

    ```mlir
    // Before
    scf.while ... do { %0 = prim.transfer %worst ...  prim.check ... }
    // After
    %r:3 = scf.while ... do { %0 = prim.map max(%carried, %worst) ... }
    %1 = prim.transfer %r#2 ...  prim.check ...
    ```
  }];
}
