// RUN: sluice-opt %s --prim-pack-operands | FileCheck %s

// Weights are packed at compile time, with zeros after the last column. So few get a narrow panel.
// CHECK-LABEL: func @weights
// CHECK-NEXT:    %[[PANELS:.+]] = prim.constant dense<{{\[\[}}[1.000000e+00, 2.000000e+00, 3.000000e+00, 0.000000e+00],{{.+}} : tensor<1x2x4xf32>
// CHECK-NEXT:    %[[W:.+]] = prim.unpack %[[PANELS]]
// CHECK-NEXT:    prim.matmul %arg0, %[[W]]
func.func @weights(%x: tensor<5x2xf32>) -> tensor<5x3xf32> {
  %w = prim.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %0 = prim.matmul %x, %w : tensor<5x2xf32>, tensor<2x3xf32> -> tensor<5x3xf32>
  return %0 : tensor<5x3xf32>
}

// Large weights that two products share are packed once.
// CHECK-LABEL: func @shared
// CHECK:         prim.constant dense_resource<[[PANELS:.+]]> : tensor<1x200x4xf32>
// CHECK:         prim.constant dense_resource<[[PANELS]]> : tensor<1x200x4xf32>
func.func @shared(%x: tensor<5x200xf32>, %y: tensor<7x200xf32>) -> (tensor<5x3xf32>, tensor<7x3xf32>) {
  %w = prim.constant dense<1.0> : tensor<200x3xf32>
  %0 = prim.matmul %x, %w : tensor<5x200xf32>, tensor<200x3xf32> -> tensor<5x3xf32>
  %1 = prim.matmul %y, %w : tensor<7x200xf32>, tensor<200x3xf32> -> tensor<7x3xf32>
  return %0, %1 : tensor<5x3xf32>, tensor<7x3xf32>
}

// CHECK-LABEL: func @matrix_and_vector
// CHECK:         prim.reduce add {{.+}} : tensor<50x1x40xf32>
// CHECK:         prim.reduce add {{.+}} axes [0] : tensor<50x40xf32>
func.func @matrix_and_vector(%m: tensor<50x40xf32>, %column: tensor<40x1xf32>, %row: tensor<1x50xf32>)
    -> (tensor<50x1xf32>, tensor<1x40xf32>) {
  %0 = prim.matmul %m, %column : tensor<50x40xf32>, tensor<40x1xf32> -> tensor<50x1xf32>
  %1 = prim.matmul %row, %m : tensor<1x50xf32>, tensor<50x40xf32> -> tensor<1x40xf32>
  return %0, %1 : tensor<50x1xf32>, tensor<1x40xf32>
}

// Each group starts a panel, and the padding becomes an op.
// CHECK-LABEL: func @grouped_convolution
// CHECK:         %[[PADDED:.+]] = prim.pad %arg0 {{.+}} -> tensor<1x10x4xf32>
// CHECK:         prim.pack %arg1 axis 0 groups 2 : tensor<3x2x6xf32> -> tensor<2x3x2x4xf32>
// CHECK:         prim.conv %[[PADDED]], {{.+}} lows[]
func.func @grouped_convolution(%x: tensor<1x8x4xf32>, %w: tensor<3x2x6xf32>) -> tensor<1x8x6xf32> {
  %c1 = arith.constant 1 : i64
  %0 = prim.conv %x, %w lows[%c1] strides [1] dilations [1] groups 2 : tensor<1x8x4xf32>, tensor<3x2x6xf32> -> tensor<1x8x6xf32>
  return %0 : tensor<1x8x6xf32>
}

// A panel is a cache line wide.
// CHECK-LABEL: func @types
// CHECK:         prim.pack %arg0 {{.+}} -> tensor<1x9x16xi32>
// CHECK:         prim.pack %arg1 {{.+}} -> tensor<2x9x8xf64>
// CHECK:         prim.matmul %arg2, %arg2 {sluice.missed = "a plain loop, since there are no tiles for int16"}
func.func @types(%a: tensor<9x9xi32>, %b: tensor<9x9xf64>, %c: tensor<9x9xi16>)
    -> (tensor<9x9xi32>, tensor<9x9xf64>, tensor<9x9xi16>) {
  %0 = prim.matmul %a, %a : tensor<9x9xi32>, tensor<9x9xi32> -> tensor<9x9xi32>
  %1 = prim.matmul %b, %b : tensor<9x9xf64>, tensor<9x9xf64> -> tensor<9x9xf64>
  %2 = prim.matmul %c, %c : tensor<9x9xi16>, tensor<9x9xi16> -> tensor<9x9xi16>
  return %0, %1, %2 : tensor<9x9xi32>, tensor<9x9xf64>, tensor<9x9xi16>
}
