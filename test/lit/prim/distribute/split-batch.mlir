// RUN: sluice-opt %s --prim-split-batch=replicas --verify-diagnostics | FileCheck %s
// RUN: sluice-opt %s --prim-split-batch --verify-diagnostics | FileCheck %s --check-prefix=TURNS

// The sum starts to travel at once, and is awaited after the other work, before the use that is not linear.
// CHECK-LABEL: func @gradient
// CHECK:         prim.call "mpi_process"
// CHECK:         prim.matmul {{.+}} : tensor<600x4xf32>, tensor<4x600xf32> -> tensor<600x600xf32>
// CHECK:         prim.call "mpi_reduce_start"
// CHECK:         prim.map exp({{.+}}) -> tensor<4x600xf32>
// CHECK:         prim.call "mpi_reduce_finish"
// CHECK:         prim.map sqrt
// CHECK:         prim.call "mpi_gather"{{.+}} -> tensor<8x600xf32>
// TURNS-LABEL: func @gradient
// TURNS:         %[[FIRST:.+]] = prim.matmul
// TURNS:         %[[SECOND:.+]] = prim.matmul
// TURNS:         %[[SUM:.+]] = prim.map add(%[[FIRST]], %[[SECOND]])
// TURNS:         prim.map sqrt(%[[SUM]])
// TURNS:         prim.concat
func.func @gradient(%x: tensor<8x600xf32>) -> (tensor<600x600xf32>, tensor<8x600xf32>) {
  %t = prim.transpose %x [1, 0] : tensor<8x600xf32> -> tensor<600x8xf32>
  %0 = prim.matmul %t, %x : tensor<600x8xf32>, tensor<8x600xf32> -> tensor<600x600xf32>
  %1 = prim.map sqrt(%0) : (tensor<600x600xf32>) -> tensor<600x600xf32>
  %2 = prim.map exp(%x) : (tensor<8x600xf32>) -> tensor<8x600xf32>
  return %1, %2 : tensor<600x600xf32>, tensor<8x600xf32>
}

// The batch is found again inside a merged axis, and a constant of its size is sliced.
// TURNS-LABEL: func @merged
// TURNS:         prim.reshape {{.+}} : tensor<3x2xf32> -> tensor<6xf32>
// TURNS:         prim.constant dense<[0.0{{.*}}, 1.0{{.*}}, 4.0{{.*}}, 5.0{{.*}}, 8.0{{.*}}, 9.0{{.*}}]> : tensor<6xf32>
// TURNS:         prim.reduce max {{.+}} : tensor<6xf32> -> tensor<f32>
// TURNS:         prim.map max
func.func @merged(%x: tensor<4x3xf32>) -> tensor<f32> {
  %t = prim.transpose %x [1, 0] : tensor<4x3xf32> -> tensor<3x4xf32>
  %flat = prim.reshape %t : tensor<3x4xf32> -> tensor<12xf32>
  %w = prim.constant dense<[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0]> : tensor<12xf32>
  %0 = prim.map mul(%flat, %w) : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xf32>
  %1 = prim.reduce max %0 axes [0] : tensor<12xf32> -> tensor<f32>
  return %1 : tensor<f32>
}

// CHECK-LABEL: func @mixed
// CHECK:         prim.call "mpi_gather"
// CHECK:         prim.scan add {{.+}} -> tensor<8xf32>
func.func @mixed(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = prim.map exp(%x) : (tensor<8xf32>) -> tensor<8xf32>
  // expected-warning @below {{needs the whole batch, because it mixes the examples}}
  %1 = prim.scan add %0 axis 0 : tensor<8xf32> -> tensor<8xf32>
  return %1 : tensor<8xf32>
}

// The first stage starts its second micro-batch before anything comes back from the next.
// TURNS-LABEL: func @pipeline
// TURNS:         prim.map exp
// TURNS:         prim.map sin
// TURNS:         prim.map exp
// TURNS:         prim.map sin
// TURNS-COUNT-2: prim.map cos
func.func @pipeline(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = prim.map exp(%x) {sluice.process = 0} : (tensor<8xf32>) -> tensor<8xf32>
  %1 = prim.map sin(%0) {sluice.process = 1} : (tensor<8xf32>) -> tensor<8xf32>
  %2 = prim.map cos(%1) {sluice.process = 0} : (tensor<8xf32>) -> tensor<8xf32>
  return %2 : tensor<8xf32>
}
