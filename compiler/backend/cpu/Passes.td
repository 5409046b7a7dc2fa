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

def WidenInTilesPass : Pass<"prim-widen-in-tiles", "mlir::func::FuncOp"> {
  let summary = "Has a contraction of floats read small weights as they are stored";
  let description = [{
    A tile can widen int8 and 16-bit floats as it loads them, and a channel's scale can wait until the sum is complete.
    Weights with zero points or groups are left to be decoded as their panels are packed.

    ```mlir
    // Before
    %w = prim.map dequantize(%codes, %scales, %zeros) ...
    %y = prim.matmul %x, %w : tensor<4x64xf32>, tensor<64x32xf32> -> tensor<4x32xf32>
    // After
    %0 = prim.matmul %x, %codes : tensor<4x64xf32>, tensor<64x32xi8> -> tensor<4x32xf32>
    %y = prim.map mul(%0, %columnScales) ...
    ```
  }];
}

def JoinShortRowsPass : Pass<"prim-join-short-rows", "mlir::func::FuncOp"> {
  let summary = "Treats a line of pixels with few channels as one row";
  let description = [{
    Vectors run along the last axis, where three colours leave most lanes empty. A lookup of whole lines, as in
    resizing an image, and the maps after it need not tell the pixels apart. Nor need a transpose that moves pixels in
    runs, as `DepthToSpace` does.

    ```mlir
    // Before
    %y = prim.gather %x[%lines] axis 0 : tensor<8x64x3xf32>, tensor<16xi64> -> tensor<16x64x3xf32>
    // After
    %0 = prim.reshape %x : tensor<8x64x3xf32> -> tensor<8x192xf32>
    %1 = prim.gather %0[%lines] axis 0 : tensor<8x192xf32>, tensor<16xi64> -> tensor<16x192xf32>
    %y = prim.reshape %1 : tensor<16x192xf32> -> tensor<16x64x3xf32>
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
  let summary = "Gives products and convolutions the operands that their tiled kernels read";
  let description = [{
    The CPU's tiled GEMM reads its right operand packed, a cache line of columns at a time, or fewer if that is all.
    This pass replaces that operand `w` by `unpack(pack(w))`, which keeps the op's meaning while its kernel reads the
    packed tensor directly. A convolution of few channels also gets its padding as an op of its own. Without this pass,
    GEMMs and convolutions run as plain loops.

    Constant weights are packed here, at no cost at run time. They become float16 or bfloat16 if that loses nothing, and
    lookups in a table that is their transpose read the panels too.

    A GEMM with very few columns, or of one row with a matrix that is not constant, becomes a sum of products instead.
    Its tiles would be mostly empty, or packing would cost more than the GEMM.

    ```mlir
    // Before
    %w = prim.constant ... : tensor<2x3xf32>
    %y = prim.matmul %x, %w ...
    // After
    %packed = prim.constant ... : tensor<1x2x4xf32>
    %w = prim.unpack %packed axis 0 groups 1 : tensor<1x2x4xf32> -> tensor<2x3xf32>
    %y = prim.matmul %x, %w ...
    ```
  }];
}

def SplitReductionsPass : Pass<"prim-split-reductions", "mlir::func::FuncOp"> {
  let summary = "Does a reduction of many terms to few results in two steps, so that threads can share it";
  let description = [{
    Threads share a kernel by its results, so a sum to one number would run on one of them. This pass cuts the first
    reduced axis into chunks that fit the cache, reduces each by itself, and then combines the partial results. The
    chunks depend only on the shape, so the bits do not depend on the threads. If the axis is dynamic, what is left
    after the last whole chunk is reduced by itself.

    ```mlir
    // Before
    %y = prim.reduce add %x axes [0] : tensor<1048576xf32> -> tensor<f32>
    // After
    %0 = prim.reshape %x : tensor<1048576xf32> -> tensor<32x32768xf32>
    %1 = prim.reduce add %0 axes [1] : tensor<32x32768xf32> -> tensor<32xf32>
    %y = prim.reduce add %1 axes [0] : tensor<32xf32> -> tensor<f32>
    ```
  }];
}

def GrowInPlacePass : Pass<"prim-grow-in-place", "mlir::func::FuncOp"> {
  let summary = "Turns a loop's growing tensor so that each concatenation appends to its memory";
  let description = [{
    A decoder's cache of keys grows by a concatenation in each trip. Along the first axis, that needs no copy of what is
    already there. This pass makes the growing axis the first one for the whole loop. Other readers get a transpose, which
    costs them only index arithmetic.

    ```mlir
    // Before
    %keys = prim.concat %cache, %key axis 1 : tensor<4x?x64xf32>, tensor<4x1x64xf32> -> tensor<4x?x64xf32>[%n]
    scf.yield %keys
    // After
    %grown = prim.concat %cache, %turned_key axis 0 : tensor<?x4x64xf32>, tensor<1x4x64xf32> -> tensor<?x4x64xf32>[%n]
    %keys = prim.transpose %grown [1, 0, 2] ...
    scf.yield %grown
    ```
  }];
}

def ReadFromStacksPass : Pass<"prim-read-from-stacks", "mlir::func::FuncOp"> {
  let summary = "Lets the later readers of a concatenation read it inside the stack that it goes into";
  let description = [{
    A decoder's step may extend its keys and its values, attend to them, and also return both as one tensor. If
    attention reads slices of that tensor, the two concatenations can write straight into it, which saves a copy of the
    whole cache.

    ```mlir
    // Before
    %keys = prim.concat %past, %key axis 2 ...
    %stack = prim.concat %keys, %values axis 0 ...
    %0 = prim.transpose %keys ...
    // After
    %keys = prim.concat %past, %key axis 2 ...
    %stack = prim.concat %keys, %values axis 0 ...
    %part = prim.slice %stack ...
    %0 = prim.transpose %part ...
    ```
  }];
}

def ShareConcatInputsPass : Pass<"prim-share-concat-inputs", "mlir::func::FuncOp"> {
  let summary = "Computes a concatenation's input at its place, although other kernels read it first";
  let description = [{
    A U-Net's skip connection and a DenseNet's features are read long before they are concatenated. This pass has
    such a tensor written into one with room for the other inputs, of which its readers take a slice. The
    concatenation later takes that memory over, and fills only the room.

    ```mlir
    // Before
    %pooled = prim.pool max %skip ...
    %joined = prim.concat %skip, %up axis 3 ...

    // After
    %wide = prim.concat %skip, %zeros axis 3 {spare = array<i64: 1>} ...
    %part = prim.slice %wide ...
    %pooled = prim.pool max %part ...
    %joined = prim.concat %part, %up axis 3 ...
    ```
  }];
}

def RecomputeAttentionPass : Pass<"prim-recompute-attention", "mlir::func::FuncOp"> {
  let summary = "Lets the gradient of long attention compute the weights again, for a band of queries at a time";
  let description = [{
    A training step would keep each layer's weights, which grow with the square of the length, until its gradient
    needs them. For static sizes of 1,024 and more, this pass computes them again for each of eight bands of queries,
    with all that follows from them up to the products that give the gradients. Attention itself is then one kernel.
    A band leaves out hidden keys as in `prim-skip-hidden-scores`, where all their terms are certain to be 0.

    ```mlir
    // Before
    %y = prim.matmul %weights, %v ...
    %0 = prim.transpose %weights [0, 2, 1] ...
    %dv = prim.matmul %0, %dy ...

    // After
    %y = prim.matmul %weights, %v ...
    %scores = prim.matmul %first_queries, %k ... -> tensor<4x128x1024xf32>
    ...
    %part = prim.matmul %turned_band, %first_dy ...
    %dv = prim.map add(%earlier_parts, %last_part) ...
    ```
  }];
}

def SkipHiddenScoresPass : Pass<"prim-skip-hidden-scores", "mlir::func::FuncOp"> {
  let summary = "Lets each band of long attention's queries read only the keys that its mask may show";
  let description = [{
    A causal or sliding mask hides most keys from most queries. For static sizes of 1,024 and more, this pass cuts the
    queries into eight bands, and finds at run time the range of keys that each band needs.

    A key is left out only if its weight is certain to be exactly 0. The largest query and key bound every score, and so
    every masked logit. The key's upper bound must lie far below the lower bound of another key in the same row. A row
    that is wholly masked, a huge score, or an infinity or NaN anywhere therefore hides nothing.

    ```mlir
    // Before
    %scores = prim.matmul %q, %k ... -> tensor<4x1024x1024xf32>
    ...
    %y = prim.matmul %weights, %v ...
    // After
    %count = ...
    %scores = prim.matmul %first_queries, %visible_keys ... -> tensor<4x128x?xf32>[%count]
    ...
    %y = prim.concat %band0, %band1, ...
    ```
  }];
}
