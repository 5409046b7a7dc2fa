// RUN: sluice-opt %s --prim-hoist-products | FileCheck %s

// CHECK-LABEL: func @cell
// CHECK:         prim.matmul {{.+}} : tensor<14x3xf32>, tensor<3x4xf32>
// CHECK:         scf.while
// CHECK:           prim.slice {{.+}} : tensor<7x2x4xf32> -> tensor<1x2x4xf32>
// CHECK-NOT:       prim.concat
// CHECK:           prim.matmul {{.+}} : tensor<2x4xf32>, tensor<4x4xf32>
// CHECK-NEXT:      prim.map add
func.func @cell(%x: tensor<7x2x3xf32>, %w: tensor<7x4xf32>, %start: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c7 = arith.constant 7 : i64
  %0:2 = scf.while (%t = %c0, %h = %start) : (i64, tensor<2x4xf32>) -> (i64, tensor<2x4xf32>) {
    %go = arith.cmpi slt, %t, %c7 : i64
    scf.condition(%go) %t, %h : i64, tensor<2x4xf32>
  } do {
  ^bb0(%t: i64, %h: tensor<2x4xf32>):
    %step = prim.slice %x starts[%t, %c0, %c0] strides [1, 1, 1] : tensor<7x2x3xf32> -> tensor<1x2x3xf32>
    %rows = prim.reshape %step : tensor<1x2x3xf32> -> tensor<2x3xf32>
    %both = prim.concat %rows, %h axis 1 : tensor<2x3xf32>, tensor<2x4xf32> -> tensor<2x7xf32>
    %next = prim.matmul %both, %w : tensor<2x7xf32>, tensor<7x4xf32> -> tensor<2x4xf32>
    %later = arith.addi %t, %c1 : i64
    scf.yield %later, %next : i64, tensor<2x4xf32>
  }
  return %0#1 : tensor<2x4xf32>
}

// The index comes from data, so most rows of the table may never be needed.
// CHECK-LABEL: func @embedding
// CHECK-NOT:     prim.matmul
// CHECK:         scf.while
// CHECK:           prim.matmul
func.func @embedding(%table: tensor<900x3xf32>, %w: tensor<3x1xf32>, %first: tensor<i32>, %go: i1) -> tensor<i32> {
  %0 = scf.while (%token = %first) : (tensor<i32>) -> tensor<i32> {
    scf.condition(%go) %token : tensor<i32>
  } do {
  ^bb0(%token: tensor<i32>):
    %row = prim.gather %table[%token] axis 0 : tensor<900x3xf32>, tensor<i32> -> tensor<3xf32>
    %rows = prim.reshape %row : tensor<3xf32> -> tensor<1x3xf32>
    %score = prim.matmul %rows, %w : tensor<1x3xf32>, tensor<3x1xf32> -> tensor<1x1xf32>
    %scalar = prim.reshape %score : tensor<1x1xf32> -> tensor<f32>
    %next = prim.map convert(%scalar) : (tensor<f32>) -> tensor<i32>
    scf.yield %next : tensor<i32>
  }
  return %0 : tensor<i32>
}

// A sequence of any length is multiplied a window at a time.
// CHECK-LABEL: func @open_length
// CHECK-NOT:     prim.matmul
// CHECK:         scf.while {{.+}} -> (i64, tensor<1x4xf32>, tensor<?x1x4xf32>, i64)
// CHECK:           %[[WINDOW:.+]]:2 = scf.if
// CHECK:             prim.matmul {{.+}} : tensor<?x3xf32>, tensor<3x4xf32>
// CHECK-NOT:       prim.matmul
// CHECK:           scf.yield {{.+}}, %[[WINDOW]]#0, %[[WINDOW]]#1
func.func @open_length(%input: tensor<?x1x3xf32>, %w: tensor<3x4xf32>, %start: tensor<1x4xf32>) -> tensor<1x4xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = prim.dim %input axis 0 : tensor<?x1x3xf32>
  %x = prim.reshape %input : tensor<?x1x3xf32> -> tensor<?x1x3xf32>[%n]
  %0:2 = scf.while (%t = %c0, %h = %start) : (i64, tensor<1x4xf32>) -> (i64, tensor<1x4xf32>) {
    %go = arith.cmpi slt, %t, %n : i64
    scf.condition(%go) %t, %h : i64, tensor<1x4xf32>
  } do {
  ^bb0(%t: i64, %h: tensor<1x4xf32>):
    %step = prim.slice %x starts[%t, %c0, %c0] strides [1, 1, 1] : tensor<?x1x3xf32> -> tensor<1x1x3xf32>
    %rows = prim.reshape %step : tensor<1x1x3xf32> -> tensor<1x3xf32>
    %product = prim.matmul %rows, %w : tensor<1x3xf32>, tensor<3x4xf32> -> tensor<1x4xf32>
    %next = prim.map add(%h, %product) : (tensor<1x4xf32>, tensor<1x4xf32>) -> tensor<1x4xf32>
    %later = arith.addi %t, %c1 : i64
    scf.yield %later, %next : i64, tensor<1x4xf32>
  }
  return %0#1 : tensor<1x4xf32>
}
