// RUN: sluice-opt %s --graph-freeze-variables | FileCheck %s --check-prefixes=CHECK,FROZEN
// RUN: sluice-opt %s --graph-freeze-variables='mutable=re*' | FileCheck %s --check-prefixes=CHECK,MUTABLE

!i = tensor<*xi32>
!handle = tensor<*x!graph.resource>

// A write in any entry, under any node's name, keeps a variable. One that no entry uses is dropped.
// CHECK-NOT: @":unused"
// FROZEN:    graph.variable @":read" {frozen}
// MUTABLE:   graph.variable @":read"
// MUTABLE-NOT: frozen
// CHECK:     graph.variable @":count" :
graph.variable @":unused" : tensor<i32> = dense<3> : tensor<i32>
graph.variable @":read" : tensor<i32> = dense<1> : tensor<i32>
graph.variable @":count" : tensor<i32> = dense<2> : tensor<i32>

graph.func @reads attributes {inputs = [], outputs = ["a", "b"]} {
  %read:2 = graph.node "VariableV2" "read"() {dtype = i32} : () -> !i
  %count:2 = graph.node "VarHandleOp" "count"() {dtype = i32} : () -> !handle
  %b:2 = graph.node "ReadVariableOp" "b"(%count#0) {dtype = i32} : (!handle) -> !i
  graph.return (%read#0, %b#0 : !i, !i)
}

graph.func @writes attributes {inputs = ["x"], outputs = []} {
^bb0(%x: tensor<i32>):
  %count:2 = graph.node "VarHandleOp" "other_name"() {dtype = i32, shared_name = "count"} : () -> !handle
  %step = graph.node "AssignSubVariableOp" "step"(%count#0, %x) {dtype = i32} : (!handle, tensor<i32>) -> ()
  graph.return after(%step)
}
