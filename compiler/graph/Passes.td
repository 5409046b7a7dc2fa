include "mlir/Pass/PassBase.td"

def BindCheckpointPass : Pass<"graph-bind-checkpoint", "mlir::ModuleOp"> {
  let summary = "Gives variables their keys in, and their values from, the checkpoint";
  let description = [{
    Follows the saver's restore node, through function calls, to learn which key, or which slice of a key, fills
    which variable. If the file names no such node, the key is the variable's name; where the checkpoint lacks that, any
    restoring node of the graph tells, or else a name such as `w/part_0`. Afterwards `graph.variable` ops stand in place of `graph.checkpoint`.
  }];
}

def PrunePass : Pass<"graph-prune", "mlir::ModuleOp"> {
  let summary = "Makes one function of each request, from only the nodes that it needs";
  let description = [{
    Fed tensors become arguments, ranked wherever the graph allows it. Calls are inlined, and `If`, `Case` and `While`
    become Switch and Merge nodes. Afterwards the nodes of an entry stand in the order in which they run: by depth,
    then by position in the file, with a call or a loop counted as one node. Gradients, losses and optimisers
    follow as nodes. The file's graph and functions are gone, but for those of the data sets and of custom
    gradients.
  }];
  let options = [ListOption<"plainGradients", "plain-gradient", "std::string",
                            "Patterns of the nodes and gradients for which a custom gradient is left aside">];
}

def FreezeVariablesPass : Pass<"graph-freeze-variables", "mlir::ModuleOp"> {
  let summary = "Marks the variables that have a value and that no entry writes as constants";
  let description = [{
    Needs entries. Afterwards only the variables that they use are declared, and the module keeps of the checkpoint
    only what a save has to carry through.
  }];
  let options = [
    ListOption<"mutablePatterns", "mutable", "std::string", "Patterns of variables never to freeze">,
    Option<"keepsWholeCheckpoint", "keep-whole-checkpoint", "bool", "false",
           "The program is not for shipping, so it may hold tensors that it does not use">
  ];
}

def ShareBuffersPass : Pass<"graph-share-buffers", "mlir::ModuleOp"> {
  let summary = "Lets the later readers of a tensor see what `InplaceAdd` and its kin have done to it";
  let description = [{
    Needs structured entries. These ops overwrite their input, so each reader of it, or of a view of it, that runs later
    gets their result. It is an error if such a reader lies beyond the op's branch or loop, or if the input is a variable.
  }];
}

def CheckFileAccessPass : Pass<"graph-check-file-access", "mlir::ModuleOp"> {
  let summary = "Refuses entries that write files, and confines the reading of files that the model names";
  let description = [{
    A name is the model's own if it may come from a constant or a checkpoint, or if the graph computes it, also by way of
    variables, queues and data sets. Inputs and bound tensors are the user's choice. A constant name outside the model's
    folder and the working folder is an error. Afterwards each node that may read a name of the model's own has the
    setting `_folders`, to which the program keeps it.
  }];
  let options = [
    Option<"modelFolder", "model-folder", "std::string", "\"\"", "The folder that holds the model">,
    Option<"allowsReads", "allow-reads", "bool", "false", "Only warn of reads">,
    Option<"allowsWrites", "allow-writes", "bool", "false", "Only warn of writes">,
    Option<"allowsSaving", "allow-saving", "bool", "false", "Accept checkpoints that are written under a fed name">,
    Option<"sharesState", "shares-state", "bool", "false", "Other programs write the variables, tables and queues too">,
  ];
}

def WarnAboutStatePass : Pass<"graph-warn-about-state", "mlir::ModuleOp"> {
  let summary = "Warns of variables that nothing fills, and of learning rates whose step nothing advances";
}

def OrderEffectsPass : Pass<"graph-order-effects", "mlir::ModuleOp"> {
  let summary = "Gives conflicting accesses to a variable or a table one fixed order";
  let description = [{
    Needs pruned entries. Afterwards a path joins any two nodes that touch the same object, if either writes it. The
    edges that this takes are `ordered` operands. Where the file leaves a choice that matters, it reports a race.
  }];
  let options = [Option<"races", "races", "std::string", "\"warn\"", "What a race is: warn, error or ignore">];
}

def StructurePass : Pass<"graph-structure", "mlir::ModuleOp"> {
  let summary = "Turns frames into loops, and dead values into branches";
  let description = [{
    Needs ordered entries. Each node gets a predicate under which it is live, and nodes are reordered along their
    edges so that those under one condition share a `graph.if`. Afterwards there are no Switch or Merge nodes and no
    control edges: ops run in the order in which they stand.
  }];
}
