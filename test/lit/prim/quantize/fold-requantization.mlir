// RUN: sluice-opt %s --prim-fold-requantization | FileCheck %s

!v = tensor<4xf32>

// 2 max(x + 2, 0) + 10 becomes 2 x + 14, and the codes start at 10.
// CHECK-LABEL: func @relu
// CHECK-NOT:     prim.map max
// CHECK:         %[[SCALED:.+]] = prim.map mul(%arg0,
// CHECK:         prim.constant dense<1.400000e+01>
// CHECK:         %[[SUM:.+]] = prim.map add(%[[SCALED]],
// CHECK:         prim.constant dense<1.000000e+01>
// CHECK:         prim.map saturate(%[[SUM]],
func.func @relu(%x: !v) -> tensor<4xui8> {
  %c0 = prim.constant dense<0.0> : tensor<f32>
  %c2 = prim.constant dense<2.0> : tensor<f32>
  %c10 = prim.constant dense<10.0> : tensor<f32>
  %c255 = prim.constant dense<255.0> : tensor<f32>
  %zero = prim.broadcast %c0 axes [] stretch [] : tensor<f32> -> !v
  %two = prim.broadcast %c2 axes [] stretch [] : tensor<f32> -> !v
  %ten = prim.broadcast %c10 axes [] stretch [] : tensor<f32> -> !v
  %most = prim.broadcast %c255 axes [] stretch [] : tensor<f32> -> !v
  %0 = prim.map add(%x, %two) : (!v, !v) -> !v
  %1 = prim.map max(%0, %zero) : (!v, !v) -> !v
  %2 = prim.map mul(%1, %two) : (!v, !v) -> !v
  %3 = prim.map add(%2, %ten) : (!v, !v) -> !v
  %4 = prim.map saturate(%3, %zero, %most) : (!v, !v, !v) -> tensor<4xui8>
  return %4 : tensor<4xui8>
}

// CHECK-LABEL: func @round_trip
// CHECK-NEXT:    return %arg0
func.func @round_trip(%codes: tensor<4xui8>) -> tensor<4xui8> {
  %c0 = prim.constant dense<0.0> : tensor<f32>
  %c10 = prim.constant dense<10.0> : tensor<f32>
  %c255 = prim.constant dense<255.0> : tensor<f32>
  %zero = prim.broadcast %c0 axes [] stretch [] : tensor<f32> -> !v
  %ten = prim.broadcast %c10 axes [] stretch [] : tensor<f32> -> !v
  %most = prim.broadcast %c255 axes [] stretch [] : tensor<f32> -> !v
  %0 = prim.map dequantize(%codes, %ten, %ten) : (tensor<4xui8>, !v, !v) -> !v
  %1 = prim.map div(%0, %ten) : (!v, !v) -> !v
  %2 = prim.map add(%1, %ten) : (!v, !v) -> !v
  %3 = prim.map saturate(%2, %zero, %most) : (!v, !v, !v) -> tensor<4xui8>
  return %3 : tensor<4xui8>
}
