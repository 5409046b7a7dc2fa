// RUN: sluice-opt %s --prim-pair-factors | FileCheck %s

// CHECK-LABEL: func @large
// CHECK:         prim.map convert{{.+}} -> tensor<5x32xbf16>
// CHECK:         prim.matmul {{.+}} : tensor<5x32xui32>, tensor<32x40xui32> -> tensor<5x40xf32>
func.func @large(%x: tensor<5x64xf32>, %w: tensor<64x40xf32>) -> tensor<5x40xf32> {
  %0 = prim.matmul %x, %w : tensor<5x64xf32>, tensor<64x40xf32> -> tensor<5x40xf32>
  return %0 : tensor<5x40xf32>
}

// CHECK-LABEL: func @odd
// CHECK-NEXT:    prim.matmul %arg0, %arg1
func.func @odd(%x: tensor<5x65xf32>, %w: tensor<65x40xf32>) -> tensor<5x40xf32> {
  %0 = prim.matmul %x, %w : tensor<5x65xf32>, tensor<65x40xf32> -> tensor<5x40xf32>
  return %0 : tensor<5x40xf32>
}
