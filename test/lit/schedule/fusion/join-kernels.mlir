// RUN: sluice-opt %s --prim-pack-operands --prim-fuse | sluice-opt --prim-join-kernels | FileCheck %s

// CHECK-LABEL: func @attention
// CHECK-NEXT:    prim.fusion chain
// CHECK-NEXT:      prim.fusion matmul
// CHECK:           prim.fusion rows
// CHECK:           prim.fusion matmul
func.func @attention(%q: tensor<2x9x4xf32>, %k: tensor<2x4x9xf32>) -> tensor<2x9x4xf32> {
  %scores = prim.matmul %q, %k : tensor<2x9x4xf32>, tensor<2x4x9xf32> -> tensor<2x9x9xf32>
  %sum = prim.reduce add %scores axes [2] : tensor<2x9x9xf32> -> tensor<2x9xf32>
  %sums = prim.broadcast %sum axes [0, 1] stretch [] : tensor<2x9xf32> -> tensor<2x9x9xf32>
  %shares = prim.map div(%scores, %sums) : (tensor<2x9x9xf32>, tensor<2x9x9xf32>) -> tensor<2x9x9xf32>
  %0 = prim.matmul %shares, %q : tensor<2x9x9xf32>, tensor<2x9x4xf32> -> tensor<2x9x4xf32>
  return %0 : tensor<2x9x4xf32>
}

// The middle kernel reads other rows than its own.
// CHECK-LABEL: func @across_rows
// CHECK-NOT:     chain
func.func @across_rows(%q: tensor<2x9x4xf32>, %k: tensor<2x4x9xf32>) -> tensor<2x9x4xf32> {
  %scores = prim.matmul %q, %k : tensor<2x9x4xf32>, tensor<2x4x9xf32> -> tensor<2x9x9xf32>
  %sum = prim.reduce add %scores axes [1, 2] : tensor<2x9x9xf32> -> tensor<2xf32>
  %sums = prim.broadcast %sum axes [0] stretch [] : tensor<2xf32> -> tensor<2x9x9xf32>
  %shares = prim.map div(%scores, %sums) : (tensor<2x9x9xf32>, tensor<2x9x9xf32>) -> tensor<2x9x9xf32>
  %0 = prim.matmul %shares, %q : tensor<2x9x9xf32>, tensor<2x9x4xf32> -> tensor<2x9x4xf32>
  return %0 : tensor<2x9x4xf32>
}

// A chain can in turn be a member of a concat.
// CHECK-LABEL: func @bottleneck
// CHECK:         prim.fusion concat
// CHECK-NEXT:      prim.fusion chain
// CHECK-NEXT:        prim.fusion conv
// CHECK:             prim.fusion depthwise
// CHECK:             prim.fusion conv
// CHECK:           prim.concat
func.func @bottleneck(%x: tensor<1x30x30x8xf32>, %w: tensor<1x1x8x8xf32>, %d: tensor<3x3x1x8xf32>) -> tensor<1x30x30x16xf32> {
  %c1 = arith.constant 1 : i64
  %0 = prim.conv %x, %w lows[] strides [1, 1] dilations [1, 1] groups 1
      : tensor<1x30x30x8xf32>, tensor<1x1x8x8xf32> -> tensor<1x30x30x8xf32>
  %1 = prim.conv %0, %d lows[%c1, %c1] strides [1, 1] dilations [1, 1] groups 8
      : tensor<1x30x30x8xf32>, tensor<3x3x1x8xf32> -> tensor<1x30x30x8xf32>
  %2 = prim.conv %1, %w lows[] strides [1, 1] dilations [1, 1] groups 1
      : tensor<1x30x30x8xf32>, tensor<1x1x8x8xf32> -> tensor<1x30x30x8xf32>
  %3 = prim.concat %x, %2 axis 3 : tensor<1x30x30x8xf32>, tensor<1x30x30x8xf32> -> tensor<1x30x30x16xf32>
  return %3 : tensor<1x30x30x16xf32>
}
