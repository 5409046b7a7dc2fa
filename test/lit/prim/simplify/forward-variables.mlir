// RUN: sluice-opt %s --prim-forward-variables | FileCheck %s

!v = tensor<4xf32>
prim.variable saved @v : !v
prim.variable saved @w : !v

// A branch sees what is known before it. After it, only the variable that it may store is loaded again.
// CHECK-LABEL: func @branch
// CHECK-NEXT:    %[[W:.+]] = prim.load @w
// CHECK-NEXT:    prim.store @v, %arg0
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      prim.map add(%arg0, %[[W]])
// CHECK:         %[[V:.+]] = prim.load @v
// CHECK-NEXT:    return %[[V]], %[[W]]
func.func @branch(%x: !v, %p: i1) -> (!v, !v) {
  %w = prim.load @w : !v
  prim.store @v, %x : !v
  scf.if %p {
    %0 = prim.load @v : !v
    %1 = prim.map add(%0, %w) : (!v, !v) -> !v
    prim.store @v, %1 : !v
  }
  %2 = prim.load @v : !v
  %3 = prim.load @w : !v
  return %2, %3 : !v, !v
}

// A load in a loop may follow the store of an earlier iteration.
// CHECK-LABEL: func @loop
// CHECK:         } do {
// CHECK-NEXT:      prim.load @v
func.func @loop(%x: !v, %p: i1) {
  prim.store @v, %x : !v
  scf.while : () -> () {
    scf.condition(%p)
  } do {
    %0 = prim.load @v : !v
    %1 = prim.map neg(%0) : (!v) -> !v
    prim.store @v, %1 : !v
    scf.yield
  }
  return
}

// Other calls may store while this one waits on a queue.
// CHECK-LABEL: func @waiting
// CHECK:         prim.load @v
// CHECK-NEXT:    prim.call "queue_dequeue"
// CHECK-NEXT:    prim.load @v
func.func @waiting(%queue: tensor<si64>, %setting: tensor<i64>) -> (!v, !v) {
  %0 = prim.load @v : !v
  prim.call "queue_dequeue"(%queue, %setting, %setting) : (tensor<si64>, tensor<i64>, tensor<i64>) -> ()
  %1 = prim.load @v : !v
  return %0, %1 : !v, !v
}
