// RUN: sluice-opt %s --prim-sink-dequantize | FileCheck %s

!codes = tensor<2x3xi8>
!reals = tensor<2x3xf32>

// The scales of the columns become those of the rows.
// CHECK-LABEL: func @transpose
// CHECK:         %[[MOVED:.+]] = prim.transpose %arg0 [1, 0] : tensor<2x3xi8>
// CHECK:         %[[SCALES:.+]] = prim.broadcast {{.+}} axes [0] {{.+}} tensor<3xf32> -> tensor<3x2xf32>
// CHECK:         %[[Y:.+]] = prim.map dequantize(%[[MOVED]], %[[SCALES]],
// CHECK-NEXT:    return %[[Y]]
func.func @transpose(%codes: !codes) -> tensor<3x2xf32> {
  %s = prim.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %scales = prim.broadcast %s axes [1] stretch [] : tensor<3xf32> -> !reals
  %z = prim.constant dense<0.0> : tensor<f32>
  %zeros = prim.broadcast %z axes [] stretch [] : tensor<f32> -> !reals
  %0 = prim.map dequantize(%codes, %scales, %zeros) : (!codes, !reals, !reals) -> !reals
  %1 = prim.transpose %0 [1, 0] : !reals -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// The padding is the code that stands for zero. A lookup out of range would give the code 0, which does not.
// CHECK-LABEL: func @zero_point
// CHECK-DAG:     %[[FIVE:.+]] = prim.constant dense<5> : tensor<i8>
// CHECK-DAG:     prim.pad %arg0 with %[[FIVE]]
// CHECK-DAG:     prim.gather {{.+}} : tensor<2x3xf32>,
func.func @zero_point(%codes: !codes, %rows: tensor<4xi64>) -> (tensor<3x3xf32>, tensor<4x3xf32>) {
  %five = prim.constant dense<5.0> : tensor<f32>
  %fives = prim.broadcast %five axes [] stretch [] : tensor<f32> -> !reals
  %0 = prim.map dequantize(%codes, %fives, %fives) : (!codes, !reals, !reals) -> !reals
  %zero = prim.constant dense<0.0> : tensor<f32>
  %low = arith.constant 0 : i64
  %1 = prim.pad %0 with %zero lows[%low, %low] strides [1, 1] : !reals, tensor<f32> -> tensor<3x3xf32>
  %2 = prim.gather %0[%rows] axis 0 : !reals, tensor<4xi64> -> tensor<4x3xf32>
  return %1, %2 : tensor<3x3xf32>, tensor<4x3xf32>
}

// CHECK-LABEL: func @other_scales
// CHECK:         prim.concat {{.+}} -> tensor<4x3xf32>
func.func @other_scales(%codes: !codes) -> tensor<4x3xf32> {
  %one = prim.constant dense<1.0> : tensor<f32>
  %ones = prim.broadcast %one axes [] stretch [] : tensor<f32> -> !reals
  %five = prim.constant dense<5.0> : tensor<f32>
  %fives = prim.broadcast %five axes [] stretch [] : tensor<f32> -> !reals
  %0 = prim.map dequantize(%codes, %fives, %ones) : (!codes, !reals, !reals) -> !reals
  %1 = prim.map dequantize(%codes, %ones, %ones) : (!codes, !reals, !reals) -> !reals
  %2 = prim.concat %0, %1 axis 0 : !reals, !reals -> tensor<4x3xf32>
  return %2 : tensor<4x3xf32>
}
