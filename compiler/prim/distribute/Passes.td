include "mlir/Pass/PassBase.td"

def PlacePass : Pass<"prim-place", "mlir::ModuleOp"> {
  let summary = "Gives each computation and each variable a device";
  let description = [{
    It goes through the ops in order and puts each where it would finish first. The result is the attribute
    `sluice.process`, and in a program that has a GPU also `sluice.on_host`. Constants, views, sizes, checks and the controlFlowIds of
    branches and loops get none: they run wherever they are needed.

    A variable stays with its updates, and a list with its users. Strings, tables, queues and files stay on process 0.
  }];
  let options = [
    ListOption<"devices", "devices", "std::string", "Such as cpu:0,gpu:1">,
    ListOption<"rules", "rules", "std::string", "PATTERN=DEVICE for nodes and variables; the first match counts">,
    Option<"deviceMemory", "device-memory", "int64_t", "0", "The bytes that a device may hold, or 0 for any number">,
    Option<"bytesPerSecond", "bandwidth", "double", "1e10", "Between two ranks, in bytes a second">,
    Option<"latency", "latency", "double", "5e-6", "Between two ranks, in seconds">,
    Option<"makesStages", "stages", "bool", "false", "Give each device a stretch of equal cost, for a pipeline">,
    Option<"randomSeed", "random-seed", "int64_t", "-1", "Choose at random, to test the transfers">];
}

def PlanBatchesPass : Pass<"prim-plan-batches", "mlir::ModuleOp"> {
  let summary = "Finds how the results of batches give those of all their rows";
  let description = [{
    It changes no op. For each set of inputs that an executable's `--batch` may walk, the attribute `sluice.batches` says
    of each output whether it has a part for each row, is a sum, a mean, a product or an extreme of the rows, or does not
    depend on them. Any other is `impossible`, and the executable refuses to give it.

    A plan reads: `{inputs = array<i32: 0>, outputs = [{rows_axis = 0, runs = 1}, "mean"] }`
  }];
}

def SplitBatchPass : Pass<"prim-split-batch", "mlir::ModuleOp"> {
  let summary = "Computes with one part of the batch at a time: on replicas, or in turn";
  let description = [{
    The axis of the batch is followed from the inputs. Sizes stay those of the whole, so a mean divides by the right
    number. A sum over the axis gives a partial result, and those are combined before any use that is not linear. An op
    that needs the whole batch gets it, with a warning.

    Replicas all run one function, which asks for its process. Micro-batches are copies of the ops, ordered so that no stage
    of a pipeline waits for a later one while it has other work.
  }];
  let options = [
    Option<"count", "count", "int64_t", "2", "The number of parts">,
    Option<"makesReplicas", "replicas", "bool", "false", "Each part has a rank of its own">,
    Option<"compresses", "compress", "bool", "false", "Send sums of float32 as bfloat16">];
}

def SplitProcessesPass : Pass<"prim-split-processes", "mlir::ModuleOp"> {
  let summary = "Makes one function for each rank, with sends and receives on the cut edges";
  let description = [{
    A value is sent once to each process that needs it, as soon as it exists, and received just before its first use. A process
    runs those branches and loops that it has work in, and receives their conditions. Process 0 gives the outputs.

    A check of sizes runs on all processes. Any other runs on one, and an empty message then holds back the other processes'
    effects until it has passed.
  }];
  let options = [Option<"compresses", "compress", "bool", "false", "Send float32 tensors as bfloat16">];
}

def VerifyTransfersPass : Pass<"prim-verify-transfers", "mlir::ModuleOp"> {
  let summary = "Proves that the ranks cannot wait for each other forever";
  let description = [{
    Transfers are numbered. Each must have one send and one receive of the same type, in the same branch or loop, and no
    process may wait for a transfer before it has sent all of its own that have lower numbers. Sends do not wait for their
    receive, so the lowest transfer that anyone waits for has always been sent.
  }];
}
