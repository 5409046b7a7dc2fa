// RUN: sluice-opt %s --prim-merge-products | FileCheck %s

// The product without a bias gets one of -0. The third is not cut into heads, and stays.
// CHECK-LABEL: func @heads
// CHECK:         prim.matmul %arg0, {{.+}} -> tensor<3x8xf32>
// CHECK:         prim.constant dense<[1.000000e+00, 2.000000e+00, 3.000000e+00, 4.000000e+00, -0.000000e+00,
// CHECK:         prim.slice {{.+}} starts[%c0_i64{{.*}}, %c0_i64{{.*}}, %c0_i64{{.*}}] {{.+}} : tensor<3x4x2xf32> -> tensor<3x2x2xf32>
// CHECK:         prim.slice {{.+}} starts[%c0_i64{{.*}}, %c2_i64{{.*}}, %c0_i64{{.*}}] {{.+}} : tensor<3x4x2xf32> -> tensor<3x2x2xf32>
// CHECK:         prim.matmul %arg0, {{.+}} -> tensor<3x4xf32>
func.func @heads(%x: tensor<3x1xf32>) -> (tensor<2x3x2xf32>, tensor<2x3x2xf32>, tensor<3x4xf32>) {
  %w = prim.constant dense<[[5.0, 6.0, 7.0, 8.0]]> : tensor<1x4xf32>
  %v = prim.constant dense<[[9.0, 8.0, 7.0, 6.0]]> : tensor<1x4xf32>
  %bias = prim.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %biases = prim.broadcast %bias axes [1] stretch [] : tensor<4xf32> -> tensor<3x4xf32>
  %a = prim.matmul %x, %w : tensor<3x1xf32>, tensor<1x4xf32> -> tensor<3x4xf32>
  %sum = prim.map add(%a, %biases) : (tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x4xf32>
  %cut = prim.reshape %sum : tensor<3x4xf32> -> tensor<3x2x2xf32>
  %queries = prim.transpose %cut [1, 0, 2] : tensor<3x2x2xf32> -> tensor<2x3x2xf32>
  %b = prim.matmul %x, %v : tensor<3x1xf32>, tensor<1x4xf32> -> tensor<3x4xf32>
  %other = prim.reshape %b : tensor<3x4xf32> -> tensor<3x2x2xf32>
  %keys = prim.transpose %other [1, 0, 2] : tensor<3x2x2xf32> -> tensor<2x3x2xf32>
  %c = prim.matmul %x, %w : tensor<3x1xf32>, tensor<1x4xf32> -> tensor<3x4xf32>
  return %queries, %keys, %c : tensor<2x3x2xf32>, tensor<2x3x2xf32>, tensor<3x4xf32>
}
