// RUN: sluice-opt %s --prim-verify-transfers --split-input-file --verify-diagnostics

func.func @each_waits_first() attributes {sluice.process = 0} {
  %first = prim.constant dense<[0, 1]> : tensor<2xi64>
  %second = prim.constant dense<[1, 1]> : tensor<2xi64>
  prim.call "mpi_receive"(%second) : (tensor<2xi64>) -> ()
  // expected-error @below {{transfer 0 is sent after the wait for transfer 1}}
  prim.call "mpi_send"(%first) : (tensor<2xi64>) -> ()
  return
}

// -----
func.func @no_sender() attributes {sluice.process = 0} {
  %header = prim.constant dense<[0, 1]> : tensor<2xi64>
  // expected-error @below {{transfer 0 has only one end}}
  prim.call "mpi_receive"(%header) : (tensor<2xi64>) -> ()
  return
}

// -----
func.func @sends_sometimes(%condition: i1) attributes {sluice.process = 0} {
  %header = prim.constant dense<[0, 1]> : tensor<2xi64>
  scf.if %condition {
    prim.call "mpi_send"(%header) : (tensor<2xi64>) -> ()
  } {sluice.control_flow_id = 0}
  return
}

func.func @receives_always() attributes {sluice.process = 1} {
  %header = prim.constant dense<[0, 0]> : tensor<2xi64>
  // expected-error @below {{the ends of transfer 0 differ}}
  prim.call "mpi_receive"(%header) : (tensor<2xi64>) -> ()
  return
}

// -----
func.func @never_started() {
  %header = prim.constant dense<[3, 0]> : tensor<2xi64>
  // expected-error @below {{reduction 3 is awaited before it has started}}
  %0 = prim.call "mpi_reduce_finish"(%header) {allocates} : (tensor<2xi64>) -> tensor<4xf32>
  return
}
