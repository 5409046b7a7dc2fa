// RUN: sluice-opt %s --prim-cse | FileCheck %s

// A branch uses what has been computed before it, but what it computes stays inside. Loads are left alone.
// CHECK-LABEL: func @scopes
// CHECK-NEXT:    %[[EXP:.+]] = prim.map exp
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      prim.map neg(%[[EXP]])
// CHECK:         prim.map neg(%[[EXP]])
// CHECK-COUNT-2: prim.load
!v = tensor<4xf32>
prim.variable saved @v : !v
func.func @scopes(%x: !v, %p: i1) -> (!v, !v, !v) {
  %0 = prim.map exp(%x) : (!v) -> !v
  scf.if %p {
    %1 = prim.map exp(%x) : (!v) -> !v
    %2 = prim.map neg(%1) : (!v) -> !v
    prim.store @v, %2 : !v
  }
  %3 = prim.map neg(%0) : (!v) -> !v
  %4 = prim.load @v : !v
  %5 = prim.load @v : !v
  return %3, %4, %5 : !v, !v, !v
}
