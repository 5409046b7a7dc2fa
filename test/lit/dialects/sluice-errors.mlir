// RUN: sluice-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{has the unknown attribute "sluice.traget"}}
module attributes {sluice.traget = #sluice.target<cpu = "x86-64">} {}

// -----
// expected-error @below {{has a malformed attribute "sluice.target"}}
module attributes {sluice.target = "x86-64"} {}

// -----
// expected-error @below {{has a malformed attribute "sluice.entry"}}
func.func @main() attributes {sluice.entry = "main"} {
  return
}

// -----
func.func @on_an_op(%x: tensor<4xf32>) {
  // expected-error @below {{has a malformed attribute "sluice.process"}}
  %0 = prim.map neg(%x) {sluice.process = "first"} : (tensor<4xf32>) -> tensor<4xf32>
  return
}
