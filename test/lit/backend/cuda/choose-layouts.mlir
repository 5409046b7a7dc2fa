// RUN: sluice-opt %s --prim-choose-layouts | FileCheck %s
// RUN: sed 's/precision = float32/precision = tf32/' %s | sluice-opt --prim-choose-layouts | FileCheck %s --check-prefix=CORES

// CORES-NOT: prim.transpose

module attributes {sluice.target = #sluice.target<gpu = "sm_80", precision = float32>} {
// CHECK-LABEL: func @network
// CHECK:         prim.transpose %arg0 [0, 3, 1, 2]
// CHECK:         prim.conv {{.+}}libraryPlanarConv
// CHECK:         prim.map tanh({{.+}} -> tensor<1x8x18x18xf32>
// CHECK:         prim.conv {{.+}}libraryPlanarConv
func.func @network(%x: tensor<1x20x20x8xf32>, %w: tensor<3x3x8x8xf32>) -> tensor<1x16x16x8xf32> {
  %0 = prim.conv %x, %w lows [] strides [1, 1] dilations [1, 1] groups 1 : tensor<1x20x20x8xf32>, tensor<3x3x8x8xf32> -> tensor<1x18x18x8xf32>
  %1 = prim.map tanh(%0) : (tensor<1x18x18x8xf32>) -> tensor<1x18x18x8xf32>
  %y = prim.conv %1, %w lows [] strides [1, 1] dilations [1, 1] groups 1 : tensor<1x18x18x8xf32>, tensor<3x3x8x8xf32> -> tensor<1x16x16x8xf32>
  return %y : tensor<1x16x16x8xf32>
}

// Our transposes would be as large as cuDNN's.
// CHECK-LABEL: func @alone
// CHECK-NOT:     prim.transpose
func.func @alone(%x: tensor<1x20x20x8xf32>, %w: tensor<3x3x8x8xf32>) -> tensor<1x18x18x8xf32> {
  %y = prim.conv %x, %w lows [] strides [1, 1] dilations [1, 1] groups 1 : tensor<1x20x20x8xf32>, tensor<3x3x8x8xf32> -> tensor<1x18x18x8xf32>
  return %y : tensor<1x18x18x8xf32>
}
}
