// RUN: sluice-opt %s --prim-recompute-attention | FileCheck %s

// CHECK-LABEL: func @attention
// CHECK:         prim.matmul {{.+}} : tensor<4x1024x1024xf32>, tensor<4x1024x8xf32>
// CHECK-COUNT-8: prim.matmul {{.+}} : tensor<4x?x128xf32>, tensor<4x128x8xf32> -> tensor<4x?x8xf32>
// CHECK-NOT:     prim.matmul
!scores = tensor<4x1024x1024xf32>
!rows = tensor<4x1024xf32>
func.func @attention(%q: tensor<4x1024x8xf32>, %k: tensor<4x8x1024xf32>, %v: tensor<4x1024x8xf32>,
                     %mask: tensor<1024x1024xf32>, %dy: tensor<4x1024x8xf32>) -> (tensor<4x1024x8xf32>, tensor<4x1024x8xf32>) {
  %scores = prim.matmul %q, %k : tensor<4x1024x8xf32>, tensor<4x8x1024xf32> -> !scores
  %bias = prim.broadcast %mask axes [1, 2] stretch [] : tensor<1024x1024xf32> -> !scores
  %logits = prim.map add(%scores, %bias) : (!scores, !scores) -> !scores
  %0 = prim.reduce max %logits axes [2] : !scores -> !rows
  %1 = prim.broadcast %0 axes [0, 1] stretch [] : !rows -> !scores
  %2 = prim.map sub(%logits, %1) : (!scores, !scores) -> !scores
  %powers = prim.map exp(%2) : (!scores) -> !scores
  %3 = prim.reduce add %powers axes [2] : !scores -> !rows
  %one = prim.constant dense<1.0> : tensor<f32>
  %4 = prim.broadcast %one axes [] stretch [] : tensor<f32> -> !rows
  %5 = prim.map div(%4, %3) : (!rows, !rows) -> !rows
  %6 = prim.broadcast %5 axes [0, 1] stretch [] : !rows -> !scores
  %weights = prim.map mul(%powers, %6) : (!scores, !scores) -> !scores
  %y = prim.matmul %weights, %v : !scores, tensor<4x1024x8xf32> -> tensor<4x1024x8xf32>
  %turned = prim.transpose %weights [0, 2, 1] : !scores -> !scores
  %dv = prim.matmul %turned, %dy : !scores, tensor<4x1024x8xf32> -> tensor<4x1024x8xf32>
  return %y, %dv : tensor<4x1024x8xf32>, tensor<4x1024x8xf32>
}
