include "mlir/Pass/PassBase.td"

def BindCheckpointPass : Pass<"graph-bind-checkpoint", "mlir::ModuleOp"> {
  let summary = "Gives variables their values from the checkpoint";
  let description = [{
    Follows the saver's restore node, through function calls, to learn which key, or which slice of a key, fills
    which variable. Without a saver the key is the node's name. Afterwards `graph.variable` ops stand in place
    of `graph.checkpoint`.
  }];
}

def PrunePass : Pass<"graph-prune", "mlir::ModuleOp"> {
  let summary = "Makes one function of each request, from only the nodes that it needs";
  let description = [{
    Fed tensors become arguments, ranked wherever the graph allows it, and calls are inlined. Afterwards the nodes of an entry stand in
    the order in which they run: by depth, then by position in the file, with a call counted as one node.
    The file's graph is gone, and so is each function that no remaining node names.
  }];
}

def FreezeVariablesPass : Pass<"graph-freeze-variables", "mlir::ModuleOp"> {
  let summary = "Turns the variables that no entry writes into constants";
  let description = [{
    Needs entries. Accesses to any other resource variable become `graph.read` and `graph.write`.
    Afterwards only those variables are declared.
  }];
}
