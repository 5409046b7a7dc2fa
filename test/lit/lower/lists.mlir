// RUN: sluice-opt %s --lower | FileCheck %s

!f = tensor<*xf32>
!i = tensor<*xi32>
!list = tensor<*x!graph.variant>

// A loop carries a list as one value. The file gives no shape for the items, so it comes from what is pushed.
// CHECK-LABEL: func @collects
// CHECK:         %[[EMPTY:.+]] = prim.call "list_new"
// CHECK:         %[[FULL:.+]] = scf.while (%{{.+}} = %[[EMPTY]]) : (tensor<!prim.list>) -> tensor<!prim.list>
// CHECK:           %[[LONGER:.+]] = prim.call "list_push"(%{{.+}}, %arg0)
// CHECK:           scf.yield %[[LONGER]]
// CHECK:         prim.call "list_gather"(%[[FULL]],
// CHECK:         return %{{.+}} : tensor<?x3xf32>
graph.func @collects attributes {inputs = ["x", "p"], outputs = ["y"]} {
^bb0(%x: tensor<3xf32>, %p: tensor<i1>):
  %any:2 = graph.node "Const" "any"() {dtype = i32, value = dense<-1> : tensor<i32>} : () -> !i
  %empty:2 = graph.node "EmptyTensorList" "empty"(%any#0, %any#0) {element_dtype = f32, shape_type = i32} : (!i, !i) -> !list
  %full = graph.while(%empty#0) : (!list) -> !list {
  ^bb0(%list: !list):
    graph.yield %p, %list : tensor<i1>, !list
  } do {
  ^bb0(%list: !list):
    %longer:2 = graph.node "TensorListPushBack" "longer"(%list, %x) {element_dtype = f32} : (!list, tensor<3xf32>) -> !list
    graph.yield %longer#0 : !list
  }
  %y:2 = graph.node "TensorListStack" "y"(%full, %any#0) {element_dtype = f32, num_elements = -1} : (!list, !i) -> !f
  graph.return (%y#0 : !f)
}

// Items that differ in a size make that size dynamic for whoever reads the list.
// CHECK-LABEL:   func @ragged
// CHECK-COUNT-2:   prim.call "list_push"
// CHECK:           prim.call "list_get"
// CHECK:           return %{{.+}} : tensor<?x3xf32>
graph.func @ragged attributes {inputs = ["a", "b", "index"], outputs = ["y"]} {
^bb0(%a: tensor<2x3xf32>, %b: tensor<5x3xf32>, %index: tensor<i32>):
  %any:2 = graph.node "Const" "any"() {dtype = i32, value = dense<-1> : tensor<i32>} : () -> !i
  %empty:2 = graph.node "EmptyTensorList" "empty"(%any#0, %any#0) {element_dtype = f32, shape_type = i32} : (!i, !i) -> !list
  %one:2 = graph.node "TensorListPushBack" "one"(%empty#0, %a) {element_dtype = f32} : (!list, tensor<2x3xf32>) -> !list
  %two:2 = graph.node "TensorListPushBack" "two"(%one#0, %b) {element_dtype = f32} : (!list, tensor<5x3xf32>) -> !list
  %y:2 = graph.node "TensorListGetItem" "y"(%two#0, %index, %any#0) {element_dtype = f32} : (!list, tensor<i32>, !i) -> !f
  graph.return (%y#0 : !f)
}
