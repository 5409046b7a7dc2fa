// RUN: sluice-opt %s --prim-pair-factors | FileCheck %s
// RUN: sed 's/precision = bf16/precision = float32/' %s | sluice-opt --prim-pair-factors | FileCheck %s --check-prefix=EXACT

// Nothing is rounded unless the target allows it.
// EXACT:     func @large
// EXACT-NOT: bf16

module attributes {sluice.target = #sluice.target<cpu = "znver4", precision = bf16>} {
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
}
