// RUN: sluice-opt %s --split-input-file --graph-check-file-access --verify-diagnostics | FileCheck %s

// A name that is fed is the caller's.
// CHECK-LABEL: @given
// CHECK-NOT:   _folders
!s = tensor<*x!graph.string>
graph.func @given attributes {inputs = ["name"], outputs = ["y"]} {
^bb0(%name: !s):
  %y:2 = graph.node "ReadFile" "y"(%name) {} : (!s) -> !s
  graph.return (%y#0 : !s)
}

// -----
// One that the graph computes is kept to the working folder.
// CHECK-LABEL: @made
// CHECK:       "ReadFile" {{.*}}_folders = ["."]
!s = tensor<*x!graph.string>
!i = tensor<*xi32>
graph.func @made attributes {inputs = ["number"], outputs = ["y"]} {
^bb0(%number: !i):
  %name:2 = graph.node "AsString" "name"(%number) {} : (!i) -> !s
  %same:2 = graph.node "Identity" "same"(%name#0) {} : (!s) -> !s
  // expected-warning @below {{node 'y' (ReadFile) opens files that the model names itself}}
  %y:2 = graph.node "ReadFile" "y"(%same#0) {} : (!s) -> !s
  graph.return (%y#0 : !s)
}

// -----
!s = tensor<*x!graph.string>
graph.func @writes attributes {inputs = ["text"], outputs = []} {
^bb0(%text: !s):
  // expected-error @below {{it writes files; if you trust the model, add --allow-file-writes}}
  %print = graph.node "PrintV2" "print"(%text) {output_stream = "file://log"} : (!s) -> ()
  graph.return after(%print)
}

// -----
!s = tensor<*x!graph.string>
graph.func @outside attributes {inputs = [], outputs = ["y"]} {
  %name:2 = graph.node "Const" "name"() {value = dense<"../absent"> : tensor<!graph.string>} : () -> !s
  // expected-error @below {{it reads '../absent', which is outside the model's folder and the working folder}}
  %y:2 = graph.node "ReadFile" "y"(%name#0) {} : (!s) -> !s
  graph.return (%y#0 : !s)
}
