// RUN: sluice-opt %s --prim-share-concat-inputs | FileCheck %s
// RUN: sluice-opt %s --prim-share-concat-inputs --prim-fuse --prim-join-kernels --exec-assign-buffers | FileCheck %s --check-prefix=MEMORY

// CHECK-LABEL: func @skip
// CHECK:         %[[WIDE:.+]] = prim.concat {{.+}} {spare = array<i64: 1>} : tensor<1024x32xf32>, tensor<1024x32xf32>
// CHECK:         %[[PART:.+]] = prim.slice %[[WIDE]]
// CHECK:         prim.map sqrt(%[[PART]])
// CHECK:         prim.concat %[[PART]],
// MEMORY:        exec.kernel @concat{{.+}}in_place
!part = tensor<1024x32xf32>
func.func @skip(%x: !part) -> tensor<1024x64xf32> {
  %skip = prim.map exp(%x) : (!part) -> !part
  %later = prim.map sqrt(%skip) : (!part) -> !part
  %sums = prim.scan add %later axis 0 : !part -> !part
  %joined = prim.concat %skip, %sums axis 1 : !part, !part -> tensor<1024x64xf32>
  %y = prim.map neg(%joined) : (tensor<1024x64xf32>) -> tensor<1024x64xf32>
  return %y : tensor<1024x64xf32>
}
