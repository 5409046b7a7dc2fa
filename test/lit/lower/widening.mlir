// RUN: sluice-opt %s --lower --verify-diagnostics --split-input-file | FileCheck %s

!x = tensor<2x3xf32>
!f = tensor<*xf32>
!i = tensor<*xi32>

// The size that grows becomes dynamic, and the other stays.
// CHECK-LABEL: func @grows
// CHECK:         scf.while {{.+}} : (tensor<?x3xf32>) -> tensor<?x3xf32>
// CHECK:           prim.concat {{.+}} axis 0 : tensor<?x3xf32>, tensor<2x3xf32> -> tensor<?x3xf32>
graph.func @grows attributes {inputs = ["x", "p"], outputs = ["y"]} {
^bb0(%x: !x, %p: tensor<i1>):
  %axis:2 = graph.node "Const" "axis"() {dtype = i32, value = dense<0> : tensor<i32>} : () -> !i
  %y = graph.while(%x) : (!x) -> !f {
  ^bb0(%a: !f):
    graph.yield %p, %a : tensor<i1>, !f
  } do {
  ^bb0(%a: !f):
    %longer:2 = graph.node "ConcatV2" "longer"(%a, %x, %axis#0) {N = 2, T = f32, Tidx = i32} : (!f, !x, !i) -> !f
    graph.yield %longer#0 : !f
  }
  graph.return (%y : !f)
}

// The second loop starts from the widened result of the first, and widens another axis.
// CHECK-LABEL: func @in_a_row
// CHECK:         scf.while {{.+}} : (tensor<?x3xf32>) -> tensor<?x3xf32>
// CHECK:         scf.while {{.+}} : (tensor<?x?xf32>) -> tensor<?x?xf32>
// CHECK-NOT:     scf.while
graph.func @in_a_row attributes {inputs = ["x", "p"], outputs = ["y"]} {
^bb0(%x: !x, %p: tensor<i1>):
  %rows:2 = graph.node "Const" "rows"() {dtype = i32, value = dense<0> : tensor<i32>} : () -> !i
  %columns:2 = graph.node "Const" "columns"() {dtype = i32, value = dense<1> : tensor<i32>} : () -> !i
  %tall = graph.while(%x) : (!x) -> !f {
  ^bb0(%a: !f):
    graph.yield %p, %a : tensor<i1>, !f
  } do {
  ^bb0(%a: !f):
    %taller:2 = graph.node "ConcatV2" "taller"(%a, %a, %rows#0) {N = 2, T = f32, Tidx = i32} : (!f, !f, !i) -> !f
    graph.yield %taller#0 : !f
  }
  %y = graph.while(%tall) : (!f) -> !f {
  ^bb0(%a: !f):
    graph.yield %p, %a : tensor<i1>, !f
  } do {
  ^bb0(%a: !f):
    %wider:2 = graph.node "ConcatV2" "wider"(%a, %a, %columns#0) {N = 2, T = f32, Tidx = i32} : (!f, !f, !i) -> !f
    graph.yield %wider#0 : !f
  }
  graph.return (%y : !f)
}

// `a` grows, `b` takes the old `a`, and `c` the old `b`, so all three vary. `d` has no part in that, and stays static.
// CHECK-LABEL: func @chain
// CHECK:         scf.while {{.+}} : (tensor<?x3xf32>, tensor<?x3xf32>, tensor<?x3xf32>, tensor<2x3xf32>) ->
// CHECK-NOT:     scf.while
graph.func @chain attributes {inputs = ["x", "p"], outputs = ["c", "d"]} {
^bb0(%x: !x, %p: tensor<i1>):
  %axis:2 = graph.node "Const" "axis"() {dtype = i32, value = dense<0> : tensor<i32>} : () -> !i
  %y:4 = graph.while(%x, %x, %x, %x) : (!x, !x, !x, !x) -> (!f, !f, !f, !f) {
  ^bb0(%a: !f, %b: !f, %c: !f, %d: !f):
    graph.yield %p, %a, %b, %c, %d : tensor<i1>, !f, !f, !f, !f
  } do {
  ^bb0(%a: !f, %b: !f, %c: !f, %d: !f):
    %longer:2 = graph.node "ConcatV2" "longer"(%a, %x, %axis#0) {N = 2, T = f32, Tidx = i32} : (!f, !x, !i) -> !f
    %negated:2 = graph.node "Neg" "negated"(%b) {T = f32} : (!f) -> !f
    %other:2 = graph.node "Exp" "other"(%d) {T = f32} : (!f) -> !f
    graph.yield %longer#0, %a, %negated#0, %other#0 : !f, !f, !f, !f
  }
  graph.return (%y#2, %y#3 : !f, !f)
}

// -----
// A rank can widen too, up to its limit. The loop carries the true one beside the tensor.
// CHECK-LABEL: func @changes_rank
// CHECK:         scf.while {{.+}} : (tensor<?x?x?x?x?x?x?x3xf32>, i64) ->
// CHECK:         set_output_rank
!f = tensor<*xf32>
graph.func @changes_rank attributes {inputs = ["x", "p"], outputs = ["y"]} {
^bb0(%x: tensor<3xf32>, %p: tensor<i1>):
  %y = graph.while(%x) : (tensor<3xf32>) -> !f {
  ^bb0(%a: !f):
    graph.yield %p, %a : tensor<i1>, !f
  } do {
  ^bb0(%a: !f):
    %stacked:2 = graph.node "Pack" "stacked"(%a, %a) {N = 2, T = f32, axis = 0} : (!f, !f) -> !f
    graph.yield %stacked#0 : !f
  }
  graph.return (%y : !f)
}
