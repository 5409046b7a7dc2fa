// RUN: sluice-opt %s --prim-fuse=separate --exec-assign-buffers=guard | FileCheck %s --implicit-check-not=exec.arena

// CHECK:       module attributes {sluice.guarded}
// CHECK-LABEL: func @chain
// CHECK:         %[[FIRST:.+]] = exec.allocate
// CHECK:         exec.launch {{.+}} into %[[FIRST]]
!v = tensor<100xf32>
func.func @chain(%x: !v) -> !v {
  %0 = prim.map exp(%x) : (!v) -> !v
  %1 = prim.map exp(%0) : (!v) -> !v
  return %1 : !v
}
