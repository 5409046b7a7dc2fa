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

// CHECK-LABEL: graph.func @entry attributes {inputs = [], outputs = ["old"]}
// CHECK: %get, %get_done = graph.read "get" @":w" : tensor<*xf32>
// CHECK: %set_done = graph.write "set" @":w", %get after(%get_done) : tensor<*xf32>
graph.func @entry attributes {inputs = [], outputs = ["old"]} {
  %0:2 = graph.read "get" @":w" : tensor<*xf32>
  %1 = graph.write "set" @":w", %0#0 after(%0#1) : tensor<*xf32>
  graph.return (%0#0 : tensor<*xf32>) after(%1)
}
