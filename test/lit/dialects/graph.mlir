// RUN: sluice-opt %s | sluice-opt | FileCheck %s

// CHECK: graph.checkpoint restored_by "save/restore_all" {w = dense<1.000000e+00> : tensor<2xf32>}
graph.checkpoint restored_by "save/restore_all" {w = dense<1.0> : tensor<2xf32>}
// CHECK: graph.request "main" inputs ["x"] feeds ["x:0"] shapes [tensor<?x!graph.unknown>] outputs [] fetches [] targets ["y"]
graph.request "main" inputs ["x"] feeds ["x:0"] shapes [tensor<?x!graph.unknown>] outputs [] fetches [] targets ["y"]
// CHECK: graph.variable @":w" : tensor<2xf32> = dense<1.000000e+00>
graph.variable @":w" : tensor<2xf32> = dense<1.0> : tensor<2xf32>

// A node may use a later one, and values are named after their nodes.
// CHECK-LABEL: graph.func @loop
// CHECK: %loop_merge:2, %loop_merge_done = graph.node "Merge" "loop/merge"(%arg0, %next) {N = 2 : i64}
// CHECK: %next, %next_done = graph.node "NextIteration" "next"(%loop_merge#0) after(%loop_merge_done)
// CHECK: graph.return after(%next_done)
graph.func @loop {
^bb0(%x: tensor<*xi32>):
  %0:3 = graph.node "Merge" "loop/merge"(%x, %1#0) {N = 2} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*xi32>, tensor<*xi32>)
  %1:2 = graph.node "NextIteration" "next"(%0#0) after(%0#2) {} : (tensor<*xi32>) -> tensor<*xi32>
  graph.return after(%1#1)
}

// CHECK-LABEL: graph.func @entry attributes {inputs = ["p"], outputs = ["y"]}
// CHECK: graph.node "NoOp" "later"() ordered(%first_done)
// CHECK: graph.while(%arg0) : (tensor<i1>) -> tensor<*xi1>
// CHECK: graph.if
// CHECK: graph.dead
// CHECK: graph.live "y" if %arg0
graph.func @entry attributes {inputs = ["p"], outputs = ["y"]} {
^bb0(%p: tensor<i1>):
  %first = graph.node "NoOp" "first"() {} : () -> ()
  %later = graph.node "NoOp" "later"() ordered(%first) {} : () -> ()
  %last = graph.while(%p) : (tensor<i1>) -> tensor<*xi1> {
  ^bb0(%q: tensor<*xi1>):
    graph.yield %q, %q : tensor<*xi1>, tensor<*xi1>
  } do {
  ^bb0(%q: tensor<*xi1>):
    graph.yield %q : tensor<*xi1>
  }
  %y = graph.if %p : (tensor<i1>) -> tensor<*xi1> {
    graph.yield %last : tensor<*xi1>
  } else {
    %none = graph.dead : tensor<*xi1>
    graph.yield %none : tensor<*xi1>
  }
  graph.live "y" if %p : tensor<i1>
  graph.return (%y : tensor<*xi1>)
}
