// RUN: sluice-opt %s --prim-keep-halves | FileCheck %s --check-prefixes=CHECK,EXACT
// RUN: sed 's/precision = float32/precision = bf16/' %s | sluice-opt --prim-keep-halves | FileCheck %s --check-prefixes=CHECK,ASKED

module attributes {sluice.target = #sluice.target<gpu = "sm_80", precision = float32>} {
// CHECK-LABEL: func @rounds_by_itself
// CHECK-NEXT:    %[[Y:.+]] = prim.matmul %arg0, %arg1 {{.+}} -> tensor<8x64xf16>
// CHECK-NEXT:    return %[[Y]]
func.func @rounds_by_itself(%x: tensor<8x64xf16>, %w: tensor<64x64xf16>) -> tensor<8x64xf16> {
  %0 = prim.map convert(%x) : (tensor<8x64xf16>) -> tensor<8x64xf32>
  %1 = prim.map convert(%w) : (tensor<64x64xf16>) -> tensor<64x64xf32>
  %2 = prim.matmul %0, %1 : tensor<8x64xf32>, tensor<64x64xf32> -> tensor<8x64xf32>
  %y = prim.map convert(%2) : (tensor<8x64xf32>) -> tensor<8x64xf16>
  return %y : tensor<8x64xf16>
}

prim.variable saved @total : tensor<64x64xf32>

// A variable is a factor in 16 bits, but an addend in all of its own.
// CHECK-LABEL: func @adds_to_state
// EXACT:         prim.matmul {{.+}} -> tensor<64x64xf32>
// ASKED:         prim.matmul {{.+}} -> tensor<64x64xbf16>
// CHECK:         prim.map add({{.+}} -> tensor<64x64xf32>
func.func @adds_to_state(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %total = prim.load @total : tensor<64x64xf32>
  %0 = prim.matmul %x, %total : tensor<64x64xf32>, tensor<64x64xf32> -> tensor<64x64xf32>
  %y = prim.map add(%0, %total) : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %y : tensor<64x64xf32>
}
}
