// RUN: sluice-opt %s --prim-merge-loop-waits | FileCheck %s

!index = tensor<ui64, #sluice.gpu>
!flag = tensor<i1, #sluice.gpu>

// CHECK-LABEL: func @host_decides
// CHECK-NOT:     prim.transfer
// CHECK:           prim.map max
// CHECK-NOT:     prim.transfer
// CHECK:           scf.yield
// CHECK:         prim.transfer
// CHECK:         prim.check
func.func @host_decides(%first: !index, %starts: tensor<i1>) -> !index {
  %zero = arith.constant 0 : i64
  %size = arith.constant 50 : i64
  %result:2 = scf.while (%index = %first, %go = %starts) : (!index, tensor<i1>) -> (!index, tensor<i1>) {
    %bit = prim.extract %go[0] : tensor<i1>
    %goesOn = arith.cmpi ne, %bit, %zero : i64
    scf.condition(%goesOn) %index, %go : !index, tensor<i1>
  } do {
  ^bb0(%index: !index, %go: tensor<i1>):
    %worst = prim.transfer %index : !index -> tensor<ui64>
    %read = prim.extract %worst[0] : tensor<ui64>
    %low = arith.cmpi sle, %zero, %read : i64
    %high = arith.cmpi slt, %read, %size : i64
    %fits = arith.andi %low, %high : i1
    prim.check %fits, invalid_argument "the index {} is out of range"(%read)
    %next = prim.map add(%index, %index) : (!index, !index) -> !index
    %again = prim.map xor(%go, %go) : (tensor<i1>, tensor<i1>) -> tensor<i1>
    scf.yield %next, %again : !index, tensor<i1>
  }
  return %result#0 : !index
}

// CHECK-LABEL: func @gpu_decides
// CHECK:         prim.transfer %arg1
// CHECK:         scf.while
// CHECK-NOT:       prim.transfer
// CHECK:           scf.condition
// CHECK:           prim.check
// CHECK:           %[[NEXT:.+]] = prim.transfer
// CHECK:           scf.yield {{.+}}, %[[NEXT]] :
func.func @gpu_decides(%first: !index, %starts: !flag) -> !index {
  %zero = arith.constant 0 : i64
  %size = arith.constant 50 : i64
  %result:2 = scf.while (%index = %first, %go = %starts) : (!index, !flag) -> (!index, !flag) {
    %here = prim.transfer %go : !flag -> tensor<i1>
    %bit = prim.extract %here[0] : tensor<i1>
    %goesOn = arith.cmpi ne, %bit, %zero : i64
    scf.condition(%goesOn) %index, %go : !index, !flag
  } do {
  ^bb0(%index: !index, %go: !flag):
    %worst = prim.transfer %index : !index -> tensor<ui64>
    %read = prim.extract %worst[0] : tensor<ui64>
    %low = arith.cmpi sle, %zero, %read : i64
    %high = arith.cmpi slt, %read, %size : i64
    %fits = arith.andi %low, %high : i1
    prim.check %fits, invalid_argument "the index {} is out of range"(%read)
    %next = prim.map add(%index, %index) : (!index, !index) -> !index
    %again = prim.map xor(%go, %go) : (!flag, !flag) -> !flag
    scf.yield %next, %again : !index, !flag
  }
  return %result#0 : !index
}
