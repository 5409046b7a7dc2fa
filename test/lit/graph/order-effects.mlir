// RUN: sluice-opt %s --split-input-file --graph-order-effects --verify-diagnostics | FileCheck %s

// Two writes get an edge and a warning. A read that an edge of the file orders needs neither.
// CHECK-LABEL: graph.func @writes
// CHECK:         "Assign" "two"(%v, %arg0) ordered(%one_done)
// CHECK:         "Neg" "read"(%v) after(%two_done) {
!i = tensor<*xi32>
graph.func @writes attributes {inputs = ["x"], outputs = []} {
^bb0(%x: tensor<i32>):
  %v:2 = graph.node "VariableV2" "v"() {dtype = i32} : () -> !i
  %one:2 = graph.node "Assign" "one"(%v#0, %x) {} : (!i, tensor<i32>) -> !i
  // expected-warning @below {{has a race on the variable 'v': no edge orders the write by node 'one' (Assign) and the write by node 'two'}}
  %two:2 = graph.node "Assign" "two"(%v#0, %x) {} : (!i, tensor<i32>) -> !i
  graph.node "NoOp" "unrelated"() {} : () -> ()
  %read:2 = graph.node "Neg" "read"(%v#0) after(%two#1) {} : (!i) -> !i
  %both = graph.node "NoOp" "both"() after(%one#1, %read#1) {} : () -> ()
  graph.return after(%both)
}

// -----
// Additions are ordered too, but quietly.
// CHECK-LABEL: graph.func @additions
// CHECK:         "AssignSub" "down"(%v, %arg0) ordered(%up_done)
!i = tensor<*xi32>
graph.func @additions attributes {inputs = ["x"], outputs = []} {
^bb0(%x: tensor<i32>):
  %v:2 = graph.node "VariableV2" "v"() {dtype = i32} : () -> !i
  %up:2 = graph.node "AssignAdd" "up"(%v#0, %x) {} : (!i, tensor<i32>) -> !i
  %down:2 = graph.node "AssignSub" "down"(%v#0, %x) {} : (!i, tensor<i32>) -> !i
  graph.return after(%up#1, %down#1)
}
