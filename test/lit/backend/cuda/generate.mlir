// RUN: sluice-opt %s --host-generate > %t
// RUN: FileCheck %s < %t
// RUN: sluice-opt %t --cuda-lower-to-nvvm | FileCheck %s --check-prefix=NVVM
// RUN: sed 's/gpu = "sm_80"/cpu = "x86-64"/' %s | not sluice-opt --host-generate 2>&1 | FileCheck %s --check-prefix=CPU

// CPU: 'exec.kernel' op is for a GPU

// CHECK: sluice.cuda_source = "#include \22Scan.cu\22\0ASCAN(add, int32)"
// CHECK: gpu.module @kernels
module attributes {sluice.target = #sluice.target<gpu = "sm_80">} {

// A thread takes 16 bytes, and functions come from libdevice.
// CHECK-LABEL:   llvm.func @vectors({{.+}}llvm.noalias{{.+}} nvvm.kernel
// CHECK:           gpu.block_id x upper_bound 2
// CHECK:           llvm.load {{.+}} {alignment = 16 : i64} : !llvm.ptr -> vector<4xf32>
// CHECK-COUNT-4:   llvm.call @__nv_expf
// CHECK:           llvm.store {{.+}} {alignment = 16 : i64} : vector<4xf32>
// NVVM-LABEL:    llvm.func @vectors
// NVVM:            nvvm.read.ptx.sreg.ctaid.x
exec.kernel @vectors loop {
^bb0(%x: tensor<1000xf32, #sluice.gpu>):
  %0 = prim.map exp(%x) : (tensor<1000xf32, #sluice.gpu>) -> tensor<1000xf32, #sluice.gpu>
  prim.yield %0 : tensor<1000xf32, #sluice.gpu>
}

// Two warps share a row: each shuffles, and then they meet in shared memory.
// CHECK-LABEL:   llvm.func @sums(
// CHECK-COUNT-5:   gpu.shuffle xor
// CHECK:           llvm.mlir.addressof @sums_shared
// CHECK:           gpu.barrier
// NVVM-LABEL:    llvm.func @sums(
// NVVM:            nvvm.shfl.sync bfly
// NVVM:            nvvm.barrier
exec.kernel @sums rows {
^bb0(%x: tensor<6x256xf32, #sluice.gpu>):
  %0 = prim.reduce add %x axes [1] : tensor<6x256xf32, #sluice.gpu> -> tensor<6xf32, #sluice.gpu>
  prim.yield %0 : tensor<6xf32, #sluice.gpu>
}

// The library adds the bias itself, so there is no kernel.
// CHECK-LABEL: llvm.func internal @dense.launch
// CHECK:         llvm.call @sluice_gpu_multiply(%arg0, %{{.+}}, %arg1, %arg2, %arg3, %{{.+}}, %arg4)
// CHECK-NEXT:    llvm.call @sluice_gpu_is_ok
exec.kernel @dense cublas {
^bb0(%x: tensor<8x4xf32, #sluice.gpu>, %w: tensor<4x6xf32, #sluice.gpu>, %bias: tensor<6xf32, #sluice.gpu>):
  %0 = prim.matmul %x, %w {algorithm = #prim.algorithm<libraryGemm>} : tensor<8x4xf32, #sluice.gpu>, tensor<4x6xf32, #sluice.gpu> -> tensor<8x6xf32, #sluice.gpu>
  %1 = prim.broadcast %bias axes [1] stretch [] : tensor<6xf32, #sluice.gpu> -> tensor<8x6xf32, #sluice.gpu>
  %2 = prim.map add(%0, %1) : (tensor<8x6xf32, #sluice.gpu>, tensor<8x6xf32, #sluice.gpu>) -> tensor<8x6xf32, #sluice.gpu>
  prim.yield %2 : tensor<8x6xf32, #sluice.gpu>
}

// CHECK-LABEL: llvm.func internal @running.launch
// CHECK:         llvm.call @sluice_gpu_launch
// CHECK:         llvm.call @sluice_gpu_scan
exec.kernel @running scan {
^bb0(%x: tensor<5000xi32, #sluice.gpu>):
  %0 = prim.scan add %x axis 0 : tensor<5000xi32, #sluice.gpu> -> tensor<5000xi32, #sluice.gpu>
  prim.yield %0 : tensor<5000xi32, #sluice.gpu>
}
}
