// RUN: sluice-opt %s --prim-recycle-strings | sluice-opt | FileCheck %s

!text = tensor<si64>

// CHECK-LABEL: func @append
// CHECK:         %[[SCOPE:.+]] = prim.call "strings_open"
// CHECK:         scf.while (%[[TEXT:.+]] = %arg0)
// CHECK:           prim.call "strings_are_due"(%[[SCOPE]])
// CHECK:           %[[KEPT:.+]] = scf.if
// CHECK:             prim.call "strings_recycle"(%[[SCOPE]], %[[TEXT]])
// CHECK:           scf.condition(%arg1) %[[KEPT]]
func.func @append(%first: !text, %go: i1) -> !text {
  %0 = scf.while (%text = %first) : (!text) -> !text {
    scf.condition(%go) %text : !text
  } do {
  ^bb0(%text: !text):
    %next = prim.call "string_strip"(%text) : (!text) -> !text
    scf.yield %next : !text
  }
  return %0 : !text
}

// CHECK-LABEL: func @only_moves
// CHECK-NOT:     prim.call
func.func @only_moves(%first: !text, %go: i1) -> !text {
  %0 = scf.while (%text = %first) : (!text) -> !text {
    scf.condition(%go) %text : !text
  } do {
  ^bb0(%text: !text):
    scf.yield %first : !text
  }
  return %0 : !text
}
