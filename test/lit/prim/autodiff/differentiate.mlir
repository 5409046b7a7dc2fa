// RUN: sluice-opt %s --split-input-file --prim-differentiate --verify-diagnostics | FileCheck %s

// Two paths add up, and one that is stopped gives nothing.
// CHECK-LABEL: func @paths
// CHECK-NEXT:    %[[EXP:.+]] = prim.map exp(%arg0)
// CHECK-NEXT:    %[[TERM:.+]] = prim.map mul(%arg1, %[[EXP]])
// CHECK-NEXT:    %[[SUM:.+]] = prim.map add(%arg1, %[[TERM]])
// CHECK-NEXT:    return %[[SUM]]
!v = tensor<4xf32>
func.func @paths(%input: !v, %dy: !v) -> !v {
  %x = prim.watch %input : !v -> !v
  %stopped = prim.watch %x {stops} : !v -> !v
  %0 = prim.map exp(%x) : (!v) -> !v
  %1 = prim.map add(%0, %x) : (!v, !v) -> !v
  %y = prim.map add(%1, %stopped) : (!v, !v) -> !v
  %dx = prim.gradient (%y) times (%dy) by (%x) : (!v, !v, !v) -> !v
  return %dx : !v
}

// -----
!v = tensor<4xf32>
func.func @no_rule(%input: !v, %dy: !v) -> !v {
  %x = prim.watch %input : !v -> !v
  // expected-error @below {{the op has none}}
  %y = prim.scan max %x axis 0 : !v -> !v
  %dx = prim.gradient (%y) times (%dy) by (%x) : (!v, !v, !v) -> !v
  return %dx : !v
}

// -----
// A named rule replaces the gradient of the primitives, and needs only the result here.
// CHECK-LABEL: func @named
// CHECK:       %[[Y:.+]] = prim.map max(%arg0, %arg1)
// CHECK:       prim.map lt(%{{.+}}, %[[Y]])
// CHECK-NOT:   prim.rule
!v = tensor<4xf32>
func.func @named(%input: !v, %zeros: !v, %dy: !v) -> !v {
  %x = prim.watch %input : !v -> !v
  %0 = prim.map max(%x, %zeros) : (!v, !v) -> !v
  %y = prim.rule relu(%x) is %0 : (!v), !v -> !v
  %dx = prim.gradient (%y) times (%dy) by (%x) : (!v, !v, !v) -> !v
  return %dx : !v
}

// -----
// A branch gets a twin. Only the value that its rule needs goes onto a stack.
// CHECK-LABEL: func @branch
// CHECK-COUNT-1: prim.call "list_new"
// CHECK-NOT:   "list_new"
// CHECK:       scf.if %arg1
// CHECK:         %[[EXP:.+]] = prim.map exp
// CHECK-NEXT:    prim.call "list_push"(%{{.+}}, %[[EXP]])
// CHECK:       scf.if %arg1
// CHECK:         %[[KEPT:.+]] = prim.call "list_pop"
// CHECK:         prim.map mul(%{{.+}}, %[[KEPT]])
// CHECK:       else
// CHECK-NEXT:    scf.yield %arg2
!v = tensor<4xf32>
func.func @branch(%input: !v, %p: i1, %dy: !v) -> !v {
  %x = prim.watch %input : !v -> !v
  %y = scf.if %p -> !v {
    %0 = prim.map neg(%x) : (!v) -> !v
    %1 = prim.map exp(%0) : (!v) -> !v
    %2 = prim.map neg(%1) : (!v) -> !v
    scf.yield %2 : !v
  } else {
    scf.yield %x : !v
  }
  %dx = prim.gradient (%y) times (%dy) by (%x) : (!v, !v, !v) -> !v
  return %dx : !v
}

// -----
// Two gathers add their rows to one tensor of zeros.
// CHECK-LABEL: func @rows
// CHECK:       %[[FIRST:.+]] = prim.scatter add
// CHECK-NEXT:  %[[BOTH:.+]] = prim.scatter add %arg3 into %[[FIRST]]
// CHECK-NEXT:  return %[[BOTH]]
!table = tensor<1000x4xf32>
!rows = tensor<2x4xf32>
!ids = tensor<2xi64>
func.func @rows(%input: !table, %i: !ids, %j: !ids, %dy: !rows) -> !table {
  %x = prim.watch %input : !table -> !table
  %0 = prim.gather %x[%i] axis 0 : !table, !ids -> !rows
  %1 = prim.gather %x[%j] axis 0 : !table, !ids -> !rows
  %y = prim.map add(%0, %1) : (!rows, !rows) -> !rows
  %dx = prim.gradient (%y) times (%dy) by (%x) : (!rows, !rows, !table) -> !table
  return %dx : !table
}

// -----
// A custom gradient's formula is copied, and what the value was computed from gets nothing.
// CHECK-LABEL: func @custom
// CHECK-NEXT:    %[[Y:.+]] = prim.map exp(%arg0)
// CHECK-NEXT:    %[[DX:.+]] = prim.map min(%arg1, %[[Y]])
// CHECK-NEXT:    return %[[DX]]
!v = tensor<4xf32>
func.func @custom(%input: !v, %seed: !v) -> !v {
  %x = prim.watch %input : !v -> !v
  %0 = prim.map exp(%x) : (!v) -> !v
  %y = prim.custom_gradient (%0) of (%x) : (!v, !v) -> !v by {
  ^bb0(%dy: !v):
    %1 = prim.map min(%dy, %0) : (!v, !v) -> !v
    prim.gradient_yield %1 : !v
  }
  %dx = prim.gradient (%y) times (%seed) by (%x) : (!v, !v, !v) -> !v
  return %dx : !v
}

// -----
!v = tensor<4xf32>
func.func @refused(%input: !v, %dy: !v) -> !v {
  %x = prim.watch %input : !v -> !v
  // expected-error @below {{the file lacks it}}
  %y = prim.custom_gradient (%x) of (%x) {refusal = "the file lacks it"} : (!v, !v) -> !v
  %dx = prim.gradient (%y) times (%dy) by (%x) : (!v, !v, !v) -> !v
  return %dx : !v
}
