// RUN: sluice-opt %s --split-input-file --graph-share-buffers --verify-diagnostics | FileCheck %s

// A reader after the update gets its result, and one before it does not.
// CHECK-LABEL: graph.func @readers
// CHECK:         "Neg" "before"(%arg0)
// CHECK:         "Neg" "later"(%update)
// CHECK:         graph.return(%update :
!f = tensor<*xf32>
!i = tensor<*xi32>
graph.func @readers {
^bb0(%x: !f, %rows: !i, %terms: !f):
  %view:2 = graph.node "Identity" "view"(%x) {} : (!f) -> !f
  %before:2 = graph.node "Neg" "before"(%x) {} : (!f) -> !f
  %update:2 = graph.node "InplaceAdd" "update"(%x, %rows, %terms) {} : (!f, !i, !f) -> !f
  %later:2 = graph.node "Neg" "later"(%view#0) {} : (!f) -> !f
  graph.return (%x : !f)
}

// -----
// A loop may hand the result on to its next iteration.
// CHECK-LABEL: graph.func @carried
// CHECK:         graph.yield %update
!f = tensor<*xf32>
!i = tensor<*xi32>
graph.func @carried {
^bb0(%x: !f, %rows: !i, %terms: !f, %goes_on: tensor<*xi1>):
  %y = graph.while(%x) : (!f) -> !f {
  ^bb0(%tested: !f):
    graph.yield %goes_on, %tested : tensor<*xi1>, !f
  } do {
  ^bb0(%carried: !f):
    %update:2 = graph.node "InplaceAdd" "update"(%carried, %rows, %terms) {} : (!f, !i, !f) -> !f
    graph.yield %carried : !f
  }
  graph.return (%y : !f)
}

// -----
!f = tensor<*xf32>
!i = tensor<*xi32>
graph.func @beyond_a_branch {
^bb0(%x: !f, %rows: !i, %terms: !f, %updates: tensor<*xi1>):
  graph.if %updates : (tensor<*xi1>) -> () {
    // expected-error @below {{it overwrites a tensor that is read later, beyond a branch or a loop}}
    %update:2 = graph.node "InplaceAdd" "update"(%x, %rows, %terms) {} : (!f, !i, !f) -> !f
    graph.yield
  } else {
    graph.yield
  }
  graph.return (%x : !f)
}
