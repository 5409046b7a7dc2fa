// RUN: sluice-opt %s --split-input-file --graph-structure | FileCheck %s

// CHECK-LABEL: graph.func @branch
// CHECK:         %[[Y:.+]] = graph.if %arg1
// CHECK-NEXT:      "Abs"
// CHECK-NEXT:      graph.yield
// CHECK-NEXT:    } else {
// CHECK-NEXT:      "Neg"
// CHECK:         graph.return(%[[Y]] :
!f = tensor<*xf32>
graph.func @branch attributes {inputs = ["x", "p"], outputs = ["y"]} {
^bb0(%x: tensor<f32>, %p: tensor<i1>):
  %fork:3 = graph.node "Switch" "fork"(%x, %p) {} : (tensor<f32>, tensor<i1>) -> (!f, !f)
  %no:2 = graph.node "Neg" "no"(%fork#0) {} : (!f) -> !f
  %yes:2 = graph.node "Abs" "yes"(%fork#1) {} : (!f) -> !f
  %y:3 = graph.node "Merge" "y"(%no#0, %yes#0) {} : (!f, !f) -> (!f, tensor<*xi32>)
  graph.return (%y#0 : !f)
}

// -----
// A fetch that may be dead is tested.
// CHECK-LABEL: graph.func @one_side
// CHECK:         graph.dead
// CHECK:         graph.live "y" if %arg1
!f = tensor<*xf32>
graph.func @one_side attributes {inputs = ["x", "p"], outputs = ["y"]} {
^bb0(%x: tensor<f32>, %p: tensor<i1>):
  %fork:3 = graph.node "Switch" "fork"(%x, %p) {} : (tensor<f32>, tensor<i1>) -> (!f, !f)
  %y:2 = graph.node "Abs" "y"(%fork#1) {} : (!f) -> !f
  graph.return (%y#0 : !f)
}

// -----
// CHECK-LABEL: graph.func @loop
// CHECK:         graph.while(%arg0)
// CHECK:           "IsFinite"
// CHECK:         } do {
// CHECK:           "Exp"
// CHECK-NOT:     "Switch"
!f = tensor<*xf32>
!b = tensor<*xi1>
graph.func @loop attributes {inputs = ["x"], outputs = ["y"]} {
^bb0(%x: tensor<f32>):
  %enter:2 = graph.node "Enter" "enter"(%x) {frame_name = "loop", is_constant = false} : (tensor<f32>) -> !f
  %merge:3 = graph.node "Merge" "merge"(%enter#0, %next#0) {} : (!f, !f) -> (!f, tensor<*xi32>)
  %test:2 = graph.node "IsFinite" "test"(%merge#0) {} : (!f) -> !b
  %fork:3 = graph.node "Switch" "fork"(%merge#0, %test#0) {} : (!f, !b) -> (!f, !f)
  %y:2 = graph.node "Exit" "y"(%fork#0) {} : (!f) -> !f
  %body:2 = graph.node "Exp" "body"(%fork#1) {} : (!f) -> !f
  %next:2 = graph.node "NextIteration" "next"(%body#0) {} : (!f) -> !f
  graph.return (%y#0 : !f)
}
