// RUN: sluice-opt %s --prim-partition | FileCheck %s

// CHECK: prim.variable saved @weights : tensor<64xf32, #sluice.gpu>
// CHECK: prim.variable saved @position : tensor<i64>
prim.variable saved @weights : tensor<64xf32>
prim.variable saved @position : tensor<i64>

// The interface records where the entry wants its tensors. A constant needs no transfer.
// CHECK-LABEL: func @main(%arg0: tensor<64xf32, #sluice.gpu>) -> tensor<64xf32, #sluice.gpu>
// CHECK-SAME:    inputs = ["x" : tensor<64xf32, #sluice.gpu>]
// CHECK-NOT:     prim.transfer
// CHECK:         prim.constant dense<2.000000e+00> : tensor<f32, #sluice.gpu>
// CHECK-NOT:     prim.transfer
// CHECK:         prim.store @weights, %{{.+}} : tensor<64xf32, #sluice.gpu>
func.func @main(%x: tensor<64xf32>) -> tensor<64xf32>
    attributes {sluice.entry = {name = "main", inputs = ["x" : tensor<64xf32>], outputs = ["y" : tensor<64xf32>]}} {
  %two = prim.constant dense<2.0> : tensor<f32>
  %twos = prim.broadcast %two axes [] stretch [] : tensor<f32> -> tensor<64xf32>
  %0 = prim.map mul(%x, %twos) : (tensor<64xf32>, tensor<64xf32>) -> tensor<64xf32>
  prim.store @weights, %0 : tensor<64xf32>
  return %0 : tensor<64xf32>
}

// Indices that are fed are checked on the host, so nothing waits.
// CHECK-LABEL: func @lookup(%arg0: tensor<100xi32>, %arg1: tensor<9x4xf32, #sluice.gpu>)
// CHECK:         %[[COPY:.+]] = prim.transfer %arg0 : tensor<100xi32> -> tensor<100xi32, #sluice.gpu>
// CHECK:         prim.reduce max %arg0 {{.+}} -> tensor<i32>
// CHECK:         prim.gather %arg1[%[[COPY]]]
func.func @lookup(%indices: tensor<100xi32>, %table: tensor<9x4xf32>) -> (tensor<100x4xf32>, i64) {
  %0 = prim.reduce max %indices axes [0] : tensor<100xi32> -> tensor<i32>
  %worst = prim.extract %0[0] : tensor<i32>
  %1 = prim.gather %table[%indices] axis 0 : tensor<9x4xf32>, tensor<100xi32> -> tensor<100x4xf32>
  return %1, %worst : tensor<100x4xf32>, i64
}

// Only the small result of large work comes back.
// CHECK-LABEL: func @decide
// CHECK:         prim.map convert({{.+}} -> tensor<i32, #sluice.gpu>
// CHECK-NEXT:    prim.transfer {{.+}} -> tensor<i32>
// CHECK-NEXT:    prim.extract
func.func @decide(%x: tensor<64xf32>) -> i64 {
  %0 = prim.reduce add %x axes [0] : tensor<64xf32> -> tensor<f32>
  %1 = prim.map convert(%0) : (tensor<f32>) -> tensor<i32>
  %2 = prim.extract %1[0] : tensor<i32>
  return %2 : i64
}

// The counter stays on the host, and reaches the kernel as an argument.
// CHECK-LABEL: func @loop
// CHECK:         scf.while {{.+}} : (tensor<i64>, tensor<4xf32, #sluice.gpu>)
// CHECK-NOT:     prim.transfer
// CHECK:           prim.from_scalars %{{.+}} : tensor<i64, #sluice.gpu>
// CHECK-NOT:     prim.transfer
// CHECK:         return
func.func @loop(%rows: tensor<9x4xf32>, %first: tensor<4xf32>) -> tensor<4xf32> {
  %nine = arith.constant 9 : i64
  %one = prim.constant dense<1> : tensor<i64>
  %0:2 = scf.while (%i = %one, %sum = %first) : (tensor<i64>, tensor<4xf32>) -> (tensor<i64>, tensor<4xf32>) {
    %count = prim.extract %i[0] : tensor<i64>
    %goes = arith.cmpi slt, %count, %nine : i64
    scf.condition(%goes) %i, %sum : tensor<i64>, tensor<4xf32>
  } do {
  ^bb0(%i: tensor<i64>, %sum: tensor<4xf32>):
    %row = prim.gather %rows[%i] axis 0 : tensor<9x4xf32>, tensor<i64> -> tensor<4xf32>
    %total = prim.map add(%sum, %row) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    %next = prim.map add(%i, %one) : (tensor<i64>, tensor<i64>) -> tensor<i64>
    scf.yield %next, %total : tensor<i64>, tensor<4xf32>
  }
  return %0#1 : tensor<4xf32>
}

// CHECK-LABEL: func @runtime_ops
// CHECK:         prim.call "random_uniform"({{.+}} : (tensor<i64>, tensor<i64>) -> tensor<64xf32, #sluice.gpu>
// CHECK:         prim.transfer {{.+}} -> tensor<64xf32>
// CHECK:         prim.call "top_k"({{.+}} -> tensor<3xi64, #sluice.gpu>
// CHECK:         prim.call "as_string"({{.+}} : (tensor<64xf32>, tensor<i64>, {{.+}}) -> tensor<64xsi64>
func.func @runtime_ops() -> (tensor<3xi64>, tensor<64xsi64>) {
  %position = prim.load @position : tensor<i64>
  %0 = prim.call "random_uniform"(%position, %position) : (tensor<i64>, tensor<i64>) -> tensor<64xf32>
  %1 = prim.call "top_k"(%0) : (tensor<64xf32>) -> tensor<3xi64>
  %setting = prim.constant dense<0> : tensor<i64>
  %2 = prim.call "as_string"(%0, %setting, %setting, %setting, %setting)
      : (tensor<64xf32>, tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<64xsi64>
  return %1, %2 : tensor<3xi64>, tensor<64xsi64>
}
