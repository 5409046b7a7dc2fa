include "mlir/Pass/PassBase.td"

def SimplifyPass : Pass<"prim-simplify", "mlir::func::FuncOp"> {
  let summary = "Applies algebra that keeps NaN, Inf and signed zero";
  let description = [{
    This pass joins neighbouring transposes and concats, drops multiplications by 1, and turns small powers and
    divisions by a power of two into multiplications. It also folds a padding with zeros into the convolution that reads
    it, and moves the broadcast of a product's dynamic sizes to its factors. It leaves `x * 0` and `x + 0` alone,
    since dropping them would lose a NaN or the sign of a zero.

    ```mlir
    // Before
    %0 = prim.map pow(%x, %two) ...
    %1 = prim.map div(%0, %two) ...
    // After
    %0 = prim.map mul(%x, %x) ...
    %1 = prim.map mul(%0, %half) ...
    ```
  }];
}

def FoldIntoWeightsPass : Pass<"prim-fold-into-weights", "mlir::func::FuncOp"> {
  let summary = "Folds batch normalisation into the constant weights before it";
  let description = [{
    At inference, batch normalisation only scales and shifts each channel by constants. After a GEMM or a convolution
    with constant weights, this pass turns any chain of such steps into scaled weights and one bias, so that the program
    does not compute them. For example, `(conv(x, w) - mean) * scale + offset` becomes `conv(x, w * scale) + bias`.

    ```mlir
    // Before, with w = [[1, 2], [3, 4]] and a broadcast c = [2, 10]
    %0 = prim.matmul %x, %w ...
    %1 = prim.map sub(%0, %c) ...
    %y = prim.map mul(%c, %1) ...
    // After, with scaled = [[2, 20], [6, 40]] and a broadcast bias = [-4, -100]
    %0 = prim.matmul %x, %scaled ...
    %y = prim.map add(%0, %bias) ...
    ```
  }];
}

def SinkTransposesPass : Pass<"prim-sink-transposes", "mlir::func::FuncOp"> {
  let summary = "Moves transposes down until they cancel, so that a network keeps one layout";
  let description = [{
    Sluice's convolutions and pools have their channels last, so a graph in NCHW gets a transpose before and after each
    of them. This pass rewrites the element-wise ops, pads, slices, concats and reductions between two such transposes
    for the channels-last layout. The transposes then meet and cancel. One that has nothing to cancel against stays
    where it is.

    ```mlir
    // Before
    %0 = prim.transpose %x [1, 0] : tensor<5x3xf32> -> tensor<3x5xf32>
    %1 = prim.map neg(%0) ...
    %y = prim.transpose %1 [1, 0] : tensor<3x5xf32> -> tensor<5x3xf32>
    // After
    %y = prim.map neg(%x) : (tensor<5x3xf32>) -> tensor<5x3xf32>
    ```
  }];
}

def SplitSpreadConvsPass : Pass<"prim-split-spread-convs", "mlir::func::FuncOp"> {
  let summary = "Spares a transposed convolution its multiplications by zero";
  let description = [{
    A transposed convolution with strides is lowered to a plain one whose input is spread out, with zeros between its
    elements. Many of its multiplications are then by zero. This pass makes one small convolution of the original input
    for each position within a stride, with only the taps that meet an element there, and interleaves their results.

    ```mlir
    // Before
    %spread = prim.pad %x with %zero ... strides [1, 2, 1] : tensor<1x5x4xf32>, tensor<f32> -> tensor<1x12x4xf32>
    %y = prim.conv %spread, %w ... tensor<3x4x8xf32> -> tensor<1x10x8xf32>
    // After, where %0 and %1 are slices of %w
    %even = prim.conv %x, %0 ... tensor<2x4x8xf32> -> tensor<1x5x8xf32>
    %odd = prim.conv %x, %1 ... tensor<1x4x8xf32> -> tensor<1x5x8xf32>
    %both = prim.concat %even, %odd axis 2 ...
    %y = prim.reshape %both : tensor<1x5x16xf32> -> tensor<1x10x8xf32>
    ```
  }];
}

def HoistProductsPass : Pass<"prim-hoist-products", "mlir::func::FuncOp"> {
  let summary = "Multiplies many steps of a recurrent loop's input at once";
  let description = [{
    A recurrent loop multiplies one step of its input by the same weights in each trip, and one large GEMM is faster
    than many small ones. So this pass turns `x[t] * w` into `(x * w)[t]`, where `t` counts the trips. For `concat(x[t],
    h) * w` it splits the weights, and only the part for `h` stays in the loop.

    A short sequence of a known length is multiplied before the loop. For any other, and in an inner loop, which may
    visit few of the steps, the loop carries the products for a window of steps. When `t` leaves the window, the loop
    computes a larger one, up to a limit.

    ```mlir
    // Before, in the body of a loop of 7 trips
    %both = prim.concat %step, %h axis 1 ...
    %next = prim.matmul %both, %w : tensor<2x7xf32>, tensor<7x4xf32> -> tensor<2x4xf32>
    // After, ahead of the loop
    %all = prim.matmul %steps, %top : tensor<14x3xf32>, tensor<3x4xf32> -> tensor<14x4xf32>
    // and in its body, where %part is a slice of %all
    %0 = prim.matmul %h, %bottom : tensor<2x4xf32>, tensor<4x4xf32> -> tensor<2x4xf32>
    %next = prim.map add(%part, %0) ...
    ```
  }];
}

