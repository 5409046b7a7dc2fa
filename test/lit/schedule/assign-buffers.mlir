// RUN: sluice-opt %s --split-input-file --prim-fuse=separate --exec-assign-buffers | FileCheck %s

// Two buffers serve a chain, equal fusions share a kernel, and the last one writes the caller's output.
// CHECK-LABEL: func @chain
// CHECK:         %[[BYTES:.+]] = arith.constant 896
// CHECK-NEXT:    exec.arena %arg0, 0, %[[BYTES]]
// CHECK:         %[[FIRST:.+]] = exec.launch %arg0, @loop.0(%input)
// CHECK:         %[[SECOND:.+]] = exec.launch %arg0, @loop.0({{.+}} after(%[[FIRST]])
// CHECK:         exec.launch %arg0, @loop.0({{.+}} after(%[[SECOND]])
// CHECK:         exec.output %arg0, 0 : tensor<10x10xf32>
// CHECK-NEXT:    exec.launch %arg0, @loop.0({{.+}} into %output
// CHECK-NEXT:    return
// CHECK:       exec.kernel @loop.0
// CHECK-NOT:   exec.kernel
!v = tensor<100xf32>
func.func @chain(%x: !v) -> tensor<10x10xf32> {
  %0 = prim.map exp(%x) : (!v) -> !v
  %1 = prim.map exp(%0) : (!v) -> !v
  %2 = prim.map exp(%1) : (!v) -> !v
  %3 = prim.map exp(%2) : (!v) -> !v
  %4 = prim.reshape %3 : !v -> tensor<10x10xf32>
  return %4 : tensor<10x10xf32>
}

// -----
// A size that is known at the start goes in the second arena; one that is read from a tensor is counted.
// CHECK-LABEL: func @dynamic
// CHECK:         %[[X:.+]], %[[N:.+]] = exec.input %arg0, 0 : tensor<?xi64>
// CHECK:         exec.bytes tensor<?xi64>[%[[N]]]
// CHECK:         exec.arena %arg0, 1
// CHECK:         %[[COUNT:.+]] = exec.read
// CHECK-NEXT:    %[[BYTES:.+]] = exec.bytes tensor<?xi64>[%[[COUNT]]]
// CHECK-NEXT:    %[[BUFFER:.+]] = exec.allocate %arg0, %[[BYTES]]
// CHECK:         %[[READER:.+]] = exec.launch {{.+}}(%[[BUFFER]])
// CHECK-NEXT:    exec.release %arg0, %[[BUFFER]] after(%[[READER]])
!v = tensor<?xi64>
func.func @dynamic(%input: !v) -> tensor<i64> {
  %n = prim.dim %input axis 0 : !v
  %x = prim.reshape %input : !v -> !v[%n]
  %0 = prim.map abs(%x) : (!v) -> !v[%n]
  %1 = prim.reduce add %0 axes [0] : !v -> tensor<i64>
  %count = prim.extract %1[0] : tensor<i64>
  %2 = prim.iota : !v[%count]
  %3 = prim.scan add %2 axis 0 : !v -> !v[%count]
  %4 = prim.reduce add %3 axes [0] : !v -> tensor<i64>
  return %4 : tensor<i64>
}

// -----
// A variable takes a kernel's buffer as it is. The same value as an output, and an input, are copied.
// CHECK-LABEL: func @handing_over
// CHECK:         %[[BUFFER:.+]] = exec.allocate
// CHECK-NEXT:    %[[DONE:.+]] = exec.launch {{.+}} into %[[BUFFER]]
// CHECK-NEXT:    exec.store %arg0, @v, %[[BUFFER]] after(%[[DONE]])
// CHECK:         exec.launch %arg0, @[[COPY:loop.[0-9]+]](%[[BUFFER]]) into %output
// CHECK:         exec.launch %arg0, @[[COPY]](%input) into %output
!v = tensor<4xf32>
prim.variable saved @v : !v
func.func @handing_over(%x: !v) -> (!v, !v) {
  %0 = prim.map neg(%x) : (!v) -> !v
  prim.store @v, %0 : !v
  return %0, %x : !v, !v
}
