// RUN: sluice-opt %s --split-input-file --graph-prune --verify-diagnostics | FileCheck %s

// Only needed nodes stay. A feed cuts off its producer, and takes its rank from a consumer.
// CHECK-LABEL: graph.func @cut attributes {inputs = ["in"], outputs = ["out"]}
// CHECK-NEXT:  ^bb0(%[[IN:.+]]: tensor<?x?xf32>):
// CHECK-NEXT:    graph.node "MatMul" "y"(%[[IN]], %[[IN]])
// CHECK-NEXT:    graph.return(%y :
// CHECK-NOT:   <graph>
!f = tensor<*xf32>
graph.request "cut" inputs ["in"] feeds ["source:0"] shapes [tensor<*x!graph.unknown>] outputs ["out"] fetches ["y"] targets []
graph.func @"<graph>" {
  %source:2 = graph.node "PyFunc" "source"() {} : () -> !f
  %y:2 = graph.node "MatMul" "y"(%source#0, %source#0) {} : (!f, !f) -> !f
  %unneeded:2 = graph.node "Neg" "unneeded"(%y#0) {} : (!f) -> !f
  graph.return
}

// -----
// Nodes run by depth, then by position. An identity adds no depth, and a control edge counts.
// CHECK-LABEL: graph.func @order
// CHECK: "c"
// CHECK: "view"
// CHECK: "shallow"
// CHECK: "inner"
// CHECK: "deep"
!f = tensor<*xf32>
graph.request "order" inputs [] feeds [] shapes [] outputs [] fetches [] targets ["deep", "shallow"]
graph.func @"<graph>" {
  %deep:2 = graph.node "Neg" "deep"(%c#0) after(%inner#1) {} : (!f) -> !f
  %shallow:2 = graph.node "Neg" "shallow"(%view#0) {} : (!f) -> !f
  %inner:2 = graph.node "Neg" "inner"(%c#0) {} : (!f) -> !f
  %view:2 = graph.node "Identity" "view"(%c#0) {} : (!f) -> !f
  %c:2 = graph.node "Const" "c"() {} : () -> !f
  graph.return
}

// -----
// A call is inlined. Its effects come before its results, and a result that nothing needs is pruned.
// CHECK-NOT:   graph.func @callee
// CHECK-LABEL: graph.func @calls
// CHECK-NOT:     "Abs"
// CHECK:         %effect_done = graph.node "Assert" "effect"(%arg0)
// CHECK-NOT:     "Abs"
// CHECK:         %[[END:.+]] = graph.node "NoOp" "call"() after(%effect_done)
// CHECK:         %[[RESULT:[a-z_0-9]+]], {{.+}} = graph.node "Identity" "call"(%used) after(%[[END]])
// CHECK:         graph.return(%[[RESULT]] :
!f = tensor<*xf32>
graph.request "calls" inputs ["x"] feeds ["x"] shapes [tensor<2x!graph.unknown>] outputs ["y"] fetches ["call:1"] targets []
graph.func @"<graph>" {
  %x:2 = graph.node "Placeholder" "x"() {} : () -> !f
  %call:3 = graph.node "StatefulPartitionedCall" "call"(%x#0) {f = @callee} : (!f) -> (!f, !f)
  graph.return
}
graph.func @callee {
^bb0(%a: !f):
  %unused:2 = graph.node "Abs" "unused"(%a) {} : (!f) -> !f
  %used:2 = graph.node "Neg" "used"(%a) {} : (!f) -> !f
  %effect = graph.node "Assert" "effect"(%a) {} : (!f) -> ()
  graph.return (%unused#0, %used#0 : !f, !f) after(%effect)
}

// -----
// A feed takes its rank from its pruned producer, and one that only broadcasts into costly work is a scalar.
// CHECK-LABEL: graph.func @ranks
// CHECK-NEXT:  ^bb0(%{{.+}}: tensor<?x?x?xf32>, %{{.+}}: tensor<f32>):
!f = tensor<*xf32>
!any = tensor<*x!graph.unknown>
graph.request "ranks" inputs ["hidden", "keep"] feeds ["hidden", "keep"] shapes [!any, !any] outputs ["y"] fetches ["y"] targets []
graph.func @"<graph>" {
  %x:2 = graph.node "Placeholder" "x"() {shape = tensor<8x2x2x!graph.unknown>} : () -> !f
  %hidden:2 = graph.node "Relu" "hidden"(%x#0) {} : (!f) -> !f
  // expected-remark @below {{the input 'keep' has no shape in the file and is taken as a scalar}}
  %keep:2 = graph.node "Placeholder" "keep"() {} : () -> !f
  %scaled:2 = graph.node "RealDiv" "scaled"(%hidden#0, %keep#0) {} : (!f, !f) -> !f
  %y:2 = graph.node "BatchMatMulV2" "y"(%scaled#0, %hidden#0) {} : (!f, !f) -> !f
  graph.return
}

// -----
// A loop keeps its back edge.
// CHECK-LABEL: graph.func @loop
// CHECK: graph.node "Merge" "merge"(%enter, %next)
// CHECK: graph.node "NextIteration" "next"(%merge#0)
!f = tensor<*xf32>
graph.request "loop" inputs [] feeds [] shapes [] outputs ["y"] fetches ["exit"] targets []
graph.func @"<graph>" {
  %c:2 = graph.node "Const" "c"() {} : () -> !f
  %enter:2 = graph.node "Enter" "enter"(%c#0) {frame_name = "loop"} : (!f) -> !f
  %merge:3 = graph.node "Merge" "merge"(%enter#0, %next#0) {} : (!f, !f) -> (!f, tensor<*xi32>)
  %next:2 = graph.node "NextIteration" "next"(%merge#0) {} : (!f) -> !f
  %exit:2 = graph.node "Exit" "exit"(%merge#0) {} : (!f) -> !f
  graph.return
}

// -----
!f = tensor<*xf32>
graph.request "ring" inputs [] feeds [] shapes [] outputs ["y"] fetches ["after"] targets []
graph.func @"<graph>" {
  %after:2 = graph.node "Neg" "after"(%a#0) {} : (!f) -> !f
  // expected-error @below {{node 'a' (Neg): it depends on itself}}
  %a:2 = graph.node "Neg" "a"(%b#0) {} : (!f) -> !f
  %b:2 = graph.node "Neg" "b"(%a#0) {} : (!f) -> !f
  graph.return
}

// -----
graph.request "recursion" inputs [] feeds [] shapes [] outputs [] fetches [] targets ["call"]
graph.func @"<graph>" {
  %call = graph.node "again" "call"() {} : () -> ()
  graph.return
}
graph.func @again {
  // expected-error @below {{the function 'again' calls itself}}
  %call = graph.node "again" "inner"() {} : () -> ()
  graph.return after(%call)
}

// -----
// All users of the tensor that a gradient is taken by get a copy of it, which never folds.
// CHECK-LABEL: graph.func @slope attributes {inputs = [], outputs = ["grad/c"]}
// CHECK:         %[[COPY:[a-z_0-9]+]], %{{.+}} = graph.node "_Watch" "c"(%c)
// CHECK-NEXT:    graph.node "Neg" "y"(%[[COPY]])
// CHECK:         graph.node "_Gradient" "grad/y"(%y, %{{.+}}, %[[COPY]])
!f = tensor<*xf32>
graph.request "slope" inputs [] feeds [] shapes [] outputs [] fetches [] targets [] {gradients = [["y", "c"]]}
graph.func @"<graph>" {
  %c:2 = graph.node "Const" "c"() {} : () -> !f
  %y:2 = graph.node "Neg" "y"(%c#0) {} : (!f) -> !f
  graph.return
}

// -----
// Tensors inside a function can be fed and fetched. The call does not wait for the node that is cut off.
// CHECK-LABEL: graph.func @inner
// CHECK-NOT:     "Print"
// CHECK:         graph.node "Exp" "grown"(%arg0)
// CHECK-NOT:     "Neg"
!f = tensor<*xf32>
graph.request "inner" inputs ["printed"] feeds ["printed"] shapes [tensor<3x!graph.unknown>] outputs ["y"] fetches ["call/grown"] targets ["call"]
graph.func @f {
^bb0(%a: !f):
  %printed:2 = graph.node "Print" "printed"(%a) {} : (!f) -> !f
  %grown:2 = graph.node "Exp" "grown"(%printed#0) {} : (!f) -> !f
  %negated:2 = graph.node "Neg" "negated"(%grown#0) {} : (!f) -> !f
  graph.return (%negated#0 : !f) after(%printed#1)
}
graph.func @"<graph>" {
  %x:2 = graph.node "Placeholder" "x"() {} : () -> !f loc("x")
  %call:2 = graph.node "PartitionedCall" "call"(%x#0) {f = @f} : (!f) -> !f loc("call")
  graph.return
}
