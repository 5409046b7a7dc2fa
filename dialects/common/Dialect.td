#ifndef SLUICE_COMMON
#define SLUICE_COMMON

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Sluice_Dialect : Dialect {
  let name = "sluice";
  let cppNamespace = "::sluice";
  let summary = "What a module says about itself in every phase: its target, its entries and its weights";
  let description = [{
    It has no ops. Its verifier checks each attribute whose name starts with `sluice.`, and its `WeightStore` keeps
    track of the large constants of a context.
  }];
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let extraClassDeclaration = [{
    std::shared_ptr<WeightStore> weights;
  }];
}

def Sluice_Precision : I32EnumAttr<"Precision", "what the factors of a contraction may be rounded to", [
  I32EnumAttrCase<"Float32", 0, "float32">, I32EnumAttrCase<"Bf16", 1, "bf16">, I32EnumAttrCase<"Tf32", 2, "tf32">,
  I32EnumAttrCase<"Float16", 3, "float16">]> {
  let cppNamespace = "::sluice";
}

def Sluice_PrecisionParameter : EnumParameter<Sluice_Precision> {
  let defaultValue = "::sluice::Precision::Float32";
}

def Sluice_TargetAttr : AttrDef<Sluice_Dialect, "Target"> {
  let mnemonic = "target";
  let summary = "The machine that a module is compiled for";
  let description = [{
    `cpu` is one of LLVM's processors, or "portable". `features` are its instructions, where they are not just those
    that its name implies. `tune` is another processor to shape vectors and tiles for. With a `gpu`, the processor is
    its host, and `libraries` allows library calls. A module without the attribute is for the machine at hand.

    Example: `module attributes {sluice.target = #sluice.target<cpu = "x86-64-v3", gpu = "sm_90">}`
  }];
  let parameters = (ins
    StringRefParameter<"", [{"native"}]>:$cpu,
    StringRefParameter<"", [{""}]>:$features,
    StringRefParameter<"", [{""}]>:$tune,
    StringRefParameter<"", [{""}]>:$gpu,
    DefaultValuedParameter<"bool", "true">:$libraries,
    Sluice_PrecisionParameter:$precision);
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    bool hasGpu() const { return !getGpu().empty(); }
  }];
}

def Sluice_OnGpuAttr : AttrDef<Sluice_Dialect, "OnGpu"> {
  let mnemonic = "gpu";
  let summary = "The encoding of a tensor in the GPU's memory, as in `tensor<8xf32, #sluice.gpu>`";
}

#endif
