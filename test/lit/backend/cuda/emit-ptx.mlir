// REQUIRES: cuda
// RUN: sluice-opt %s --host-generate --cuda-lower-to-nvvm --cuda-emit-ptx | FileCheck %s
// RUN: sluice-opt %s --sluice-codegen | FileCheck %s

// CHECK:      sluice.ptx =
// CHECK-SAME: .target sm_90
// CHECK-SAME: .entry vectors
// CHECK-SAME: ld.global.nc.v4
// CHECK-SAME: ex2.approx.ftz.f32
// CHECK-SAME: st.global.v4
// CHECK-SAME: sluice.target = #sluice.target<{{.*}}gpu = "sm_90"
// CHECK-NOT:  gpu.module
module attributes {sluice.target = #sluice.target<gpu = "sm_90">} {
exec.kernel @vectors loop {
^bb0(%x: tensor<1000xf32, #sluice.gpu>):
  %0 = prim.map exp(%x) : (tensor<1000xf32, #sluice.gpu>) -> tensor<1000xf32, #sluice.gpu>
  prim.yield %0 : tensor<1000xf32, #sluice.gpu>
}
}
