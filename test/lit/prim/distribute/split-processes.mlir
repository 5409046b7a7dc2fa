// RUN: sluice-opt %s --prim-split-processes --prim-verify-transfers | FileCheck %s
// RUN: sluice-opt %s --prim-split-processes=compress | FileCheck %s --check-prefix=BF16

module attributes {sluice.processes = 2 : i64} {
prim.variable saved @count {sluice.process = 1 : i64} : tensor<4xf32>

// One transfer serves both uses. It is sent at once, and received after the work that does not need it.
// CHECK-LABEL: func @cut(
// CHECK:         %[[A:.+]] = prim.map exp
// CHECK:         prim.call "mpi_send"(%{{.+}}, %[[A]])
// CHECK-NOT:     mpi_send
// CHECK:         %[[RESULT:.+]] = prim.call "mpi_receive"
// CHECK:         return %[[RESULT]]
// CHECK-LABEL: func @"cut:1"(%arg0: tensor<4xf32>) attributes {sluice.process = 1
// CHECK:         prim.map neg
// CHECK:         %[[A:.+]] = prim.call "mpi_receive"
// CHECK-NEXT:    prim.map mul(%[[A]],
// CHECK-NEXT:    prim.map add(%[[A]],
// BF16:          "mpi_send"{{.+}} : (tensor<2xi64>, tensor<4xbf16>)
func.func @cut(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = prim.map exp(%x) {sluice.process = 0} : (tensor<4xf32>) -> tensor<4xf32>
  %1 = prim.map neg(%x) {sluice.process = 1} : (tensor<4xf32>) -> tensor<4xf32>
  %2 = prim.map mul(%0, %1) {sluice.process = 1} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %3 = prim.map add(%0, %2) {sluice.process = 1} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %3 : tensor<4xf32>
}

// Each process carries its own variable of the loop, and one receives the predicate in each trip.
// CHECK-LABEL: func @loop(
// CHECK:         scf.while ({{.+}}) : (tensor<4xf32>) -> tensor<4xf32>
// CHECK:           prim.call "mpi_receive"{{.+}} -> tensor<i64>
// CHECK:           scf.condition
// CHECK-LABEL: func @"loop:1"(
// CHECK:         scf.while ({{.+}}) : (tensor<i64>) -> tensor<i64>
// CHECK:           prim.call "mpi_send"
// CHECK:           scf.condition
func.func @loop(%x: tensor<4xf32>, %n: tensor<i64>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : i64
  %one = prim.constant dense<1> : tensor<i64>
  %0:2 = scf.while (%a = %x, %i = %n) : (tensor<4xf32>, tensor<i64>) -> (tensor<4xf32>, tensor<i64>) {
    %left = prim.extract %i[0] : tensor<i64>
    %goes = arith.cmpi sgt, %left, %c0 : i64
    scf.condition(%goes) %a, %i : tensor<4xf32>, tensor<i64>
  } do {
  ^bb0(%a: tensor<4xf32>, %i: tensor<i64>):
    %b = prim.map exp(%a) {sluice.process = 0} : (tensor<4xf32>) -> tensor<4xf32>
    %j = prim.map sub(%i, %one) {sluice.process = 1} : (tensor<i64>, tensor<i64>) -> tensor<i64>
    scf.yield %b, %j : tensor<4xf32>, tensor<i64>
  }
  return %0#0 : tensor<4xf32>
}

// An empty message holds the store back until the other process's check has passed.
// CHECK-LABEL: func @guarded(
// CHECK:         prim.check
// CHECK:         prim.call "mpi_send"(%{{[0-9]+}})
// CHECK-LABEL: func @"guarded:1"(
// CHECK-NOT:     prim.check
// CHECK:         prim.call "mpi_receive"{{.+}} -> ()
// CHECK-NEXT:    prim.store
func.func @guarded(%x: tensor<4xf32>, %indices: tensor<4xi64>) {
  %c0 = arith.constant 0 : i64
  %0 = prim.reduce min %indices axes [0] {sluice.process = 0} : tensor<4xi64> -> tensor<i64>
  %least = prim.extract %0[0] : tensor<i64>
  %holds = arith.cmpi sge, %least, %c0 : i64
  prim.check %holds, invalid_argument "negative"
  prim.store @count, %x {sluice.process = 1} : tensor<4xf32>
  return
}
}
