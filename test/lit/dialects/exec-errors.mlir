// RUN: sluice-opt %s --split-input-file --verify-diagnostics

exec.kernel @negate loop {
^bb0(%x: tensor<4xf32>):
  %0 = prim.map neg(%x) : (tensor<4xf32>) -> tensor<4xf32>
  prim.yield %0 : tensor<4xf32>
}
func.func @in_place(%context: !exec.context, %x: !exec.buffer) {
  // expected-error @below {{must not write a buffer that it reads}}
  %0 = exec.launch %context, @negate(%x) into %x
  return
}

// -----
func.func @no_kernel(%context: !exec.context, %x: !exec.buffer) {
  // expected-error @below {{needs a kernel @missing}}
  %0 = exec.launch %context, @missing() into %x
  return
}

// -----
func.func @release_of_an_input(%context: !exec.context) {
  %x = exec.input %context, 0 : tensor<4xf32>
  // expected-error @below {{needs a counted buffer}}
  exec.release %context, %x
  return
}

// -----
func.func @unlisted_size(%context: !exec.context) {
  // expected-error @below {{needs 1 dynamic sizes, but has 0}}
  %0 = exec.output %context, 0 : tensor<?xf32>
  return
}
