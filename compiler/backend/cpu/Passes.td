include "mlir/Pass/PassBase.td"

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
