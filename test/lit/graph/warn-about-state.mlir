// RUN: sluice-opt %s --split-input-file --graph-warn-about-state --verify-diagnostics

!f = tensor<*xf32>
// expected-warning @below {{entry 'read' reads the variable 'v', which nothing fills}}
graph.variable @":v" : tensor<f32>
graph.func @read attributes {inputs = [], outputs = ["y"]} {
  %v:2 = graph.node "VariableV2" "v"() {dtype = f32} : () -> !f
  %y:2 = graph.node "Neg" "y"(%v#0) {} : (!f) -> !f
  graph.return (%y#0 : !f)
}

// -----
!f = tensor<*xf32>
!i = tensor<*xi32>
graph.variable @":w" : tensor<f32> = dense<1.0> : tensor<f32>
graph.variable @":count" : tensor<i32> = dense<1> : tensor<i32>
graph.func @train attributes {inputs = [], outputs = []} {
  %w:2 = graph.node "VariableV2" "w"() {dtype = f32} : () -> !f
  %count:2 = graph.node "VariableV2" "count"() {dtype = i32} : () -> !i
  %rate:2 = graph.node "Cast" "rate"(%count#0) {} : (!i) -> !f
  // expected-warning @below {{depends on the step variable 'count', which no entry advances}}
  %update:2 = graph.node "ApplyGradientDescent" "update"(%w#0, %rate#0, %w#0) {} : (!f, !f, !f) -> !f
  graph.return after(%update#1)
}
