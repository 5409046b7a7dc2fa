// RUN: sluice-opt %s --prim-order-kernels | FileCheck %s

!v = tensor<4xf32>
prim.variable saved @v : !v

// One branch is finished before the other begins.
// CHECK-LABEL: func @depth_first
// CHECK-NEXT:    prim.map cos
// CHECK-NEXT:    prim.map abs
// CHECK-NEXT:    prim.map sin
// CHECK-NEXT:    prim.map neg
// CHECK-NEXT:    prim.map add
func.func @depth_first(%x: !v) -> !v {
  %a = prim.map sin(%x) : (!v) -> !v
  %b = prim.map cos(%x) : (!v) -> !v
  %c = prim.map neg(%a) : (!v) -> !v
  %d = prim.map abs(%b) : (!v) -> !v
  %e = prim.map add(%c, %d) : (!v, !v) -> !v
  return %e : !v
}

// A check of the inputs' sizes moves to the start, but never above a store. What reads a variable's old
// value comes before its store.
// CHECK-LABEL: func @checks
// CHECK-NEXT:    prim.check {{.+}} "early"
// CHECK-NEXT:    prim.load
// CHECK-NEXT:    prim.map neg
// CHECK-NEXT:    prim.store
// CHECK-NEXT:    prim.check {{.+}} "late"
func.func @checks(%x: !v, %holds: i1) -> !v {
  %old = prim.load @v : !v
  %0 = prim.map neg(%old) : (!v) -> !v
  prim.check %holds, invalid_argument "early"
  prim.store @v, %x : !v
  prim.check %holds, invalid_argument "late"
  return %0 : !v
}
