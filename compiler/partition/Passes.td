include "mlir/Pass/PassBase.td"

def PartitionPass : Pass<"prim-partition", "mlir::ModuleOp"> {
  let summary = "Puts each tensor on the host or on the GPU, with a transfer where the other needs it";
  let description = [{
    Strings and most ops of the runtime are on the host. So is what the host needs and can compute cheaply without
    waiting for the GPU: loop counters, shapes and checks of indices that are fed. All else is on the GPU, and its type
    gets the encoding "gpu", also in the interfaces of entries and variables.

    Whatever has the attribute `on_host` stays there. A constant is made again where it is needed. In a loop, an integer reaches a kernel as an argument and not by a
    transfer.
  }];
}
