// RUN: sluice-opt %s --prim-plan-batches --split-input-file | FileCheck %s

// The rows are followed through views. A sum that is divided by their number is a mean, and its root is neither.
// CHECK: outputs = [{rows_axis = 0 : i64, runs = 2 : i64}, "sum", "mean", "impossible"]
func.func @open(%argument: tensor<?x2xf32>) -> (tensor<?xf32>, tensor<f32>, tensor<f32>, tensor<f32>)
    attributes {sluice.entry = {name = "open"}} {
  %n = prim.dim %argument axis 0 : tensor<?x2xf32>
  %two = arith.constant 2 : i64
  %all = arith.muli %n, %two : i64
  %x = prim.reshape %argument : tensor<?x2xf32> -> tensor<?x2xf32>[%n]
  %turned = prim.transpose %x [1, 0] : tensor<?x2xf32> -> tensor<2x?xf32>[%n]
  %flat = prim.reshape %turned : tensor<2x?xf32> -> tensor<?xf32>[%all]
  %sum = prim.reduce add %flat axes [0] : tensor<?xf32> -> tensor<f32>
  %size = prim.from_scalars %all : tensor<i64>
  %count = prim.map convert(%size) : (tensor<i64>) -> tensor<f32>
  %mean = prim.map div(%sum, %count) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %root = prim.map sqrt(%sum) : (tensor<f32>) -> tensor<f32>
  return %flat, %sum, %mean, %root : tensor<?xf32>, tensor<f32>, tensor<f32>, tensor<f32>
}

// -----

// A loop's state keeps the rows apart, until it is added to its own transpose.
// CHECK: outputs = [{rows_axis = 0 : i64, runs = 1 : i64}, "impossible"]
func.func @loop(%x: tensor<4x4xf32>, %goes_on: tensor<i64>) -> (tensor<4x4xf32>, tensor<4x4xf32>)
    attributes {sluice.entry = {name = "loop"}} {
  %ones = prim.constant dense<1.0> : tensor<4x4xf32>
  %zero = arith.constant 0 : i64
  %flag = prim.extract %goes_on[0] : tensor<i64>
  %condition = arith.cmpi ne, %flag, %zero : i64
  %ends:2 = scf.while (%a = %ones, %b = %x) : (tensor<4x4xf32>, tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4x4xf32>) {
    scf.condition(%condition) %a, %b : tensor<4x4xf32>, tensor<4x4xf32>
  } do {
  ^bb0(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>):
    %apart = prim.map mul(%a, %x) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    %turned = prim.transpose %b [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
    %mixed = prim.map add(%b, %turned) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    scf.yield %apart, %mixed : tensor<4x4xf32>, tensor<4x4xf32>
  }
  return %ends#0, %ends#1 : tensor<4x4xf32>, tensor<4x4xf32>
}

// -----

// Each set of inputs has a plan of its own.
// CHECK:      {inputs = array<i32: 0, 1>, outputs = ["impossible"]}
// CHECK-SAME: {inputs = array<i32: 0>, outputs = [{rows_axis = 0
// CHECK-SAME: {inputs = array<i32: 1>, outputs = ["sum"]}
func.func @two(%x: tensor<3x3xf32>, %y: tensor<3x5xf32>) -> tensor<3x5xf32> attributes {sluice.entry = {name = "two"}} {
  %product = prim.matmul %x, %y : tensor<3x3xf32>, tensor<3x5xf32> -> tensor<3x5xf32>
  return %product : tensor<3x5xf32>
}
