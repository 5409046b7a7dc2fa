// RUN: sluice-opt %s --prim-outline-gpu-kernels | FileCheck %s

!halves = tensor<64x64xf16, #sluice.gpu>
!exact = tensor<64x64xf32, #sluice.gpu>
!rows = tensor<64xf32, #sluice.gpu>

module attributes {sluice.target = #sluice.target<gpu = "sm_80">} {
// CHECK-LABEL: func @halves
// CHECK-NEXT:    prim.fusion cublas
// CHECK:           prim.map max
// CHECK-NEXT:      prim.yield
func.func @halves(%x: !halves, %w: !halves, %bias: tensor<64xf16, #sluice.gpu>) -> !halves {
  %0 = prim.matmul %x, %w {algorithm = #prim.algorithm<libraryGemm>} : !halves, !halves -> !halves
  %1 = prim.broadcast %bias axes [1] stretch [] : tensor<64xf16, #sluice.gpu> -> !halves
  %2 = prim.map add(%0, %1) : (!halves, !halves) -> !halves
  %zero = prim.constant dense<0.0> : tensor<f16, #sluice.gpu>
  %3 = prim.broadcast %zero axes [] stretch [] : tensor<f16, #sluice.gpu> -> !halves
  %y = prim.map max(%2, %3) : (!halves, !halves) -> !halves
  return %y : !halves
}

// The library's ReLU might hide a NaN.
// CHECK-LABEL: func @exact
// CHECK-NOT:     prim.fusion
func.func @exact(%x: !exact, %w: !exact, %bias: tensor<64xf32, #sluice.gpu>) -> !exact {
  %0 = prim.matmul %x, %w {algorithm = #prim.algorithm<libraryGemm>} : !exact, !exact -> !exact
  %1 = prim.broadcast %bias axes [1] stretch [] : tensor<64xf32, #sluice.gpu> -> !exact
  %2 = prim.map add(%0, %1) : (!exact, !exact) -> !exact
  %zero = prim.constant dense<0.0> : tensor<f32, #sluice.gpu>
  %3 = prim.broadcast %zero axes [] stretch [] : tensor<f32, #sluice.gpu> -> !exact
  %y = prim.map max(%2, %3) : (!exact, !exact) -> !exact
  return %y : !exact
}

// CHECK-LABEL: func @attention
// CHECK:         prim.fusion attention
// CHECK-COUNT-2:   prim.matmul
// CHECK-NEXT:      prim.yield
func.func @attention(%q: !exact, %k: !exact, %v: !exact) -> !exact {
  %scores = prim.matmul %q, %k : !exact, !exact -> !exact
  %0 = prim.reduce max %scores axes [1] : !exact -> !rows
  %1 = prim.broadcast %0 axes [0] stretch [] : !rows -> !exact
  %2 = prim.map sub(%scores, %1) : (!exact, !exact) -> !exact
  %powers = prim.map exp(%2) : (!exact) -> !exact
  %3 = prim.reduce add %powers axes [1] : !exact -> !rows
  %one = prim.constant dense<1.0> : tensor<f32, #sluice.gpu>
  %4 = prim.broadcast %one axes [] stretch [] : tensor<f32, #sluice.gpu> -> !rows
  %5 = prim.map div(%4, %3) : (!rows, !rows) -> !rows
  %6 = prim.broadcast %5 axes [0] stretch [] : !rows -> !exact
  %weights = prim.map mul(%powers, %6) : (!exact, !exact) -> !exact
  %y = prim.matmul %weights, %v : !exact, !exact -> !exact
  return %y : !exact
}
}
