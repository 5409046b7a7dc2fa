// RUN: sluice-opt %s --prim-choose-algorithms | FileCheck %s
// RUN: sed 's/libraries = true/libraries = false/' %s | sluice-opt --prim-choose-algorithms | FileCheck %s --check-prefix=ALONE

// ALONE-NOT:     #prim.algorithm<library
// ALONE-COUNT-3: algorithm = #prim.algorithm<tiles>
// ALONE-NOT:     #prim.algorithm<library

module attributes {sluice.target = #sluice.target<gpu = "sm_80", libraries = true>} {
// CHECK-LABEL: func @products
// CHECK:         prim.matmul {{.+}} {algorithm = #prim.algorithm<libraryGemm>} {{.+}}xf32>
// CHECK:         prim.matmul {{.+}} {algorithm = #prim.algorithm<tiles>} {{.+}}xi32>
// CHECK:         prim.reduce add {{.+}} -> tensor<2048xf32>
func.func @products(%a: tensor<2048x2048xf32>, %b: tensor<64x64xi32>, %row: tensor<1x2048xf32>)
    -> (tensor<2048x2048xf32>, tensor<64x64xi32>, tensor<1x2048xf32>) {
  %0 = prim.matmul %a, %a : tensor<2048x2048xf32>, tensor<2048x2048xf32> -> tensor<2048x2048xf32>
  %1 = prim.matmul %b, %b : tensor<64x64xi32>, tensor<64x64xi32> -> tensor<64x64xi32>
  %2 = prim.matmul %row, %a : tensor<1x2048xf32>, tensor<2048x2048xf32> -> tensor<1x2048xf32>
  return %0, %1, %2 : tensor<2048x2048xf32>, tensor<64x64xi32>, tensor<1x2048xf32>
}

// cuDNN gets its filter with the outputs first, and the padding that is only on one side as an op.
// CHECK-LABEL: func @strided
// CHECK:         %[[PADDED:.+]] = prim.pad %arg0 {{.+}} -> tensor<32x57x57x64xf32>
// CHECK:         %[[LAID_OUT:.+]] = prim.transpose %arg1 [3, 0, 1, 2]
// CHECK:         %[[FILTER:.+]] = prim.transpose %[[LAID_OUT]] [1, 2, 3, 0]
// CHECK:         prim.conv %[[PADDED]], %[[FILTER]] lows[] {{.+}} {algorithm = #prim.algorithm<libraryConv>}
func.func @strided(%x: tensor<32x56x56x64xf32>, %w: tensor<3x3x64x128xf32>) -> tensor<32x28x28x128xf32> {
  %zero = arith.constant 0 : i64
  %0 = prim.conv %x, %w lows[%zero, %zero] strides [2, 2] dilations [1, 1] groups 1
      : tensor<32x56x56x64xf32>, tensor<3x3x64x128xf32> -> tensor<32x28x28x128xf32>
  return %0 : tensor<32x28x28x128xf32>
}

// The transposes of the lowering cancel, so cuDNN reads both tensors as they are.
// CHECK-LABEL: func @filter_gradient
// CHECK:         %[[INPUT:.+]] = prim.transpose %arg0 [3, 1, 2, 0]
// CHECK-NEXT:    %[[WINDOW:.+]] = prim.transpose %arg1 [1, 2, 0, 3]
// CHECK-NEXT:    prim.conv %[[INPUT]], %[[WINDOW]] {{.+}} {algorithm = #prim.algorithm<libraryFilterGradient>}
func.func @filter_gradient(%x: tensor<32x56x56x64xf32>, %dy: tensor<32x56x56x128xf32>) -> tensor<64x3x3x128xf32> {
  %one = arith.constant 1 : i64
  %0 = prim.transpose %x [3, 1, 2, 0] : tensor<32x56x56x64xf32> -> tensor<64x56x56x32xf32>
  %1 = prim.transpose %dy [1, 2, 0, 3] : tensor<32x56x56x128xf32> -> tensor<56x56x32x128xf32>
  %2 = prim.conv %0, %1 lows[%one, %one] strides [1, 1] dilations [1, 1] groups 1
      : tensor<64x56x56x32xf32>, tensor<56x56x32x128xf32> -> tensor<64x3x3x128xf32>
  return %2 : tensor<64x3x3x128xf32>
}

// CHECK-LABEL: func @depthwise
// CHECK-NOT:     algorithm
func.func @depthwise(%x: tensor<1x9x9x16xf32>, %w: tensor<3x3x1x16xf32>) -> tensor<1x7x7x16xf32> {
  %0 = prim.conv %x, %w lows[] strides [1, 1] dilations [1, 1] groups 16 : tensor<1x9x9x16xf32>, tensor<3x3x1x16xf32> -> tensor<1x7x7x16xf32>
  return %0 : tensor<1x7x7x16xf32>
}
}
