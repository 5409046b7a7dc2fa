include "mlir/Pass/PassBase.td"

def WinogradPass : Pass<"prim-winograd", "mlir::func::FuncOp"> {
  let summary = "Turns convolutions into `prim.winograd` where a model of the cost says that it wins";
  let description = [{
    Winograd's method computes a convolution with fewer multiplications, by transforming the filter and patches of the
    input. This pass considers float32 convolutions with a square filter of 3 or 5 taps a side, strides of 1 and one
    group. The transformed filter is up to four times as large, so the cost model counts the time to read it as well as
    the arithmetic.

    The method rounds differently, so the filter must pass the test in runtime/ops/WinogradFilter.h. A constant filter
    is tested here, and any other by a call of the runtime.

    ```mlir
    // Before
    %y = prim.conv %x, %w lows[%c1, %c1] ... : tensor<1x56x56x64xf32>, tensor<3x3x64x64xf32> -> ...
    // After
    %scales = prim.call "winograd_scales"(%w) ...
    ...
    %transformed = prim.unpack ... -> tensor<6x6x64x64xf32>
    %y = prim.winograd %x, %filter, %transformed, %scales lows[%c1, %c1] ...
    ```
  }];
}

def PairFactorsPass : Pass<"prim-pair-factors", "mlir::func::FuncOp"> {
  let summary = "Rounds the operands of large float32 products and convolutions to pairs of bfloat16";
  let description = [{
    Some processors multiply two pairs of bfloat16 and add both products to a float32 sum in one instruction. This pass
    prepares GEMMs and convolutions for that, if the target has `precision = bf16` and is tuned for such a processor or
    is portable. It rounds both operands, and puts an element from each half of the summed axis into one `ui32`. It
    leaves small ops alone, since making their pairs would take about as long as it saves.

    ```mlir
    // Before
    %y = prim.matmul %x, %w : tensor<5x64xf32>, tensor<64x40xf32> -> tensor<5x40xf32>
    // After
    %1 = prim.map convert(%0) : (tensor<5x32xf32>) -> tensor<5x32xbf16>
    ...
    %y = prim.matmul %x_pairs, %w_pairs : tensor<5x32xui32>, tensor<32x40xui32> -> tensor<5x40xf32>
    ```
  }];
}

def PackOperandsPass : Pass<"prim-pack-operands", "mlir::func::FuncOp"> {
  let summary = "Gives float32 products and convolutions the operands that their tiled kernels read";
  let description = [{
    The CPU's tiled GEMM reads its right operand packed, 16 columns at a time. This pass replaces that operand `w` by
    `unpack(pack(w))`, which keeps the op's meaning while its kernel reads the packed tensor directly. Constant weights
    are packed here, at no cost at run time. A convolution of few channels also gets its padding as an op of its own.
    Without this pass, GEMMs and convolutions run as plain loops.

    A GEMM with very few columns, or of one row with a matrix that is not constant, becomes a sum of products instead.
    Its tiles would be mostly empty, or packing would cost more than the GEMM.

    ```mlir
    // Before
    %w = prim.constant ... : tensor<2x3xf32>
    %y = prim.matmul %x, %w ...
    // After
    %packed = prim.constant ... : tensor<1x2x16xf32>
    %w = prim.unpack %packed axis 0 groups 1 : tensor<1x2x16xf32> -> tensor<2x3xf32>
    %y = prim.matmul %x, %w ...
    ```
  }];
}
