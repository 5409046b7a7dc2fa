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

def WinogradPass : Pass<"prim-winograd", "mlir::func::FuncOp"> {
  let summary = "Turns convolutions into `prim.winograd` where a model of the cost says that it wins";
  let description = [{
    It takes float32, square filters of 3 or 5 taps, strides of 1 and one group. The transformed filter is up to four
    times as large, so the model counts the time to read it as well as the arithmetic. A constant filter must suit the
    transforms, as runtime/ops/WinogradFilter.h defines.
  }];
}

def PairFactorsPass : Pass<"prim-pair-factors", "mlir::func::FuncOp"> {
  let summary = "Rounds the operands of large float32 products and convolutions to pairs of bfloat16";
}

def PackOperandsPass : Pass<"prim-pack-operands", "mlir::func::FuncOp"> {
  let summary = "Gives float32 products and convolutions the operands that their tiled kernels read";
  let description = [{
    The right operand `w` becomes `unpack(pack(w))`. For weights the pack folds, so it costs nothing at run time.
    A convolution of few channels gets its padding as an op of its own. Without this pass they run as plain loops.

    A product with very few columns, or of one row with a matrix that is not constant, becomes a sum instead: tiles
    would be mostly empty, or packing would cost more than the product.
  }];
}
