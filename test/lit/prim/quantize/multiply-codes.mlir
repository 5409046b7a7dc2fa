// RUN: sluice-opt %s --prim-multiply-codes | FileCheck %s

!m = tensor<2x2xf32>

// The zero point 3 takes three times the sums of the columns, 4 and -2, off the result.
// CHECK-LABEL: func @per_column
// CHECK:         prim.matmul %arg0, {{.+}} : tensor<2x2xui8>, tensor<2x2xi8> -> tensor<2x2xi32>
// CHECK-DAG:     dense<{{\[+}}-1.200000e+01, 6.000000e+00]
// CHECK-DAG:     dense<{{\[+}}6.000000e+00, 3.000000e+01]
func.func @per_column(%input: tensor<2x2xui8>) -> !m {
  %three = prim.constant dense<3.0> : tensor<f32>
  %threes = prim.broadcast %three axes [] stretch [] : tensor<f32> -> !m
  %x = prim.map dequantize(%input, %threes, %threes) : (tensor<2x2xui8>, !m, !m) -> !m
  %codes = prim.constant dense<[[1, 2], [3, -4]]> : tensor<2x2xi8>
  %s = prim.constant dense<[2.0, 10.0]> : tensor<2xf32>
  %scales = prim.broadcast %s axes [1] stretch [] : tensor<2xf32> -> !m
  %zero = prim.constant dense<0.0> : tensor<f32>
  %zeros = prim.broadcast %zero axes [] stretch [] : tensor<f32> -> !m
  %w = prim.map dequantize(%codes, %scales, %zeros) : (tensor<2x2xi8>, !m, !m) -> !m
  %0 = prim.matmul %x, %w : !m, !m -> !m
  return %0 : !m
}

// Terms with different scales cannot be added as integers.
// CHECK-LABEL: func @per_row
// CHECK:         prim.matmul {{.+}} : tensor<2x2xf32>, tensor<2x2xf32>
func.func @per_row(%input: tensor<2x2xui8>) -> !m {
  %three = prim.constant dense<3.0> : tensor<f32>
  %threes = prim.broadcast %three axes [] stretch [] : tensor<f32> -> !m
  %x = prim.map dequantize(%input, %threes, %threes) : (tensor<2x2xui8>, !m, !m) -> !m
  %codes = prim.constant dense<[[1, 2], [3, -4]]> : tensor<2x2xi8>
  %s = prim.constant dense<[2.0, 10.0]> : tensor<2xf32>
  %scales = prim.broadcast %s axes [0] stretch [] : tensor<2xf32> -> !m
  %zero = prim.constant dense<0.0> : tensor<f32>
  %zeros = prim.broadcast %zero axes [] stretch [] : tensor<f32> -> !m
  %w = prim.map dequantize(%codes, %scales, %zeros) : (tensor<2x2xi8>, !m, !m) -> !m
  %0 = prim.matmul %x, %w : !m, !m -> !m
  return %0 : !m
}
