// RUN: sluice-opt %s --prim-sink-transposes | FileCheck %s

// The transposes on both sides of a bias, a pad and a concat cancel.
// CHECK-LABEL: func @cancels
// CHECK-NOT:     prim.transpose
// CHECK:         prim.broadcast %arg1 axes [2]
// CHECK:         prim.pad {{.+}} -> tensor<2x6x3xf32>
// CHECK:         %[[JOINED:.+]] = prim.concat {{.+}} axis 2
// CHECK-NEXT:    return %[[JOINED]]
func.func @cancels(%x: tensor<2x5x3xf32>, %bias: tensor<3xf32>, %zero: tensor<f32>) -> tensor<2x6x6xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %first = prim.transpose %x [0, 2, 1] : tensor<2x5x3xf32> -> tensor<2x3x5xf32>
  %biases = prim.broadcast %bias axes [1] stretch [] : tensor<3xf32> -> tensor<2x3x5xf32>
  %sum = prim.map add(%first, %biases) : (tensor<2x3x5xf32>, tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
  %padded = prim.pad %sum with %zero lows[%c0, %c0, %c1] strides [1, 1, 1] : tensor<2x3x5xf32>, tensor<f32> -> tensor<2x3x6xf32>
  %joined = prim.concat %padded, %padded axis 1 : tensor<2x3x6xf32>, tensor<2x3x6xf32> -> tensor<2x6x6xf32>
  %last = prim.transpose %joined [0, 2, 1] : tensor<2x6x6xf32> -> tensor<2x6x6xf32>
  return %last : tensor<2x6x6xf32>
}

// With nothing to cancel against, it stays.
// CHECK-LABEL: func @stays
// CHECK-NEXT:    prim.transpose
// CHECK-NEXT:    prim.map neg
func.func @stays(%x: tensor<5x3xf32>) -> tensor<3x5xf32> {
  %0 = prim.transpose %x [1, 0] : tensor<5x3xf32> -> tensor<3x5xf32>
  %1 = prim.map neg(%0) : (tensor<3x5xf32>) -> tensor<3x5xf32>
  return %1 : tensor<3x5xf32>
}
