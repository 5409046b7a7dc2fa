// RUN: sluice-opt %s --lower | FileCheck %s

!f = tensor<*xf32>

// Each side is lowered into its own region. The result keeps the shape that both sides agree on.
// CHECK-LABEL: func @same_shapes
// CHECK:         prim.extract %arg1
// CHECK:         %[[Y:.+]] = scf.if %{{.+}} -> (tensor<4xf32>)
// CHECK-NEXT:      %[[EXP:.+]] = prim.map exp(%arg0)
// CHECK-NEXT:      scf.yield %[[EXP]]
// CHECK-NEXT:    } else {
// CHECK-NEXT:      %[[NEG:.+]] = prim.map neg(%arg0)
// CHECK-NEXT:      scf.yield %[[NEG]]
// CHECK:         return %[[Y]]
graph.func @same_shapes attributes {inputs = ["x", "p"], outputs = ["y"]} {
^bb0(%x: tensor<4xf32>, %p: tensor<i1>):
  %y = graph.if %p : (tensor<i1>) -> !f {
    %yes:2 = graph.node "Exp" "yes"(%x) {T = f32} : (tensor<4xf32>) -> !f
    graph.yield %yes#0 : !f
  } else {
    %no:2 = graph.node "Neg" "no"(%x) {T = f32} : (tensor<4xf32>) -> !f
    graph.yield %no#0 : !f
  }
  graph.return (%y : !f)
}

// Only the size on which the sides differ becomes dynamic.
// CHECK-LABEL: func @different_sizes
// CHECK-SAME:    -> tensor<?x3xf32>
// CHECK:         scf.if
graph.func @different_sizes attributes {inputs = ["a", "b", "p"], outputs = ["y"]} {
^bb0(%a: tensor<2x3xf32>, %b: tensor<5x3xf32>, %p: tensor<i1>):
  %y = graph.if %p : (tensor<i1>) -> !f {
    %yes:2 = graph.node "Exp" "yes"(%a) {T = f32} : (tensor<2x3xf32>) -> !f
    graph.yield %yes#0 : !f
  } else {
    %no:2 = graph.node "Neg" "no"(%b) {T = f32} : (tensor<5x3xf32>) -> !f
    graph.yield %no#0 : !f
  }
  graph.return (%y : !f)
}

// A constant condition drops the other side, which may then hold an op that Sluice lacks.
// CHECK-LABEL: func @known_condition
// CHECK-NEXT:    %[[EXP:.+]] = prim.map exp(%arg0)
// CHECK-NEXT:    return %[[EXP]]
graph.func @known_condition attributes {inputs = ["x"], outputs = ["y"]} {
^bb0(%x: tensor<4xf32>):
  %p:2 = graph.node "Const" "p"() {dtype = i1, value = dense<true> : tensor<i1>} : () -> tensor<*xi1>
  %y = graph.if %p#0 : (tensor<*xi1>) -> !f {
    %yes:2 = graph.node "Exp" "yes"(%x) {T = f32} : (tensor<4xf32>) -> !f
    graph.yield %yes#0 : !f
  } else {
    %no:2 = graph.node "NoSuchOp" "no"(%x) {} : (tensor<4xf32>) -> !f
    graph.yield %no#0 : !f
  }
  graph.return (%y : !f)
}
