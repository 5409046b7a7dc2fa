// RUN: sluice-opt %s --prim-fuse | FileCheck %s
// RUN: sluice-opt %s --prim-fuse=separate | FileCheck %s --check-prefix=SEPARATE

!m = tensor<8x16xf32>

// A product takes a transposed view on the left, and the element-wise ops after it.
// CHECK-LABEL: func @epilogue
// CHECK-NEXT:    prim.fusion matmul
// CHECK-NEXT:      prim.transpose
// CHECK-NEXT:      prim.unpack
// CHECK-NEXT:      prim.matmul
// CHECK-NEXT:      prim.map tanh
// CHECK-NEXT:      prim.map mul
// CHECK-NEXT:      prim.yield
// SEPARATE-LABEL:   func @epilogue
// SEPARATE:           prim.fusion matmul
// SEPARATE-COUNT-2:   prim.fusion loop
func.func @epilogue(%x: tensor<4x8xf32>, %panels: tensor<1x4x16xf32>) -> !m {
  %t = prim.transpose %x [1, 0] : tensor<4x8xf32> -> tensor<8x4xf32>
  %w = prim.unpack %panels axis 0 groups 1 : tensor<1x4x16xf32> -> tensor<4x16xf32>
  %0 = prim.matmul %t, %w : tensor<8x4xf32>, tensor<4x16xf32> -> !m
  %1 = prim.map tanh(%0) : (!m) -> !m
  %2 = prim.map mul(%0, %1) : (!m, !m) -> !m
  return %2 : !m
}

// CHECK-LABEL: func @softmax
// CHECK-NEXT:    prim.fusion rows
// CHECK-NOT:     prim.fusion
// CHECK:         return
func.func @softmax(%x: !m) -> !m {
  %max = prim.reduce max %x axes [1] : !m -> tensor<8xf32>
  %maxes = prim.broadcast %max axes [0] stretch [] : tensor<8xf32> -> !m
  %shifted = prim.map sub(%x, %maxes) : (!m, !m) -> !m
  %powers = prim.map exp(%shifted) : (!m) -> !m
  %sum = prim.reduce add %powers axes [1] : !m -> tensor<8xf32>
  %sums = prim.broadcast %sum axes [0] stretch [] : tensor<8xf32> -> !m
  %0 = prim.map div(%powers, %sums) : (!m, !m) -> !m
  return %0 : !m
}

// Row sums that are spread along the other axis are needed by every row, so they get a kernel of their own.
// CHECK-LABEL: func @across_rows
// CHECK-NEXT:    prim.fusion rows : tensor<8xf32>
// CHECK:         prim.fusion loop : tensor<8x8xf32>
func.func @across_rows(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %sum = prim.reduce add %x axes [1] : tensor<8x8xf32> -> tensor<8xf32>
  %sums = prim.broadcast %sum axes [1] stretch [] : tensor<8xf32> -> tensor<8x8xf32>
  %0 = prim.map div(%x, %sums) : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

// Work is never done twice: an op that is read at two indices is kept in memory. Views are copied.
// CHECK-LABEL: func @two_indices
// CHECK-NEXT:    %[[EXP:.+]] = prim.fusion loop
// CHECK-NEXT:      prim.map exp
// CHECK:         prim.fusion loop
// CHECK-NEXT:      prim.transpose %[[EXP]]
// CHECK-NEXT:      prim.map add
// CHECK:         prim.fusion loop
// CHECK-NEXT:      prim.transpose %[[EXP]]
// CHECK-NEXT:      prim.map neg
!square = tensor<8x8xf32>
func.func @two_indices(%x: !square) -> (!square, !square) {
  %0 = prim.map exp(%x) : (!square) -> !square
  %t = prim.transpose %0 [1, 0] : !square -> !square
  %1 = prim.map add(%0, %t) : (!square, !square) -> !square
  %2 = prim.map neg(%t) : (!square) -> !square
  return %1, %2 : !square, !square
}
