// RUN: sluice-opt %s --prim-winograd | sluice-opt | FileCheck %s

// A filter that is not constant is judged by the runtime, and transformed by a product.
// CHECK-LABEL: func @large
// CHECK:         %[[SCALES:.+]] = prim.call "winograd_scales"(%arg1) {{.+}} -> tensor<64xf32>
// CHECK:         %[[FILTER:.+]] = prim.unpack {{.+}} -> tensor<3x3x64x64xf32>
// CHECK:         prim.matmul {{.+}} : tensor<36x9xf32>, tensor<9x4096xf32>
// CHECK:         %[[TRANSFORMED:.+]] = prim.unpack {{.+}} -> tensor<6x6x64x64xf32>
// CHECK:         prim.winograd %arg0, %[[FILTER]], %[[TRANSFORMED]], %[[SCALES]] lows[%c1_i64, %c1_i64]
func.func @large(%x: tensor<1x56x56x64xf32>, %w: tensor<3x3x64x64xf32>) -> tensor<1x56x56x64xf32> {
  %c1 = arith.constant 1 : i64
  %0 = prim.conv %x, %w lows[%c1, %c1] strides [1, 1] dilations [1, 1] groups 1
      : tensor<1x56x56x64xf32>, tensor<3x3x64x64xf32> -> tensor<1x56x56x64xf32>
  return %0 : tensor<1x56x56x64xf32>
}

// Counts must be whole.
// CHECK-LABEL: func @counting
// CHECK:         prim.conv
func.func @counting(%x: tensor<1x56x56x64xf32>) -> tensor<1x54x54x64xf32> {
  %w = prim.constant dense<1.0> : tensor<3x3x64x64xf32>
  %0 = prim.conv %x, %w lows[] strides [1, 1] dilations [1, 1] groups 1
      : tensor<1x56x56x64xf32>, tensor<3x3x64x64xf32> -> tensor<1x54x54x64xf32>
  return %0 : tensor<1x54x54x64xf32>
}

// For a few pixels, reading the larger filter would take longer than the arithmetic that it saves.
// CHECK-LABEL: func @small
// CHECK-NEXT:    prim.conv
func.func @small(%x: tensor<1x5x5x512xf32>, %w: tensor<3x3x512x512xf32>) -> tensor<1x3x3x512xf32> {
  %0 = prim.conv %x, %w lows[] strides [1, 1] dilations [1, 1] groups 1
      : tensor<1x5x5x512xf32>, tensor<3x3x512x512xf32> -> tensor<1x3x3x512xf32>
  return %0 : tensor<1x3x3x512xf32>
}
