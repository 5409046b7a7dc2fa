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
  // expected-error @below {{it needs that of prim.scan, which is not supported}}
  %y = prim.scan mul %x axis 0 : !v -> !v
  %dx = prim.gradient (%y) times (%dy) by (%x) : (!v, !v, !v) -> !v
  return %dx : !v
}
