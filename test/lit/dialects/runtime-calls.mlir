// RUN: sluice-opt %s --split-input-file --verify-diagnostics

// A signature in sluice_ops.def may make a tensor optional, or repeat it.
func.func @fitting(%header: tensor<2xi64>, %x: tensor<4xf32>) {
  prim.call "mpi_send"(%header) : (tensor<2xi64>) -> ()
  prim.call "mpi_send"(%header, %x) : (tensor<2xi64>, tensor<4xf32>) -> ()
  %0:2 = prim.call "splits_to_indices"(%header, %header, %header)
      : (tensor<2xi64>, tensor<2xi64>, tensor<2xi64>) -> (tensor<1x3xi64>, tensor<3xi64>)
  return
}

// -----
// The types choose the GPU's version of an op, which has no name of its own.
func.func @unknown_callee(%x: tensor<4xf32>) {
  // expected-error @below {{calls 'gpu_top_k', which the runtime does not have}}
  %0 = prim.call "gpu_top_k"(%x) : (tensor<4xf32>) -> tensor<2xi64>
  return
}

// -----
func.func @too_few_inputs(%key: tensor<i64>) {
  // expected-error @below {{does not fit the signature of 'random_uniform', which is number number i64? -> number}}
  %0 = prim.call "random_uniform"(%key) : (tensor<i64>) -> tensor<4xf32>
  return
}

// -----
func.func @too_many_inputs(%header: tensor<2xi64>, %x: tensor<4xf32>) {
  // expected-error @below {{does not fit the signature of 'mpi_send'}}
  prim.call "mpi_send"(%header, %x, %x) : (tensor<2xi64>, tensor<4xf32>, tensor<4xf32>) -> ()
  return
}

// -----
func.func @number_for_a_string(%x: tensor<i64>) {
  // expected-error @below {{does not fit the signature of 'string_strip', which is string -> string}}
  %0 = prim.call "string_strip"(%x) : (tensor<i64>) -> tensor<si64>
  return
}

// -----
func.func @wrong_result(%context: !exec.context, %x: !exec.buffer, %y: !exec.buffer) {
  // expected-error @below {{does not fit the signature of 'top_k', which is number -> i64}}
  %0 = exec.call %context, "top_k"(%x) into(%y) : (tensor<4xf32>) -> tensor<2xi32>
  return
}
