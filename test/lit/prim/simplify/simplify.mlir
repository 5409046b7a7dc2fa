// RUN: sluice-opt %s --prim-simplify | FileCheck %s

// CHECK-LABEL: func @transposes_cancel
// CHECK-NEXT:    return %arg0
func.func @transposes_cancel(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %0 = prim.transpose %x [1, 2, 0] : tensor<2x3x4xf32> -> tensor<3x4x2xf32>
  %1 = prim.transpose %0 [2, 0, 1] : tensor<3x4x2xf32> -> tensor<2x3x4xf32>
  return %1 : tensor<2x3x4xf32>
}

// CHECK-LABEL: func @square_and_halve
// CHECK:         %[[SQUARE:.+]] = prim.map mul(%arg0, %arg0)
// CHECK:         %[[HALF:.+]] = prim.constant dense<5.000000e-01>
// CHECK:         prim.map mul(%[[SQUARE]], %[[HALF]])
func.func @square_and_halve(%x: tensor<f32>) -> tensor<f32> {
  %two = prim.constant dense<2.0> : tensor<f32>
  %0 = prim.map pow(%x, %two) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %1 = prim.map div(%0, %two) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}

// These would lose a NaN, a signed zero or a bit.
// CHECK-LABEL: func @unsafe
// CHECK:         prim.map mul
// CHECK:         prim.map add
// CHECK:         prim.map div
func.func @unsafe(%x: tensor<f32>) -> tensor<f32> {
  %zero = prim.constant dense<0.0> : tensor<f32>
  %three = prim.constant dense<3.0> : tensor<f32>
  %0 = prim.map mul(%x, %zero) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %1 = prim.map add(%0, %zero) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %2 = prim.map div(%1, %three) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %2 : tensor<f32>
}

// A convolution takes over a pad that only adds zeros, but not one that crops.
// CHECK-LABEL: func @padding
// CHECK:         %[[CROPPED:.+]] = prim.pad
// CHECK:         prim.conv %arg0, %arg1 lows[%c1
// CHECK:         prim.conv %[[CROPPED]], %arg1 lows[]
func.func @padding(%x: tensor<1x8x2xf32>, %w: tensor<3x2x2xf32>) -> (tensor<1x8x2xf32>, tensor<1x4x2xf32>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %zero = prim.constant dense<0.0> : tensor<f32>
  %wide = prim.pad %x with %zero lows[%c0, %c1, %c0] strides [1, 1, 1] : tensor<1x8x2xf32>, tensor<f32> -> tensor<1x10x2xf32>
  %cropped = prim.pad %x with %zero lows[%c0, %c1, %c0] strides [1, 1, 1] : tensor<1x8x2xf32>, tensor<f32> -> tensor<1x6x2xf32>
  %0 = prim.conv %wide, %w lows[] strides [1] dilations [1] groups 1 : tensor<1x10x2xf32>, tensor<3x2x2xf32> -> tensor<1x8x2xf32>
  %1 = prim.conv %cropped, %w lows[] strides [1] dilations [1] groups 1 : tensor<1x6x2xf32>, tensor<3x2x2xf32> -> tensor<1x4x2xf32>
  return %0, %1 : tensor<1x8x2xf32>, tensor<1x4x2xf32>
}

// The one column that the keys may turn out to have is repeated before the product.
// CHECK-LABEL: func @stretched_product
// CHECK:         %[[KEYS:.+]] = prim.broadcast {{.+}} axes [0, 1] stretch [1] : tensor<8x?xf32>
// CHECK-NEXT:    %[[SCORES:.+]] = prim.matmul %arg0, %[[KEYS]]
// CHECK-NEXT:    return %[[SCORES]]
func.func @stretched_product(%q: tensor<5x8xf32>, %k: tensor<8x?xf32>, %mask: tensor<?xf32>) -> tensor<5x?xf32> {
  %n = prim.dim %k axis 1 : tensor<8x?xf32>
  %m = prim.dim %mask axis 0 : tensor<?xf32>
  %keys = prim.reshape %k : tensor<8x?xf32> -> tensor<8x?xf32>[%n]
  %0 = prim.matmul %q, %keys : tensor<5x8xf32>, tensor<8x?xf32> -> tensor<5x?xf32>[%n]
  %1 = prim.broadcast %0 axes [0, 1] stretch [1] : tensor<5x?xf32> -> tensor<5x?xf32>[%m]
  return %1 : tensor<5x?xf32>
}

// (a' b')' is b a.
// CHECK-LABEL: func @transposed_product
// CHECK-NEXT:    %[[Y:.+]] = prim.matmul %arg1, %arg0
// CHECK-NEXT:    return %[[Y]]
func.func @transposed_product(%a: tensor<3x2xf32>, %b: tensor<4x3xf32>) -> tensor<4x2xf32> {
  %0 = prim.transpose %a [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  %1 = prim.transpose %b [1, 0] : tensor<4x3xf32> -> tensor<3x4xf32>
  %2 = prim.matmul %0, %1 : tensor<2x3xf32>, tensor<3x4xf32> -> tensor<2x4xf32>
  %3 = prim.transpose %2 [1, 0] : tensor<2x4xf32> -> tensor<4x2xf32>
  return %3 : tensor<4x2xf32>
}
