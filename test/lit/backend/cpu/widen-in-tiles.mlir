// RUN: sluice-opt %s --prim-widen-in-tiles | FileCheck %s

!m = tensor<2x2xf32>

// CHECK-LABEL: func @per_column
// CHECK:         %[[SUMS:.+]] = prim.matmul %arg0, {{.+}} : tensor<2x2xf32>, tensor<2x2xi8> -> tensor<2x2xf32>
// CHECK:         prim.map mul(%[[SUMS]],
func.func @per_column(%x: !m) -> !m {
  %codes = prim.constant dense<[[1, 2], [3, -4]]> : tensor<2x2xi8>
  %s = prim.constant dense<[2.0, 10.0]> : tensor<2xf32>
  %scales = prim.broadcast %s axes [1] stretch [] : tensor<2xf32> -> !m
  %zero = prim.constant dense<0.0> : tensor<f32>
  %zeros = prim.broadcast %zero axes [] stretch [] : tensor<f32> -> !m
  %w = prim.map dequantize(%codes, %scales, %zeros) : (tensor<2x2xi8>, !m, !m) -> !m
  %0 = prim.matmul %x, %w : !m, !m -> !m
  return %0 : !m
}

// CHECK-LABEL: func @per_row
// CHECK:         prim.matmul {{.+}} : tensor<2x2xf32>, tensor<2x2xf32>
func.func @per_row(%x: !m) -> !m {
  %codes = prim.constant dense<[[1, 2], [3, -4]]> : tensor<2x2xi8>
  %s = prim.constant dense<[2.0, 10.0]> : tensor<2xf32>
  %scales = prim.broadcast %s axes [0] stretch [] : tensor<2xf32> -> !m
  %zero = prim.constant dense<0.0> : tensor<f32>
  %zeros = prim.broadcast %zero axes [] stretch [] : tensor<f32> -> !m
  %w = prim.map dequantize(%codes, %scales, %zeros) : (tensor<2x2xi8>, !m, !m) -> !m
  %0 = prim.matmul %x, %w : !m, !m -> !m
  return %0 : !m
}
