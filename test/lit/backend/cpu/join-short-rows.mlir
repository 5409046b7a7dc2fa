// RUN: sluice-opt %s --prim-join-short-rows | FileCheck %s

!image = tensor<16x64x3xf32>

// The numbers for the three colours are repeated along a line.
// CHECK-LABEL: func @lines
// CHECK:         prim.gather {{.+}} -> tensor<16x192xf32>
// CHECK:         prim.map mul{{.+}} -> tensor<16x192xf32>
// CHECK-NEXT:    prim.reshape {{.+}} -> tensor<16x64x3xf32>
// CHECK-NEXT:    return
func.func @lines(%x: tensor<8x64x3xf32>, %lines: tensor<16xi64>, %colours: tensor<3xf32>) -> !image {
  %0 = prim.gather %x[%lines] axis 0 : tensor<8x64x3xf32>, tensor<16xi64> -> !image
  %1 = prim.broadcast %colours axes [2] stretch [] : tensor<3xf32> -> !image
  %2 = prim.map mul(%0, %1) : (!image, !image) -> !image
  return %2 : !image
}

// CHECK-LABEL: func @pixels
// CHECK-NEXT:    prim.gather %arg0
func.func @pixels(%x: tensor<16x8x3xf32>, %pixels: tensor<64xi64>) -> !image {
  %0 = prim.gather %x[%pixels] axis 1 : tensor<16x8x3xf32>, tensor<64xi64> -> !image
  return %0 : !image
}

// CHECK-LABEL: func @depth_to_space
// CHECK:         prim.transpose {{.+}} [0, 2, 1, 3] : tensor<4x5x2x6xf32>
func.func @depth_to_space(%x: tensor<4x5x12xf32>) -> tensor<4x2x5x2x3xf32> {
  %0 = prim.reshape %x : tensor<4x5x12xf32> -> tensor<4x5x2x2x3xf32>
  %1 = prim.transpose %0 [0, 2, 1, 3, 4] : tensor<4x5x2x2x3xf32> -> tensor<4x2x5x2x3xf32>
  return %1 : tensor<4x2x5x2x3xf32>
}
