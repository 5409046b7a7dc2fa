// RUN: sluice-opt %s --exec-delay-launches | FileCheck %s

exec.kernel @negate loop {
^bb0(%x: tensor<4xf32>):
  %0 = prim.map neg(%x) : (tensor<4xf32>) -> tensor<4xf32>
  prim.yield %0 : tensor<4xf32>
}

// Launches that no token orders change places.
// CHECK-LABEL: func @independent
// CHECK-NEXT:    into %arg3
// CHECK-NEXT:    into %arg2
// CHECK-NEXT:    return
func.func @independent(%context: !exec.context, %x: !exec.buffer, %p: !exec.buffer, %q: !exec.buffer) {
  %a = exec.launch %context, @negate(%x) into %p
  %b = exec.launch %context, @negate(%x) into %q
  return
}

// CHECK-LABEL: func @ordered
// CHECK-NEXT:    into %arg2
// CHECK-NEXT:    into %arg3
func.func @ordered(%context: !exec.context, %x: !exec.buffer, %p: !exec.buffer, %q: !exec.buffer) {
  %a = exec.launch %context, @negate(%x) into %p
  %b = exec.launch %context, @negate(%p) into %q after(%a)
  return
}

// Only tokens count: a read that lacks one comes to stand before the launch that fills its buffer.
// CHECK-LABEL: func @missing_token
// CHECK-NEXT:    into %arg2
// CHECK-NEXT:    exec.read %arg2
// CHECK-NEXT:    exec.read %arg3
// CHECK-NEXT:    into %arg3
func.func @missing_token(%context: !exec.context, %x: !exec.buffer, %p: !exec.buffer, %q: !exec.buffer) {
  %a = exec.launch %context, @negate(%x) into %p
  %b = exec.launch %context, @negate(%x) into %q
  %0 = exec.read %p[0] after(%a) : i32
  %1 = exec.read %q[0] : i32
  return
}

// A branch waits for all that precedes it.
// CHECK-LABEL: func @branch
// CHECK-NEXT:    into %arg2
// CHECK-NEXT:    scf.if
func.func @branch(%context: !exec.context, %x: !exec.buffer, %p: !exec.buffer, %holds: i1) {
  %a = exec.launch %context, @negate(%x) into %p
  scf.if %holds {
    %0 = exec.read %p[0] : i32
  }
  return
}
