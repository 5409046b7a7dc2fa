// RUN: sluice-opt %s --prim-split-reductions | FileCheck %s

// CHECK-LABEL: func @total
// CHECK-NEXT:    %[[CHUNKS:.+]] = prim.reshape %arg0 : tensor<1048576xf32> -> tensor<32x32768xf32>
// CHECK-NEXT:    %[[PARTS:.+]] = prim.reduce add %[[CHUNKS]] axes [1]
// CHECK-NEXT:    prim.reduce add %[[PARTS]] axes [0] : tensor<32xf32> -> tensor<f32>
func.func @total(%x: tensor<1048576xf32>) -> tensor<f32> {
  %0 = prim.reduce add %x axes [0] : tensor<1048576xf32> -> tensor<f32>
  return %0 : tensor<f32>
}

// The last chunk is filled up with the reduction's identity.
// CHECK-LABEL: func @columns
// CHECK:         %[[LOWEST:.+]] = prim.constant dense<0xFF800000>
// CHECK:         prim.pad {{.+}} with %[[LOWEST]]
// CHECK:         prim.reduce max {{.+}} axes [1] : tensor<5x1024x32xf32> -> tensor<5x32xf32>
func.func @columns(%x: tensor<4099x32xf32>) -> tensor<32xf32> {
  %0 = prim.reduce max %x axes [0] : tensor<4099x32xf32> -> tensor<32xf32>
  return %0 : tensor<32xf32>
}

// An axis of unknown size is cut only into single places, and only if those are large.
// CHECK-LABEL: func @images
// CHECK:         prim.reduce add {{.+}} -> tensor<?x32xf32>
// CHECK:         prim.reduce add {{.+}} axes [0] : tensor<?x1024x32xf32> -> tensor<1024x32xf32>
func.func @images(%x: tensor<?x1024x32xf32>) -> (tensor<32xf32>, tensor<1024x32xf32>) {
  %batch = prim.dim %x axis 0 : tensor<?x1024x32xf32>
  %sized = prim.reshape %x : tensor<?x1024x32xf32> -> tensor<?x1024x32xf32>[%batch]
  %0 = prim.reduce add %sized axes [0, 1] : tensor<?x1024x32xf32> -> tensor<32xf32>
  %1 = prim.reduce add %sized axes [0] : tensor<?x1024x32xf32> -> tensor<1024x32xf32>
  return %0, %1 : tensor<32xf32>, tensor<1024x32xf32>
}

// CHECK-LABEL: func @enough_rows
// CHECK-NEXT:    prim.reduce add %arg0
func.func @enough_rows(%x: tensor<64x1048576xf32>) -> tensor<64xf32> {
  %0 = prim.reduce add %x axes [1] : tensor<64x1048576xf32> -> tensor<64xf32>
  return %0 : tensor<64xf32>
}
