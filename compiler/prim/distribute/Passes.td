include "mlir/Pass/PassBase.td"

def PlacePass : Pass<"prim-place", "mlir::ModuleOp"> {
  let summary = "Gives each computation and each variable a device";
  let description = [{
    To spread a model over several devices, this pass goes through the ops in order, and puts each where it estimates
    that the op would finish first. It records the choice as `sluice.process`, and in a program with a GPU marks the
    CPU's ops `sluice.on_host`. Constants, views, sizes, checks, and the branches and loops themselves get no device,
    since they run wherever they are needed.

    A variable stays with its updates, and a list with its users. Strings, tables, queues and files stay on process 0.

    ```mlir
    // Before
    %0 = prim.matmul %x, %x ...
    %1 = prim.matmul %0, %x ...
    // After, with "devices=cpu:0,cpu:1 stages"
    %0 = prim.matmul %x, %x {sluice.process = 0 : i64} ...
    %1 = prim.matmul %0, %x {sluice.process = 1 : i64} ...
    ```
  }];
  let options = [
    ListOption<"devices", "devices", "std::string", "Such as cpu:0,gpu:1">,
    ListOption<"rules", "rules", "std::string", "PATTERN=DEVICE for nodes and variables; the first match counts">,
    Option<"deviceMemory", "device-memory", "int64_t", "0", "The bytes that a device may hold, or 0 for any number">,
    Option<"bytesPerSecond", "bandwidth", "double", "1e10", "Between two processes, in bytes a second">,
    Option<"latency", "latency", "double", "5e-6", "Between two processes, in seconds">,
    Option<"makesStages", "stages", "bool", "false", "Give each device a stretch of equal cost, for a pipeline">,
    Option<"randomSeed", "random-seed", "int64_t", "-1", "Choose at random, to test the transfers">];
}

def PlanBatchesPass : Pass<"prim-plan-batches", "mlir::ModuleOp"> {
  let summary = "Finds how the results of batches give those of all their rows";
  let description = [{
    An executable's `--batch` feeds a large input a few rows at a time, and has to put the results together. Only the
    compiler can tell how, so this pass follows the rows from each set of inputs that may be cut up to each output. The
    attribute `sluice.batches` then says whether the output has a part for each row, is a sum, a mean, a product or an
    extreme of the rows, or does not depend on them. Any other output is `impossible`, and the executable refuses to
    give it. No op changes.

    ```mlir
    // Before
    %0 = prim.map exp(%x) : (tensor<8xf32>) -> tensor<8xf32>
    %1 = prim.reduce add %0 axes [0] : tensor<8xf32> -> tensor<f32>
    return %0, %1 ...
    // After, as the entry's plan in `sluice.batches`
    {inputs = array<i32: 0>, outputs = [{rows_axis = 0 : i64, runs = 1 : i64}, "sum"]}
    ```
  }];
}

def SplitBatchPass : Pass<"prim-split-batch", "mlir::ModuleOp"> {
  let summary = "Computes with one part of the batch at a time: on replicas, or in turn";
  let description = [{
    This pass follows the batch's axis from the inputs, and rewrites each op to work on a part of it. Sizes that are
    used as numbers stay those of the whole batch, so a mean still divides by the right count. A sum over the axis gives
    a partial result for each part, and these are combined before any use that is not linear. An op that needs the whole
    batch gets it, with a warning.

    With `replicas`, all processes run one function, which asks which process it is in. Otherwise the parts are
    micro-batches: copies of the ops, ordered so that no stage of a pipeline waits for a later one while it has other
    work.

    ```mlir
    // Before
    %sum = prim.reduce add %x axes [0] : tensor<8xf32> -> tensor<f32>
    // After
    %0 = prim.slice %x starts[%c0] strides [1] : tensor<8xf32> -> tensor<4xf32>
    %1 = prim.reduce add %0 axes [0] ...
    %2 = prim.slice %x starts[%c4] strides [1] : tensor<8xf32> -> tensor<4xf32>
    %3 = prim.reduce add %2 axes [0] ...
    %sum = prim.map add(%1, %3) ...
    ```
  }];
  let options = [
    Option<"count", "count", "int64_t", "2", "The number of parts">,
    Option<"makesReplicas", "replicas", "bool", "false", "Each part has a process of its own">,
    Option<"compresses", "compress", "bool", "false", "Send sums of float32 as bfloat16">];
}

def SplitProcessesPass : Pass<"prim-split-processes", "mlir::ModuleOp"> {
  let summary = "Makes one function for each process, with sends and receives on the cut edges";
  let description = [{
    After placement, this pass gives each process a function with its own ops. A value is sent once to each other
    process that needs it, as soon as it exists, and is received just before its first use. A process runs the branches
    and loops that it has work in, and receives their conditions. Process 0 gives the outputs.

    A check of sizes runs on all processes. Any other check runs on one, and the others wait for an empty message from
    it before they change any state.

    ```mlir
    // Before
    %y = prim.map exp(%x) {sluice.process = 1} ...
    return %y ...
    // After, in @main
    %y = prim.call "mpi_receive"(%0) ...
    return %y ...
    // and in @"main:1"
    %y = prim.map exp(%x) ...
    prim.call "mpi_send"(%1, %y) ...
    ```
  }];
  let options = [Option<"compresses", "compress", "bool", "false", "Send float32 tensors as bfloat16">];
}

def VerifyTransfersPass : Pass<"prim-verify-transfers", "mlir::ModuleOp"> {
  let summary = "Proves that the processes cannot wait for each other forever";
  let description = [{
    This pass guards against a deadlock that earlier passes might have built, and changes nothing. Each transfer has a
    number. It must have one send and one receive of the same type, in the same branch or loop. No process may wait for
    a transfer before it has sent all of its own that have lower numbers. That is enough: a send does not wait for its
    receive, so the lowest transfer that any process waits for has always been sent.

    ```mlir
    // Given
    %first = prim.constant dense<[0, 1]> : tensor<2xi64>
    %second = prim.constant dense<[1, 1]> : tensor<2xi64>
    prim.call "mpi_receive"(%second) ...
    prim.call "mpi_send"(%first) ...
    // It prints
    // error: transfer 0 is sent after the wait for transfer 1, which could deadlock
    ```
  }];
}
