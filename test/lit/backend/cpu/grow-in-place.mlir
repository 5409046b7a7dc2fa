// RUN: sluice-opt %s --prim-grow-in-place | FileCheck %s

// CHECK-LABEL: func @cache
// CHECK:         prim.transpose {{.+}} [1, 0, 2]
// CHECK:         scf.while {{.+}} : (tensor<?x4x64xf32>) -> tensor<?x4x64xf32>
// CHECK:           %[[GROWN:.+]] = prim.concat {{.+}} axis 0 : tensor<?x4x64xf32>, tensor<1x4x64xf32>
// CHECK-NEXT:      scf.yield %[[GROWN]]
// CHECK:         %[[BACK:.+]] = prim.transpose {{.+}} -> tensor<4x?x64xf32>
// CHECK-NEXT:    return %[[BACK]]
func.func @cache(%first: tensor<4x?x64xf32>, %key: tensor<4x1x64xf32>) -> tensor<4x?x64xf32> {
  %c1 = arith.constant 1 : i64
  %c9 = arith.constant 9 : i64
  %last = scf.while (%cache = %first) : (tensor<4x?x64xf32>) -> tensor<4x?x64xf32> {
    %length = prim.dim %cache axis 1 : tensor<4x?x64xf32>
    %goes_on = arith.cmpi slt, %length, %c9 : i64
    scf.condition(%goes_on) %cache : tensor<4x?x64xf32>
  } do {
  ^bb0(%cache: tensor<4x?x64xf32>):
    %length = prim.dim %cache axis 1 : tensor<4x?x64xf32>
    %sized = prim.reshape %cache : tensor<4x?x64xf32> -> tensor<4x?x64xf32>[%length]
    %more = arith.addi %length, %c1 : i64
    %keys = prim.concat %sized, %key axis 1 : tensor<4x?x64xf32>, tensor<4x1x64xf32> -> tensor<4x?x64xf32>[%more]
    scf.yield %keys : tensor<4x?x64xf32>
  }
  return %last : tensor<4x?x64xf32>
}
