// RUN: sluice-opt %s --host-generate > %t
// RUN: FileCheck %s < %t
// RUN: FileCheck %s --check-prefix=STRANDS < %t

exec.kernel @neg loop {
^bb0(%x: tensor<4xf32>):
  %0 = prim.map neg(%x) : (tensor<4xf32>) -> tensor<4xf32>
  prim.yield %0 : tensor<4xf32>
}
exec.kernel @abs loop {
^bb0(%x: tensor<4xf32>):
  %0 = prim.map abs(%x) : (tensor<4xf32>) -> tensor<4xf32>
  prim.yield %0 : tensor<4xf32>
}
exec.kernel @exp loop {
^bb0(%x: tensor<4xf32>):
  %0 = prim.map exp(%x) : (tensor<4xf32>) -> tensor<4xf32>
  prim.yield %0 : tensor<4xf32>
}

// The tokens, and not the order, divide a run: the third launch waits for the first, so one thread takes both.
// CHECK-LABEL:   llvm.func internal @entry.apart.part(
// CHECK-NOT:       llvm.call @{{.+}}.launch
// CHECK:           llvm.mlir.addressof @strands.run
// CHECK:           llvm.call @sluice_rt_launch
// STRANDS-LABEL: llvm.func internal @strands.run(
// STRANDS:         scf.if
// STRANDS:           llvm.call @neg.launch
// STRANDS-NOT:     scf.if
// STRANDS:           llvm.call @exp.launch
// STRANDS:         scf.if
// STRANDS:           llvm.call @abs.launch
func.func @apart(%context: !exec.context) attributes {sluice.entry = {name = "apart"}} {
  %x = exec.input %context, 0 : tensor<4xf32>
  %p = exec.output %context, 0 : tensor<4xf32>
  %q = exec.output %context, 1 : tensor<4xf32>
  %r = exec.output %context, 2 : tensor<4xf32>
  %a = exec.launch %context, @neg(%x) into %p {run = 0}
  %b = exec.launch %context, @abs(%x) into %q {run = 0}
  %c = exec.launch %context, @exp(%p) into %r after(%a) {run = 0}
  return
}

// Where tokens join all the launches of a run, they are plain calls.
// CHECK-LABEL: llvm.func internal @entry.joined.part(
// CHECK-NOT:     sluice_rt_launch
// CHECK:         llvm.call @neg.launch
// CHECK-NEXT:    llvm.call @abs.launch
// CHECK-NOT:     sluice_rt_launch
func.func @joined(%context: !exec.context) attributes {sluice.entry = {name = "joined"}} {
  %x = exec.input %context, 0 : tensor<4xf32>
  %p = exec.output %context, 0 : tensor<4xf32>
  %q = exec.output %context, 1 : tensor<4xf32>
  %a = exec.launch %context, @neg(%x) into %p {run = 0}
  %b = exec.launch %context, @abs(%p) into %q after(%a) {run = 0}
  return
}
