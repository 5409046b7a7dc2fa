include "mlir/Pass/PassBase.td"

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
    Option<"cacheFolder", "cache", "std::string", "\"\"", "A folder in which to keep what NVRTC has compiled">,
  ];
}

def PartitionPass : Pass<"prim-partition", "mlir::ModuleOp"> {
  let summary = "Puts each tensor on the host or on the GPU, with a transfer where the other needs it";
  let description = [{
    Strings and most ops of the runtime are on the host. So is what the host needs and can compute cheaply without
    waiting for the GPU: loop counters, shapes and checks of indices that are fed. All else is on the GPU, and its type
    gets the encoding `#sluice.gpu`, also in the interfaces of entries and variables.

    Whatever has the attribute `sluice.on_host` stays there. A constant is made again where it is needed. In a loop, an integer reaches a kernel as an argument and not by a
    transfer.
  }];
}

def ChooseAlgorithmsPass : Pass<"prim-choose-algorithms", "mlir::func::FuncOp"> {
  let summary = "Decides how a GPU computes each product and convolution, and lays its operands out for that";
  let description = [{
    dialects/prim/PrimBase.td lists the algorithms. An operand `w` that a library wants in another order becomes
    `transpose(transpose(w))`: the inner one folds or cancels, and the kernel absorbs the outer one. A product of one
    row or with very few columns becomes a sum, and a pointwise convolution a product.
  }];
}
