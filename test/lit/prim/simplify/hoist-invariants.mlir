// RUN: sluice-opt %s --prim-hoist-invariants | FileCheck %s

!v = tensor<4xf32>
prim.variable saved @weights : !v
prim.variable saved @total : !v
prim.variable saved @maybe : !v

// What stays: a variable that the loop stores or that may be empty, and an op that relies on a check.
// CHECK-LABEL: func @loop
// CHECK:         prim.load @weights
// CHECK-NEXT:    prim.map exp
// CHECK-NEXT:    scf.while
// CHECK:           prim.load @total
// CHECK-NEXT:      prim.load @maybe
// CHECK-NEXT:      prim.slice
func.func @loop(%x: tensor<8xf32>, %start: i64, %p: i1) {
  %filled = prim.has_value @maybe
  scf.while : () -> () {
    scf.condition(%p)
  } do {
    %weights = prim.load @weights : !v
    %0 = prim.map exp(%weights) : (!v) -> !v
    %total = prim.load @total : !v
    %maybe = prim.load @maybe : !v
    %part = prim.slice %x starts [%start] strides [1] : tensor<8xf32> -> !v
    %1 = prim.map add(%total, %0) : (!v, !v) -> !v
    prim.store @total, %1 : !v
    scf.yield
  }
  return
}
