// RUN: sluice-opt %s --prim-split-spread-convs | FileCheck %s --implicit-check-not=prim.pad

// Of three taps with a stride of 2, even outputs meet two and odd ones the third.
// CHECK-LABEL: func @transposed
// CHECK:         %[[EVEN:.+]] = prim.conv %arg0, {{.+}} lows[%c1_i64{{.*}}] {{.+}} tensor<2x4x8xf32> -> tensor<1x5x8xf32>
// CHECK:         %[[ODD:.+]] = prim.conv %arg0, {{.+}} lows[%c0_i64{{.*}}] {{.+}} tensor<1x4x8xf32> -> tensor<1x5x8xf32>
// CHECK:         prim.concat %[[EVEN]], %[[ODD]] axis 2
// CHECK:         prim.reshape {{.+}} -> tensor<1x10x8xf32>
func.func @transposed(%x: tensor<1x5x4xf32>, %w: tensor<3x4x8xf32>) -> tensor<1x10x8xf32> {
  %c0 = arith.constant 0 : i64
  %c2 = arith.constant 2 : i64
  %zero = prim.constant dense<0.0> : tensor<f32>
  %spread = prim.pad %x with %zero lows[%c0, %c2, %c0] strides [1, 2, 1] : tensor<1x5x4xf32>, tensor<f32> -> tensor<1x12x4xf32>
  %0 = prim.conv %spread, %w lows[] strides [1] dilations [1] groups 1 : tensor<1x12x4xf32>, tensor<3x4x8xf32> -> tensor<1x10x8xf32>
  return %0 : tensor<1x10x8xf32>
}
