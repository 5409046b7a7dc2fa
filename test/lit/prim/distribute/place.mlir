// RUN: sluice-opt %s --prim-place="devices=cpu:0,cpu:1" | FileCheck %s
// RUN: sluice-opt %s --prim-place="devices=cpu:0,cpu:1 stages" | FileCheck %s --check-prefix=STAGES
// RUN: sluice-opt %s --prim-place="devices=cpu:0,gpu:0 rules=weights=cpu:0" | FileCheck %s --check-prefix=GPU

// CHECK: module attributes {{.+}}sluice.processes = 2
// GPU-NOT: sluice.process

// The variable goes with the op that first reads it, and its update follows.
// CHECK: prim.variable saved @weights {sluice.process = 1 : i64}
// GPU:   prim.variable saved @weights {sluice.on_host}
prim.variable saved @weights : tensor<512x512xf32>

// CHECK-LABEL: func @side_by_side
// CHECK:         prim.matmul %arg0, %arg0 {sluice.process = 0 : i64}
// CHECK:         prim.load @weights {sluice.process = 1 : i64}
// CHECK:         prim.transpose %arg0 [1, 0] :
// CHECK:         prim.matmul {{.+}} {sluice.process = 1 : i64}
// CHECK:         prim.map sub({{.+}}) {sluice.process = 1 : i64}
// CHECK:         prim.store @weights, {{.+}} {sluice.process = 1 : i64}
// GPU:           prim.matmul %arg0, %arg0 :
// GPU:           prim.map sub({{.+}}) {sluice.on_host}
func.func @side_by_side(%x: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %0 = prim.matmul %x, %x : tensor<512x512xf32>, tensor<512x512xf32> -> tensor<512x512xf32>
  %w = prim.load @weights : tensor<512x512xf32>
  %t = prim.transpose %x [1, 0] : tensor<512x512xf32> -> tensor<512x512xf32>
  %1 = prim.matmul %t, %w : tensor<512x512xf32>, tensor<512x512xf32> -> tensor<512x512xf32>
  %2 = prim.map sub(%w, %0) : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>
  prim.store @weights, %2 : tensor<512x512xf32>
  return %1 : tensor<512x512xf32>
}

// A chain gains nothing from a cut, unless it is to be a pipeline.
// CHECK-LABEL:  func @chain
// CHECK-COUNT-2:  {sluice.process = 0 : i64}
// STAGES-LABEL: func @chain
// STAGES-NEXT:    {sluice.process = 0 : i64}
// STAGES-NEXT:    {sluice.process = 1 : i64}
func.func @chain(%x: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %0 = prim.matmul %x, %x : tensor<512x512xf32>, tensor<512x512xf32> -> tensor<512x512xf32>
  %1 = prim.matmul %0, %x : tensor<512x512xf32>, tensor<512x512xf32> -> tensor<512x512xf32>
  return %1 : tensor<512x512xf32>
}
