// RUN: sluice-opt %s --prim-fuse | sluice-opt --prim-defer-checks > %t
// RUN: FileCheck %s < %t
// RUN: sluice-opt %t --exec-assign-buffers | FileCheck %s --check-prefix=PLAN

prim.variable saved @v : tensor<8xf32, #sluice.gpu>

// CHECK-LABEL: func @until_a_store
// CHECK:         prim.transfer
// CHECK:         prim.map exp
// CHECK:         prim.extract
// CHECK-NEXT:    arith.cmpi
// CHECK-NEXT:    prim.check
// CHECK-NEXT:    prim.store
// PLAN-LABEL:  func @until_a_store
// PLAN:          exec.transfer {{.+}} : tensor<i64>
// PLAN:          %[[COUNTED:.+]] = exec.allocate {{.+}} {gpu}
// PLAN-NEXT:     %[[DATA:.+]] = exec.address %[[COUNTED]]
// PLAN-NEXT:     exec.launch {{.+}} into %[[DATA]]
// PLAN-NEXT:     exec.wait
// PLAN-NEXT:     exec.read
// PLAN:          exec.store %{{.+}}, @v, %[[COUNTED]]
func.func @until_a_store(%worst: tensor<i64, #sluice.gpu>, %x: tensor<8xf32, #sluice.gpu>) {
  %eight = arith.constant 8 : i64
  %0 = prim.transfer %worst : tensor<i64, #sluice.gpu> -> tensor<i64>
  %1 = prim.extract %0[0] : tensor<i64>
  %fits = arith.cmpi ult, %1, %eight : i64
  prim.check %fits, invalid_argument "out of range"
  %2 = prim.map exp(%x) : (tensor<8xf32, #sluice.gpu>) -> tensor<8xf32, #sluice.gpu>
  prim.store @v, %2 : tensor<8xf32, #sluice.gpu>
  return
}

// The check may be what makes the start safe.
// CHECK-LABEL: func @before_a_size_from_data
// CHECK:         prim.check
// CHECK:         prim.slice
func.func @before_a_size_from_data(%worst: tensor<i64, #sluice.gpu>, %start: tensor<i64>, %x: tensor<8xf32, #sluice.gpu>) -> tensor<2xf32, #sluice.gpu> {
  %eight = arith.constant 8 : i64
  %first = prim.extract %start[0] : tensor<i64>
  %0 = prim.transfer %worst : tensor<i64, #sluice.gpu> -> tensor<i64>
  %1 = prim.extract %0[0] : tensor<i64>
  %fits = arith.cmpi ult, %1, %eight : i64
  prim.check %fits, invalid_argument "out of range"
  %2 = prim.slice %x starts [%first] strides [1] : tensor<8xf32, #sluice.gpu> -> tensor<2xf32, #sluice.gpu>
  return %2 : tensor<2xf32, #sluice.gpu>
}
