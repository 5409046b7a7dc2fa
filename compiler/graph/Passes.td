include "mlir/Pass/PassBase.td"

def BindCheckpointPass : Pass<"graph-bind-checkpoint", "mlir::ModuleOp"> {
  let summary = "Gives variables their keys in, and their values from, the checkpoint";
  let description = [{
    A checkpoint stores tensors under keys, which need not be the names of the variables. This pass follows the saver's
    restore node, also through function calls, to learn which key or slice of a key fills which variable. If the file
    names no such node, the key is the variable's name. If the checkpoint lacks that name, the pass asks any other
    restoring node, and then tries names of parts such as `w/part_0`.

    ```mlir
    // Before
    graph.checkpoint {v = dense<7> : tensor<i32>}
    graph.node "VarHandleOp" "v"() {dtype = i32, container = "box", shared_name = "shared"} ...
    // After, in place of the checkpoint
    graph.variable @"box:shared" {key = "v"} : tensor<*xi32> = dense<7> : tensor<i32>
    ```
  }];
}

def PrunePass : Pass<"graph-prune", "mlir::ModuleOp"> {
  let summary = "Makes one function of each request, from only the nodes that it needs";
  let description = [{
    A file's graph holds much that a program does not need, such as savers and summaries. For each `graph.request`, this
    pass copies the nodes that the fetches and targets depend on into a function, called an entry. Fed tensors become
    its arguments, with a rank wherever the graph implies one. Calls are inlined, and `If`, `Case` and `While` become
    Switch and Merge nodes, so that later passes see one kind of control flow.

    The nodes of an entry stand in the order in which they run: by depth, then by position in the file, with a call or a
    loop counted as one node. Nodes for gradients, losses and optimisers follow them. Of the file's graph and functions,
    only the functions of data sets and of custom gradients remain.

    ```mlir
    // Before
    graph.request "cut" inputs ["in"] feeds ["source:0"] ... outputs ["out"] fetches ["y"] targets []
    %source, ... = graph.node "PyFunc" "source"() ...
    %y, ... = graph.node "MatMul" "y"(%source, %source) ...
    %unneeded, ... = graph.node "Neg" "unneeded"(%y) ...
    // After
    graph.func @cut attributes {inputs = ["in"], outputs = ["out"]} {
    ^bb0(%in: tensor<?x?xf32>):
      %y, ... = graph.node "MatMul" "y"(%in, %in) ...
    ```
  }];
  let options = [ListOption<"plainGradients", "plain-gradient", "std::string",
                            "Patterns of the nodes and gradients for which a custom gradient is left aside">];
}

def FreezeVariablesPass : Pass<"graph-freeze-variables", "mlir::ModuleOp"> {
  let summary = "Marks the variables that have a value and that no entry writes as constants";
  let description = [{
    A variable that has a value and that no entry writes is a constant, which later passes can fold and pack. This pass
    marks it `frozen`. It runs after pruning, and drops the variables that no entry uses. Of the checkpoint, the module
    keeps only what the program has to write back when it saves one.

    ```mlir
    // Before, with entries that read `read` and write `count`
    graph.variable @":unused" : tensor<i32> = ...
    graph.variable @":read" : tensor<i32> = ...
    graph.variable @":count" : tensor<i32> = ...
    // After
    graph.variable @":read" {frozen} : tensor<i32> = ...
    graph.variable @":count" : tensor<i32> = ...
    ```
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
    In TensorFlow, ops such as `InplaceAdd` overwrite their input, so a node that reads that input later sees the new
    content. Sluice's tensors never change, so this pass gives each later reader of the input, or of a view of it, the
    op's result. It needs structured entries. It is an error if such a reader lies outside the op's branch or loop, or
    if the input is a variable.

    ```mlir
    // Before
    %update, ... = graph.node "InplaceAdd" "update"(%x, %rows, %terms) ...
    graph.return(%x : tensor<*xf32>)
    // After
    %update, ... = graph.node "InplaceAdd" "update"(%x, %rows, %terms) ...
    graph.return(%update : tensor<*xf32>)
    ```
  }];
}

