// RUN: sluice-opt %s --graph-freeze-variables | FileCheck %s

!i = tensor<*xi32>
!handle = tensor<*x!graph.resource>

// Only the variable that an entry writes is still declared.
// CHECK-NOT: graph.variable
// CHECK:     graph.variable @":count"
// CHECK-NOT: graph.variable
graph.variable @":frozen" : tensor<i32> = dense<1> : tensor<i32>
graph.variable @":count" : tensor<i32> = dense<2> : tensor<i32>
graph.variable @":ref" : tensor<i32> = dense<3> : tensor<i32>

// CHECK-LABEL: graph.func @reads
// CHECK-NEXT:    graph.node "Const" "read_frozen"() {dtype = i32, value = dense<1>
// CHECK-NEXT:    graph.read "read_count" @":count" after(%read_frozen_done)
// CHECK-NEXT:    graph.node "Const" "ref"() {dtype = i32, value = dense<3>
// CHECK-NEXT:    graph.return
graph.func @reads attributes {inputs = [], outputs = ["a", "b"]} {
  %frozen:2 = graph.node "VarHandleOp" "frozen"() {} : () -> !handle
  %count:2 = graph.node "VarHandleOp" "count"() {} : () -> !handle
  %a:2 = graph.node "ReadVariableOp" "read_frozen"(%frozen#0) {dtype = i32} : (!handle) -> !i
  %later:2 = graph.node "Identity" "later"(%count#0) after(%a#1) {} : (!handle) -> !handle
  %b:2 = graph.node "ReadVariableOp" "read_count"(%later#0) {dtype = i32} : (!handle) -> !i
  %ref:2 = graph.node "VariableV2" "ref"() {} : () -> !i
  graph.return (%b#0, %ref#0 : !i, !i)
}

// CHECK-LABEL: graph.func @writes
// CHECK:         %[[OLD:[a-z_0-9]+]], {{.+}} = graph.read "step" @":count"
// CHECK-NEXT:    %[[NEW:[a-z_0-9]+]], {{.+}} = graph.node "Sub" "step"(%[[OLD]], %arg0)
// CHECK-NEXT:    %[[DONE:.+]] = graph.write "step" @":count", %[[NEW]]
// CHECK-NEXT:    graph.return after(%[[DONE]])
graph.func @writes attributes {inputs = ["x"], outputs = []} {
^bb0(%x: tensor<i32>):
  %count:2 = graph.node "VarHandleOp" "other_name"() {shared_name = "count"} : () -> !handle
  %step = graph.node "AssignSubVariableOp" "step"(%count#0, %x) {dtype = i32} : (!handle, tensor<i32>) -> ()
  graph.return after(%step)
}
