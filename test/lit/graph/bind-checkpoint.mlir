// RUN: sluice-opt %s --split-input-file --graph-bind-checkpoint --verify-diagnostics | FileCheck %s

// The saver says which slice of which key fills a variable.
// CHECK:     graph.variable @":part" {key = "whole", partition = array<i64: 2, 2, 1, 0>} : tensor<1x2xi32> = dense<{{\[}}[3, 4]]>
// CHECK-NOT: graph.checkpoint
!i = tensor<*xi32>
!s = tensor<*x!graph.string>
graph.checkpoint restored_by "restore" {whole = dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>}
graph.func @"<graph>" {
  %part:2 = graph.node "VariableV2" "part"() {dtype = i32, shape = tensor<1x2x!graph.unknown>} : () -> !i
  %keys:2 = graph.node "Const" "keys"() {value = dense<"whole"> : tensor<1x!graph.string>} : () -> !s
  %slices:2 = graph.node "Const" "slices"() {value = dense<"2 2 1,1:-"> : tensor<1x!graph.string>} : () -> !s
  %read:2 = graph.node "RestoreV2" "read"(%keys#0, %keys#0, %slices#0) {} : (!s, !s, !s) -> !i
  %restore:2 = graph.node "Assign" "restore"(%part#0, %read#0) {} : (!i, !i) -> !i
  graph.return
}

// -----
// Without a saver the key is the node's name, while the variable goes by its container and shared name.
// CHECK: graph.variable @"box:shared" {key = "v"} : tensor<*xi32> = dense<7>
graph.checkpoint {v = dense<7> : tensor<i32>}
graph.func @"<graph>" {
  %v:2 = graph.node "VarHandleOp" "v"() {dtype = i32, container = "box", shared_name = "shared"} : () -> tensor<*x!graph.resource>
  graph.return
}

// -----
graph.checkpoint {v = dense<7> : tensor<3xi32>}
graph.func @"<graph>" {
  // expected-error @below {{it is int32[2], but the checkpoint's 'v' is int32[3]}}
  %v:2 = graph.node "VariableV2" "v"() {dtype = i32, shape = tensor<2x!graph.unknown>} : () -> tensor<*xi32>
  graph.return
}

// -----
// Keras 3 restores a copy, which only its initializer links to the variable that the functions read.
// CHECK: graph.variable @":original" {key = "k"} : tensor<*xi32> = dense<7>
!i = tensor<*xi32>
!s = tensor<*x!graph.string>
!handle = tensor<*x!graph.resource>
graph.checkpoint restored_by "restore" {k = dense<7> : tensor<i32>}
graph.func @"<graph>" {
  %original:2 = graph.node "VarHandleOp" "original"() {dtype = i32} : () -> !handle
  %copy:2 = graph.node "VarHandleOp" "copy"() {dtype = i32} : () -> !handle
  %read:2 = graph.node "ReadVariableOp" "read"(%original#0) {} : (!handle) -> !i
  %first = graph.node "AssignVariableOp" "first"(%copy#0, %read#0) {} : (!handle, !i) -> ()
  %restore = graph.node "StatefulPartitionedCall" "restore"(%copy#0) {f = @restore} : (!handle) -> ()
  graph.return
}
graph.func @restore {
^bb0(%variable: !handle):
  %keys:2 = graph.node "Const" "keys"() {value = dense<"k"> : tensor<1x!graph.string>} : () -> !s
  %read:2 = graph.node "RestoreV2" "read"(%keys#0, %keys#0) {} : (!s, !s) -> !i
  %assign = graph.node "AssignVariableOp" "assign"(%variable, %read#0) {} : (!handle, !i) -> ()
  graph.return after(%assign)
}

// -----
// Where the original is restored too, the copy is marked, so that an export can bring it up to date.
// CHECK: graph.variable @":copy" {graph.copy_of = ":original", key = "k"}
!i = tensor<*xi32>
!s = tensor<*x!graph.string>
!handle = tensor<*x!graph.resource>
graph.checkpoint restored_by "restore" {k = dense<7> : tensor<i32>}
graph.func @"<graph>" {
  %original:2 = graph.node "VarHandleOp" "original"() {dtype = i32} : () -> !handle
  %copy:2 = graph.node "VarHandleOp" "copy"() {dtype = i32} : () -> !handle
  %read:2 = graph.node "ReadVariableOp" "read"(%original#0) {} : (!handle) -> !i
  %first = graph.node "AssignVariableOp" "first"(%copy#0, %read#0) {} : (!handle, !i) -> ()
  %restore = graph.node "StatefulPartitionedCall" "restore"(%copy#0, %original#0) {f = @restore} : (!handle, !handle) -> ()
  graph.return
}
graph.func @restore {
^bb0(%variable: !handle, %other: !handle):
  %keys:2 = graph.node "Const" "keys"() {value = dense<"k"> : tensor<1x!graph.string>} : () -> !s
  %read:2 = graph.node "RestoreV2" "read"(%keys#0, %keys#0) {} : (!s, !s) -> !i
  %assign = graph.node "AssignVariableOp" "assign"(%variable, %read#0) {} : (!handle, !i) -> ()
  graph.return after(%assign)
}

// -----
// A GraphDef names no saver, but its nodes still say where a variable is that the checkpoint lacks by name.
// CHECK: graph.variable @":part" {key = "whole", partition = array<i64: 2, 2, 1, 0>} : tensor<1x2xi32> = dense<{{\[}}[3, 4]]>
!i = tensor<*xi32>
!s = tensor<*x!graph.string>
graph.checkpoint {whole = dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>}
graph.func @"<graph>" {
  %part:2 = graph.node "VariableV2" "part"() {dtype = i32, shape = tensor<1x2x!graph.unknown>} : () -> !i
  %keys:2 = graph.node "Const" "keys"() {value = dense<"whole"> : tensor<1x!graph.string>} : () -> !s
  %slices:2 = graph.node "Const" "slices"() {value = dense<"2 2 1,1:-"> : tensor<1x!graph.string>} : () -> !s
  %read:2 = graph.node "RestoreV2" "read"(%keys#0, %keys#0, %slices#0) {} : (!s, !s, !s) -> !i
  %restore:2 = graph.node "Assign" "restore"(%part#0, %read#0) {} : (!i, !i) -> !i
  graph.return
}

// -----
// With no saver at all, the parts' names and shapes tell. Parts that do not make up the whole get nothing.
// CHECK-DAG: @":w/part_0/Slot" {key = "w/Slot", partition = array<i64: 1, 3, 0, 0>} : tensor<1x2xi32> = dense<{{\[}}[1, 2]]>
// CHECK-DAG: @":w/part_1/Slot" {key = "w/Slot", partition = array<i64: 1, 3, 0, 2>} : tensor<1x1xi32> = dense<3>
// CHECK-DAG: @":v/part_0" {key = "v/part_0", optional} : tensor<1xi32>{{$}}
!i = tensor<*xi32>
graph.checkpoint {"w/Slot" = dense<[[1, 2, 3]]> : tensor<1x3xi32>, v = dense<[4, 5]> : tensor<2xi32>}
graph.func @"<graph>" {
  %second:2 = graph.node "VariableV2" "w/part_1/Slot"() {dtype = i32, shape = tensor<1x1x!graph.unknown>} : () -> !i
  %first:2 = graph.node "VariableV2" "w/part_0/Slot"() {dtype = i32, shape = tensor<1x2x!graph.unknown>} : () -> !i
  %half:2 = graph.node "VariableV2" "v/part_0"() {dtype = i32, shape = tensor<1x!graph.unknown>} : () -> !i
  graph.return
}