def CheckFileAccessPass : Pass<"graph-check-file-access", "mlir::ModuleOp"> {
  let summary = "Refuses entries that write files, and confines the reading of files that the model names";
  let description = [{
    A model from a stranger must not be able to read or write any file that it likes. This pass refuses nodes that write
    files, and finds out who chooses the name of each file that is read. The user chooses inputs and bound tensors. The
    model chooses a name that may come from a constant or a checkpoint, or that the graph computes, also by way of
    variables, queues and data sets.

    A constant name outside the model's folder and the working folder is an error. Each node that may read a name of the
    model's choice gets the setting `_folders`, and the program lets it read only in those.

    ```mlir
    // Before
    %name, ... = graph.node "AsString" "name"(%number) ...
    %y, ... = graph.node "ReadFile" "y"(%name) {} ...
    // After
    %y, ... = graph.node "ReadFile" "y"(%name) {_folders = ["."]} ...
    ```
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
  let description = [{
    Two mistakes with variables would otherwise show only when the program runs. One is to read a variable that no
    checkpoint, initializer or entry fills. The other is to compute a learning rate from a step counter that no entry
    advances, so that the rate never changes. This pass warns of both, and changes nothing.

    ```mlir
    // Given this in the entry `read`
    graph.variable @":v" : tensor<f32>
    %v, ... = graph.node "VariableV2" "v"() ...
    %y, ... = graph.node "Neg" "y"(%v) ...
    // It prints
    // warning: entry 'read' reads the variable 'v', which nothing fills; give a --checkpoint that holds it, ...
    ```
  }];
}

def OrderEffectsPass : Pass<"graph-order-effects", "mlir::ModuleOp"> {
  let summary = "Gives conflicting accesses to a variable or a table one fixed order";
  let description = [{
    TensorFlow may run two nodes in either order if no path of edges joins them, but a compiled program should give the
    same result each time. This pass takes pruned entries and adds `ordered` edges, until a path joins any two nodes
    that touch the same object where either writes it. If the order that it chose can change a result, it reports a
    race.

    ```mlir
    // Before
    %one, %one_done = graph.node "Assign" "one"(%v, %x) ...
    %two, %two_done = graph.node "Assign" "two"(%v, %x) ...
    // After, with a warning
    %one, %one_done = graph.node "Assign" "one"(%v, %x) ...
    %two, %two_done = graph.node "Assign" "two"(%v, %x) ordered(%one_done) ...
    ```
  }];
  let options = [Option<"races", "races", "std::string", "\"warn\"", "What a race is: warn, error or ignore">];
}

def StructurePass : Pass<"graph-structure", "mlir::ModuleOp"> {
  let summary = "Turns frames into loops, and dead values into branches";
  let description = [{
    TensorFlow spells control flow as dataflow: a Switch makes one of its outputs dead, nodes with a dead input do not
    run, and a loop is a cycle within a frame. Generated code needs branches and loops. This pass takes ordered entries,
    and works out the condition under which each node runs. It then reorders the nodes, as far as their edges allow, so
    that those with one condition share a `graph.if`. Each frame becomes a `graph.while`.

    Afterwards there are no Switch or Merge nodes and no control edges, and ops run in the order in which they stand.

    ```mlir
    // Before
    %fork:2, ... = graph.node "Switch" "fork"(%x, %p) ...
    %no, ... = graph.node "Neg" "no"(%fork#0) ...
    %yes, ... = graph.node "Abs" "yes"(%fork#1) ...
    %y:2, ... = graph.node "Merge" "y"(%no, %yes) ...
    // After
    %y = graph.if %p : (tensor<i1>) -> tensor<*xf32> {
      %yes, ... = graph.node "Abs" "yes"(%x) ...
      graph.yield %yes : tensor<*xf32>
    } else { ... }
    ```
  }];
}