def RecycleStringsPass : Pass<"prim-recycle-strings", "mlir::func::FuncOp"> {
  let summary = "Lets each loop that makes strings free those that it no longer needs";
  let description = [{
    The bytes of a string live in an arena until the call ends, so a long loop that makes strings would use ever more
    memory. This pass makes each trip start by asking the runtime whether enough strings have piled up. If so, the trip
    hands over the strings in the loop's variables, and the runtime frees the loop's others. No later pass may move an
    op out of such a loop.

    ```mlir
    // Before
    %0 = scf.while (%text = %first) ... {
      scf.condition(%go) %text ...
    // After
    %scope = prim.call "strings_open"() ...
    %0 = scf.while (%text = %first) ... {
      %due = prim.call "strings_are_due"(%scope) ...
      %kept = scf.if ... { %1 = prim.call "strings_recycle"(%scope, %text) ... }
      scf.condition(%go) %kept ...
    ```
  }];
}

def MergeProductsPass : Pass<"prim-merge-products", "mlir::func::FuncOp"> {
  let summary = "Makes one product of those that give the queries, keys and values of attention";
  let description = [{
    Attention multiplies one input by three matrices, and one wide GEMM does that faster than three narrow ones. This
    pass looks for GEMMs that share their left operand, have constant weights and biases, and whose results are cut into
    heads and then transposed. It puts their weights side by side. The slices of the result cost nothing, since the
    kernels after them read them in place.

    ```mlir
    // Before
    %a = prim.matmul %x, %w : tensor<3x1xf32>, tensor<1x4xf32> -> tensor<3x4xf32>
    %b = prim.matmul %x, %v : tensor<3x1xf32>, tensor<1x4xf32> -> tensor<3x4xf32>
    // After
    %both = prim.matmul %x, %wv : tensor<3x1xf32>, tensor<1x8xf32> -> tensor<3x8xf32>
    ...
    %queries = prim.slice %0 starts[%c0, %c0, %c0] ... : tensor<3x4x2xf32> -> tensor<3x2x2xf32>
    %keys = prim.slice %1 starts[%c0, %c2, %c0] ... : tensor<3x4x2xf32> -> tensor<3x2x2xf32>
    ```
  }];
}

def ForwardVariablesPass : Pass<"prim-forward-variables", "mlir::func::FuncOp"> {
  let summary = "Replaces a load by the value that the variable is known to hold";
  let description = [{
    After a load or a store, an entry knows what a variable holds. This pass uses that value in place of a later load,
    which lets other passes see through the variable. It forgets the value where a branch or a loop may store another,
    and where the call waits on a queue, since other calls may store meanwhile.

    ```mlir
    // Before
    prim.store @v, %x : tensor<4xf32>
    %0 = prim.load @v : tensor<4xf32>
    return %0 : tensor<4xf32>
    // After
    prim.store @v, %x : tensor<4xf32>
    return %x : tensor<4xf32>
    ```
  }];
}

def HoistInvariantsPass : Pass<"prim-hoist-invariants", "mlir::func::FuncOp"> {
  let summary = "Moves work that is the same in every iteration out of loops";
  let description = [{
    An op whose operands are the same in every trip needs to run only once, before the loop. But the loop may make no
    trip at all, so this pass moves only what cannot fail: primitives of static shape, and loads of variables that the
    loop does not store and that cannot be empty there.

    ```mlir
    // Before
    scf.while ... do {
      %w = prim.load @weights ...
      %0 = prim.map exp(%w) ...
    // After
    %w = prim.load @weights ...
    %0 = prim.map exp(%w) ...
    scf.while ... do {
    ```
  }];
}

def ShareEqualOpsPass : Pass<"prim-cse", "mlir::func::FuncOp"> {
  let summary = "Replaces an op without effects by an equal one before it";
  let description = [{
    This is common subexpression elimination. A branch or a loop may use what was computed before it, but what it
    computes stays inside. Sluice has its own pass because MLIR's compares all the branches on one condition with each
    other, which takes quadratic time.

    ```mlir
    // Before
    %0 = prim.map exp(%x) ...
    %1 = prim.map exp(%x) ...
    %y = prim.map add(%0, %1) ...
    // After
    %0 = prim.map exp(%x) ...
    %y = prim.map add(%0, %0) ...
    ```
  }];
}
