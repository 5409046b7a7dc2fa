include "mlir/Pass/PassBase.td"

def GenerateCudaCodePass : Pass<"cuda-generate", "mlir::ModuleOp"> {
  let summary = "Turns the GPU's kernels into a `gpu.module`, and all else into the host's code";
  let description = [{
    It does what `cpu-generate` does. A kernel on the GPU becomes a launcher, which runs on the host and chooses
    grids and calls libraries, and one or more functions of the `gpu.module`. The attribute `sluice.cuda_source`
    says which of the runtime's own kernels the program needs.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "\"native\"", "The host's processor">,
    Option<"tune", "tune", "std::string", "\"\"", "The processor to shape the host's kernels for, if another">,
    Option<"profile", "profile", "bool", "false", "Wait for each kernel, and time it">,
    Option<"allowsTf32", "tf32", "bool", "false", "Let the libraries round the factors of products">,
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::gpu::GPUDialect", "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];
}

def LowerToNVVMPass : Pass<"cuda-lower-to-nvvm", "mlir::ModuleOp"> {
  let summary = "Leaves only the `llvm` and `nvvm` dialects in the `gpu.module`";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect", "::mlir::cf::ControlFlowDialect"];
}

def EmitPtxPass : Pass<"cuda-emit-ptx", "mlir::ModuleOp"> {
  let summary = "Replaces the `gpu.module` by its PTX, in the attribute `sluice.ptx`";
  let description = [{
    It needs the CUDA toolkit: libdevice for functions such as `exp`, and NVRTC for the runtime's kernels.
  }];
  let options = [
    Option<"gpu", "gpu", "std::string", "\"sm_80\"", "The oldest GPU that has to run the program">,
    Option<"cacheFolder", "cache", "std::string", "\"\"", "A folder in which to keep what NVRTC has compiled">,
  ];
}

def PartitionPass : Pass<"prim-partition", "mlir::ModuleOp"> {
  let summary = "Puts each tensor on the host or on the GPU, with a transfer where the other needs it";
  let description = [{
    Strings and most ops of the runtime are on the host. So is what the host needs and can compute cheaply without
    waiting for the GPU: loop counters, shapes and checks of indices that are fed. All else is on the GPU, and its type
    gets the encoding "gpu", also in the interfaces of entries and variables.

    Whatever has the attribute `on_host` stays there. A constant is made again where it is needed. In a loop, an integer reaches a kernel as an argument and not by a
    transfer.
  }];
}

def ChooseAlgorithmsPass : Pass<"prim-choose-algorithms", "mlir::func::FuncOp"> {
  let summary = "Decides how a GPU computes each product and convolution, and lays its operands out for that";
  let description = [{
    dialects/prim/Algorithms.h lists the algorithms. An operand `w` that a library wants in another order becomes
    `transpose(transpose(w))`: the inner one folds or cancels, and the kernel absorbs the outer one. A product of one
    row or with very few columns becomes a sum, and a pointwise convolution a product.
  }];
  let options = [
    Option<"usesLibraries", "libraries", "bool", "true", "Use cuBLASLt and cuDNN">,
    Option<"allowsTf32", "tf32", "bool", "false", "Tensor cores may be used, which only the libraries do">,
  ];
}
