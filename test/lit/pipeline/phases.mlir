// RUN: sluice-opt %s --sluice-specialize | FileCheck %s --check-prefix=CPU
// RUN: sed 's/cpu = "x86-64-v3"/gpu = "sm_80"/' %s | sluice-opt --sluice-specialize | FileCheck %s --check-prefix=GPU
// RUN: sluice-opt %s --sluice-specialize --sluice-fuse --sluice-schedule | FileCheck %s --check-prefix=PLAN

// The module's target decides which passes a phase has, and the module records the last phase that has run.
// CPU:  sluice.phase = "specialize"
// CPU:  prim.pack %arg1
// GPU:  sluice.phase = "specialize"
// GPU:  prim.matmul %arg0, %arg1 {algorithm = #prim.algorithm<libraryGemm>} : tensor<2048x2048xf32, #sluice.gpu>
// PLAN: sluice.phase = "schedule"
// PLAN: exec.launch %{{.+}}, @matmul
!m = tensor<2048x2048xf32>
module attributes {sluice.target = #sluice.target<cpu = "x86-64-v3">} {
  func.func @main(%x: !m, %w: !m) -> !m {
    %0 = prim.matmul %x, %w : !m, !m -> !m
    return %0 : !m
  }
}
