// RUN: sluice-opt %s --prim-fuse=separate=true | sluice-opt --prim-find-strands > %t
// RUN: FileCheck %s < %t
// RUN: sluice-opt %t --exec-assign-buffers | FileCheck %s --check-prefix=PLAN

// The sum needs both strands, and comes after them. Neither takes over memory from the other.
// CHECK-LABEL:   func @towers
// CHECK-COUNT-4:   prim.fusion loop {run = 0 : i64}
// CHECK:           prim.fusion loop :
// PLAN-LABEL:    func @towers
// PLAN:            exec.arena {{.+}} {live = 128000 : i64}
// PLAN:            %[[EXP:.+]] = exec.launch {{.+}} into %{{[a-z_0-9]+}} {run = 0 : i64}
// PLAN:            exec.launch {{.+}} after(%[[EXP]]) {run = 0 : i64}
// PLAN:            %[[TANH:.+]] = exec.launch {{.+}} into %{{[a-z_0-9]+}} {run = 0 : i64}
// PLAN:            exec.launch {{.+}} after(%[[TANH]]) {run = 0 : i64}
func.func @towers(%x: tensor<8000xf32>) -> tensor<8000xf32> {
  %0 = prim.map exp(%x) : (tensor<8000xf32>) -> tensor<8000xf32>
  %1 = prim.map exp(%0) : (tensor<8000xf32>) -> tensor<8000xf32>
  %2 = prim.map tanh(%x) : (tensor<8000xf32>) -> tensor<8000xf32>
  %3 = prim.map tanh(%2) : (tensor<8000xf32>) -> tensor<8000xf32>
  %4 = prim.map add(%1, %3) : (tensor<8000xf32>, tensor<8000xf32>) -> tensor<8000xf32>
  return %4 : tensor<8000xf32>
}

// CHECK-LABEL: func @not_worth_a_thread
// CHECK-NOT:     run =
func.func @not_worth_a_thread(%x: tensor<80xf32>) -> (tensor<80xf32>, tensor<80xf32>) {
  %0 = prim.map exp(%x) : (tensor<80xf32>) -> tensor<80xf32>
  %1 = prim.map tanh(%x) : (tensor<80xf32>) -> tensor<80xf32>
  return %0, %1 : tensor<80xf32>, tensor<80xf32>
}
