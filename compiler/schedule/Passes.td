include "mlir/Pass/PassBase.td"

def FusePass : Pass<"prim-fuse", "mlir::func::FuncOp"> {
  let summary = "Groups primitives into kernels";
  let description = [{
    Ops that share a kernel pass their values in registers and not through memory. This pass walks back from the
    results, and adds an op to the kernel of its users if that kernel would compute each of its elements only once. A
    view, such as a broadcast or a transpose, only changes indices, so it is copied into every kernel that uses it. A
    kernel holds either one GEMM or convolution with the element-wise ops after it, or any number of reductions over the
    same rows, or neither.

    Afterwards only `prim.fusion` ops compute tensors. Constants and reshapes remain between them.

    ```mlir
    // Before
    %0 = prim.map abs(%x) ...
    %y = prim.map neg(%0) ...
    // After
    %y = prim.fusion loop : tensor<8xf32> {
      %0 = prim.map abs(%x) ...
      %1 = prim.map neg(%0) ...
      prim.yield %1 : tensor<8xf32>
    }
    ```
  }];
  let options = [Option<"separate", "separate", "bool", "false", "Give each op that is not a view its own kernel">];
}

def JoinKernelsPass : Pass<"prim-join-kernels", "mlir::func::FuncOp"> {
  let summary = "Makes kernels the members of one, so that what passes between them is never whole in memory";
  let description = [{
    Some kernels cannot fuse into one loop, but can take turns on a few rows at a time, which then stay in the cache.
    This pass nests them in a `chain`. It does so for attention, which is a GEMM, a kernel over its rows such as
    softmax, and another GEMM, and for the first two of these in attention's gradient. It also does so for a large
    depthwise convolution, with the convolution before it and the pointwise one after it. Likewise, a kernel whose
    result goes only into a `concat` is nested in that, and writes its part in place.

    ```mlir
    // Before
    %scores = prim.fusion matmul : tensor<2x9x9xf32> { ... }
    %shares = prim.fusion rows : tensor<2x9x9xf32> { ... }
    %y = prim.fusion matmul : tensor<2x9x4xf32> { ... }
    // After
    %y = prim.fusion chain : tensor<2x9x4xf32> {
      %scores = prim.fusion matmul : tensor<2x9x9xf32> { ... }
      %shares = prim.fusion rows : tensor<2x9x9xf32> { ... }
      %0 = prim.fusion matmul : tensor<2x9x4xf32> { ... }
    ```
  }];
}

def OrderKernelsPass : Pass<"prim-order-kernels", "mlir::func::FuncOp"> {
  let summary = "Puts sizes first, and each kernel as late as it can go";
  let description = [{
    The order of the kernels decides how many results are alive at once, and so how much memory a call needs. This pass
    puts each kernel just before the first op that needs it, and finishes the deepest operand of an op before it starts
    another. Kernels that read a variable come before the one that updates it, and no kernel moves past a wait for
    another process.

    Sizes and checks that depend only on the inputs' shapes move to the start, unless a store precedes them. All other
    effects keep their order.

    ```mlir
    // Before, ahead of add(%c, %d)
    %a = prim.map sin(%x) ...
    %b = prim.map cos(%x) ...
    %c = prim.map neg(%a) ...
    %d = prim.map abs(%b) ...
    // After
    %b = prim.map cos(%x) ...
    %d = prim.map abs(%b) ...
    %a = prim.map sin(%x) ...
    %c = prim.map neg(%a) ...
    ```
  }];
}

