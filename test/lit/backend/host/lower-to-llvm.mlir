// RUN: sluice-opt %s --host-lower-to-llvm | FileCheck %s --implicit-check-not=math. --implicit-check-not=scf. \
// RUN:   --implicit-check-not=llvm.call --implicit-check-not='llvm.intr.fma('

// exp becomes a polynomial whose multiply-adds need not be fused, so no processor calls libm for it.
// CHECK-LABEL: llvm.func @repeat_exp
// CHECK:         llvm.cond_br
// CHECK:         llvm.intr.fmuladd
llvm.func @repeat_exp(%x: vector<8xf32>, %n: i64) -> vector<8xf32> {
  %c1 = arith.constant 1 : i64
  %0 = scf.for %i = %c1 to %n step %c1 iter_args(%value = %x) -> vector<8xf32> : i64 {
    %1 = math.exp %value : vector<8xf32>
    scf.yield %1 : vector<8xf32>
  }
  llvm.return %0 : vector<8xf32>
}
