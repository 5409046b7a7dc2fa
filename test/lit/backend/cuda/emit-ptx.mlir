// REQUIRES: cuda
// RUN: sluice-opt %s --cuda-generate --cuda-lower-to-nvvm --cuda-emit-ptx=gpu=sm_90 | FileCheck %s

// CHECK:      sluice.gpu = "sm_90"
// CHECK-SAME: .target sm_90
// CHECK-SAME: .entry vectors
// CHECK-SAME: ld.global.nc.v4
// CHECK-SAME: ex2.approx.ftz.f32
// CHECK-SAME: st.global.v4
// CHECK-NOT:  gpu.module
exec.kernel @vectors loop {
^bb0(%x: tensor<1000xf32, #sluice.gpu>):
  %0 = prim.map exp(%x) : (tensor<1000xf32, #sluice.gpu>) -> tensor<1000xf32, #sluice.gpu>
  prim.yield %0 : tensor<1000xf32, #sluice.gpu>
}