def FindStrandsPass : Pass<"prim-find-strands", "mlir::func::FuncOp"> {
  let summary = "Marks small kernels that can run side by side";
  let description = [{
    A small kernel is not worth sharing among threads, but several that are independent can each take a thread. This
    pass looks for a run of small kernels that falls into strands, none of which reads what another writes. If running
    those side by side saves more than waking a thread costs, all its kernels get the same number as their `run`.

    No memory is reused within a run, and its launches keep the attribute. The strands are not recorded: code generation
    finds them from the launches' tokens.

    ```mlir
    // Before, as the first kernels of two strands
    %0 = prim.fusion loop : tensor<8000xf32> { ... exp(%x) ... }
    %1 = prim.fusion loop : tensor<8000xf32> { ... tanh(%x) ... }
    // After
    %0 = prim.fusion loop {run = 0 : i64} : tensor<8000xf32> { ... exp(%x) ... }
    %1 = prim.fusion loop {run = 0 : i64} : tensor<8000xf32> { ... tanh(%x) ... }
    ```
  }];
}

def DeferChecksPass : Pass<"prim-defer-checks", "mlir::func::FuncOp"> {
  let summary = "Moves the checks that wait for the GPU down, past the kernels that are safe without them";
  let description = [{
    To check a value that the GPU computes, the host has to wait for it, and launches nothing meanwhile. This pass moves
    such a check down, past kernels that do no harm if it would fail. The check stops before a store, a call of the
    runtime, a branch, a loop, a size that comes from data, or a check with another status. In most inference it reaches
    the end of the entry, where the host waits anyway. A call that puts what the GPU has computed into a list on the host
    moves down with the checks.

    ```mlir
    // Before
    %0 = prim.transfer %worst : tensor<i64, #sluice.gpu> -> tensor<i64>
    ...
    prim.check %fits, invalid_argument "out of range"
    %y = prim.map exp(%x) ...
    // After
    %0 = prim.transfer %worst : tensor<i64, #sluice.gpu> -> tensor<i64>
    %y = prim.map exp(%x) ...
    ...
    prim.check %fits, invalid_argument "out of range"
    ```
  }];
}

def AssignBuffersPass : Pass<"exec-assign-buffers", "mlir::ModuleOp"> {
  let summary = "Gives each tensor its memory, and turns fusions into launches of shared kernels";
  let description = [{
    This pass takes fused entries to the `exec` dialect, where buffers stand in place of tensors and tokens say what
    each launch waits for. Equal fusions become one kernel. A result is written straight into the caller's output, and a
    reshape uses its operand's memory. Tensors of static size share one arena, and those whose size is known when the
    call starts share a second. The rest get buffers with a reference count.

    A branch or a loop copies tensors of up to 64 bytes, and passes larger ones as counted buffers. Where it can, a
    kernel overwrites a counted operand that nothing else needs. The GPU has arenas of its own, and the host waits for
    the GPU only before it reads what has been transferred from there.

    ```mlir
    // Before
    %0 = prim.fusion loop : tensor<8xf32> { ... abs(%x) ... }
    %y = prim.fusion loop : tensor<8xf32> { ... neg(%0) ... }
    // After
    %view = exec.view %arena[%c0] ...
    %0 = exec.launch %context, @loop.0(%input) into %view
    %output = exec.output %context, 0 : tensor<8xf32>
    %1 = exec.launch %context, @loop.1(%view) into %output after(%0)
    ```
  }];
  let options = [Option<"guards", "guard", "bool", "false", "Give each result a counted buffer that the runtime guards">];
  let dependentDialects = ["::sluice::exec::ExecDialect"];
}

def DelayLaunchesPass : Pass<"exec-delay-launches", "mlir::func::FuncOp"> {
  let summary = "Runs each launch as late as the tokens allow, to test them";
  let description = [{
    This pass is for tests, and is in no pipeline. Launches normally run in the order in which they stand, which hides a
    missing token. It moves each launch down to the first op that waits for it, and reverses those that no token orders.
    If a token is missing, the program then computes something else.

    ```mlir
    // Before
    %a = exec.launch %context, @negate(%x) into %p
    %b = exec.launch %context, @negate(%x) into %q
    // After
    %b = exec.launch %context, @negate(%x) into %q
    %a = exec.launch %context, @negate(%x) into %p
    ```
  }];
}
