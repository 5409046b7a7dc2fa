// RUN: sluice-opt %s --lower | FileCheck %s

!f = tensor<*xf32>
!b = tensor<*xi1>

// The test goes into the first region and the body into the second. A shape that no trip changes stays static.
// CHECK-LABEL: func @squares
// CHECK:         %[[Y:.+]] = scf.while (%[[TESTED:.+]] = %arg0) : (tensor<f32>) -> tensor<f32>
// CHECK:           prim.map lt(%[[TESTED]], %arg1)
// CHECK:           scf.condition(%{{.+}}) %[[TESTED]]
// CHECK:         ^bb0(%[[OLD:.+]]: tensor<f32>):
// CHECK-NEXT:      %[[NEW:.+]] = prim.map mul(%[[OLD]], %[[OLD]])
// CHECK-NEXT:      scf.yield %[[NEW]]
// CHECK:         return %[[Y]]
graph.func @squares attributes {inputs = ["x", "limit"], outputs = ["y"]} {
^bb0(%x: tensor<f32>, %limit: tensor<f32>):
  %y = graph.while(%x) : (tensor<f32>) -> !f {
  ^bb0(%tested: !f):
    %less:2 = graph.node "Less" "less"(%tested, %limit) {T = f32} : (!f, tensor<f32>) -> !b
    graph.yield %less#0, %tested : !b, !f
  } do {
  ^bb0(%old: !f):
    %new:2 = graph.node "Square" "new"(%old) {T = f32} : (!f) -> !f
    graph.yield %new#0 : !f
  }
  graph.return (%y : !f)
}

// A dynamic size that no trip changes is still known to be the input's, so adding the input needs no check.
// CHECK-LABEL: func @same_batch
// CHECK:         %[[ROWS:.+]] = prim.dim %arg0 axis 0
// CHECK-NOT:     prim.check
// CHECK:         } do {
// CHECK-NOT:       prim.check
// CHECK:           prim.map add({{.+}} -> tensor<?x3xf32>[%[[ROWS]]]
graph.func @same_batch attributes {inputs = ["x", "p"], outputs = ["y"]} {
^bb0(%x: tensor<?x3xf32>, %p: tensor<i1>):
  %y = graph.while(%x) : (tensor<?x3xf32>) -> !f {
  ^bb0(%tested: !f):
    graph.yield %p, %tested : tensor<i1>, !f
  } do {
  ^bb0(%old: !f):
    %new:2 = graph.node "AddV2" "new"(%old, %x) {T = f32} : (!f, tensor<?x3xf32>) -> !f
    graph.yield %new#0 : !f
  }
  graph.return (%y : !f)
}
