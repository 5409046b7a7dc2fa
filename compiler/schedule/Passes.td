include "mlir/Pass/PassBase.td"

def FusePass : Pass<"prim-fuse", "mlir::func::FuncOp"> {
  let summary = "Groups primitives into kernels";
  let description = [{
    Walks from the results back. An op joins the kernel of its users if that computes each of its elements once;
    a view, such as a broadcast or a transpose, is copied into every kernel that uses it. A kernel holds at most one
    contraction, with its epilogue, or any number of reductions over the same rows.

    Afterwards only `prim.fusion` ops compute tensors; constants and reshapes remain between them.
  }];
  let options = [Option<"separate", "separate", "bool", "false", "Give each op that is not a view its own kernel">];
}

def JoinKernelsPass : Pass<"prim-join-kernels", "mlir::func::FuncOp"> {
  let summary = "Makes kernels the members of one, so that what passes between them is never whole in memory";
  let description = [{
    Attention becomes a `chain`: a product, a kernel over its rows such as softmax, and another product. So does a
    large depthwise convolution with the convolution before it and the pointwise one after it. A kernel whose result
    only goes into a `concat` becomes a member of that, and writes its part in place.
  }];
}

def OrderKernelsPass : Pass<"prim-order-kernels", "mlir::func::FuncOp"> {
  let summary = "Puts sizes first, and each kernel as late as it can go";
  let description = [{
    Sizes and checks that depend only on the inputs' shapes move to the start, unless a store precedes them. Effects
    otherwise keep their order, and each kernel comes just before the first op that needs it, deepest branch first,
    so that few results are alive at once. Kernels that read a variable come before the one that updates it.
    None moves past a wait for another process.
  }];
}

def FindStrandsPass : Pass<"prim-find-strands", "mlir::func::FuncOp"> {
  let summary = "Marks small kernels that can run side by side";
  let description = [{
    A run of kernels that are each too small to share among threads may fall into strands, none of which reads what
    another writes. If that saves more than waking a thread costs, each gets `strand = [run, number]`. No memory is
    reused within a run, and its launches keep the attribute.
  }];
}

def DeferChecksPass : Pass<"prim-defer-checks", "mlir::func::FuncOp"> {
  let summary = "Moves the checks that wait for the GPU down, past the kernels that are safe without them";
  let description = [{
    Such a check stops before a store, an op of the runtime, a branch, a loop, a size that comes from data, or a check
    with another status. In most inference it reaches the end, where the host waits anyway.
  }];
}

def AssignBuffersPass : Pass<"exec-assign-buffers", "mlir::ModuleOp"> {
  let summary = "Gives each tensor its memory, and turns fusions into launches of shared kernels";
  let description = [{
    Needs fused entries. Results are written straight to the caller's outputs. Tensors of static size share one
    arena and those whose size is known at the start share a second; the rest are counted buffers. Reshapes cost
    nothing. A branch or a loop copies tensors of up to 64 bytes, and passes others as counted buffers. A kernel
    overwrites the counted operand that dies there, if it can. The GPU has arenas of its own, and the
    host waits for it only before reading what it has transferred. Afterwards the entries are in the `exec` dialect.
  }];
  let options = [Option<"guards", "guard", "bool", "false", "Give each result a counted buffer that the runtime guards">];
  let dependentDialects = ["::sluice::exec::ExecDialect"];
}

def DelayLaunchesPass : Pass<"exec-delay-launches", "mlir::func::FuncOp"> {
  let summary = "Runs each launch as late as the tokens allow, to test them";
  let description = [{
    It is in no pipeline. If a token is missing, the program that it leaves computes something else.

    ```mlir
    %a = exec.launch @f(%x) into %p                     %b = exec.launch @g(%x) into %q
    %b = exec.launch @g(%x) into %q                 ->  %a = exec.launch @f(%x) into %p
    %c = exec.launch @h(%p, %q) into %y after(%a, %b)   %c = exec.launch @h(%p, %q) into %y after(%a, %b)
    ```
  }];
}
