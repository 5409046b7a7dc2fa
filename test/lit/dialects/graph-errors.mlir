// RUN: sluice-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{must name each input and output of an entry}}
graph.func @main attributes {inputs = ["x"], outputs = []} {
  graph.return
}

// -----
graph.func @main {
  // expected-error @below {{cannot be part of a graph}}
  %0 = arith.constant 1 : i64
  graph.return
}

// -----
// expected-error @below {{needs one fetch for each output}}
graph.request "main" inputs [] feeds [] shapes [] outputs ["y"] fetches [] targets []
