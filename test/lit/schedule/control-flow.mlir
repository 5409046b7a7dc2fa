// RUN: sluice-opt %s --split-input-file --prim-fuse --prim-order-kernels --exec-assign-buffers | FileCheck %s

// An update overwrites its variable.
// CHECK-LABEL: func @update
// CHECK:         %[[OLD:.+]], %{{.+}} = exec.load %arg0, @v
// CHECK:         %[[OWN:.+]] = exec.own %arg0, %[[OLD]], %{{.+}} from @v
// CHECK-NEXT:    exec.launch %arg0, @loop.0(%[[OWN]], %input) into %[[OWN]]
// CHECK-NEXT:    exec.store %arg0, @v, %[[OWN]]
// CHECK-NEXT:    exec.release %arg0, %[[OWN]]
// CHECK:       exec.kernel @loop.0 loop attributes {in_place = 0 : i64}
!m = tensor<8x8xf32>
prim.variable saved @v : !m
func.func @update(%x: !m) {
  %0 = prim.load @v : !m
  %1 = prim.map sub(%0, %x) : (!m, !m) -> !m
  prim.store @v, %1 : !m
  return
}

// -----
// A kernel that reads other positions than it writes needs new memory.
// CHECK-LABEL: func @transpose
// CHECK-NOT:     exec.own
// CHECK:         exec.allocate
!m = tensor<8x8xf32>
prim.variable saved @v : !m
func.func @transpose() {
  %0 = prim.load @v : !m
  %1 = prim.transpose %0 [1, 0] : !m -> !m
  %2 = prim.map add(%0, %1) : (!m, !m) -> !m
  prim.store @v, %2 : !m
  return
}

// -----
// A loop copies its scalar, and hands the reference to its matrix on. Work from outside stays outside.
// CHECK-LABEL: func @loop
// CHECK:         exec.reserve %arg0, [256]
// CHECK:         exec.copy 1 from %input
// CHECK:         scf.while (%{{.+}} = %allocate) : (!exec.buffer) -> !exec.buffer
// CHECK-NOT:       exec.re{{tain|lease}}
// CHECK:           exec.own
// CHECK-NOT:       exec.re{{tain|lease}}
// CHECK:           scf.yield %own
// CHECK:         exec.release
!m = tensor<8x8xf32>
!b = tensor<i1>
func.func @loop(%x: !m, %flag: !b) -> !m {
  %step = prim.map exp(%x) : (!m) -> !m
  %y:2 = scf.while (%m = %x, %go = %flag) : (!m, !b) -> (!m, !b) {
    %0 = prim.extract %go[0] : !b
    %1 = arith.trunci %0 : i64 to i1
    scf.condition(%1) %m, %go : !m, !b
  } do {
  ^bb0(%m: !m, %go: !b):
    %0 = prim.map add(%m, %step) : (!m, !m) -> !m
    scf.yield %0, %go : !m, !b
  }
  return %y#0 : !m
}

// -----
// Each branch disposes of a buffer that dies in it.
// CHECK-LABEL: func @branch
// CHECK:         scf.if
// CHECK-NEXT:      scf.yield %load
// CHECK-NEXT:    } else {
// CHECK-NEXT:      exec.release %arg0, %load
!m = tensor<8x8xf32>
prim.variable saved @v : !m
func.func @branch(%x: !m, %flag: tensor<i1>) -> !m {
  %0 = prim.extract %flag[0] : tensor<i1>
  %p = arith.trunci %0 : i64 to i1
  %v = prim.load @v : !m
  %y = scf.if %p -> !m {
    scf.yield %v : !m
  } else {
    scf.yield %x : !m
  }
  return %y : !m
}
