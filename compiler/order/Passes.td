include "mlir/Pass/PassBase.td"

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
