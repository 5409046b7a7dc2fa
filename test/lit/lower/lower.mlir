// RUN: sluice-opt %s --split-input-file --lower --verify-diagnostics | FileCheck %s

// Constants fold, and the entry records its interface.
// CHECK-LABEL: func @folds
// CHECK-SAME:    sluice.entry = {inputs = [], name = "folds", outputs = ["y" : tensor<2xf32>]}
// CHECK-NEXT:    %[[Y:.+]] = prim.constant dense<[4.000000e+00, 9.000000e+00]>
// CHECK-NEXT:    return %[[Y]]
!f = tensor<*xf32>
graph.func @folds attributes {inputs = [], outputs = ["y"]} {
  %c:2 = graph.node "Const" "c"() {dtype = f32, value = dense<[2.0, 3.0]> : tensor<2xf32>} : () -> !f
  %y:2 = graph.node "Square" "y"(%c#0) {T = f32} : (!f) -> !f
  graph.return (%y#0 : !f)
}

// -----
// A fold that would grow the program is left to run time.
// CHECK-LABEL: func @large_fill
// CHECK:         prim.broadcast {{.+}} : tensor<f32> -> tensor<1000x1000xf32>
!f = tensor<*xf32>
!i = tensor<*xi32>
graph.func @large_fill attributes {inputs = [], outputs = ["y"]} {
  %shape:2 = graph.node "Const" "shape"() {dtype = i32, value = dense<1000> : tensor<2xi32>} : () -> !i
  %c:2 = graph.node "Const" "c"() {dtype = f32, value = dense<2.0> : tensor<f32>} : () -> !f
  %y:2 = graph.node "Fill" "y"(%shape#0, %c#0) {T = f32, index_type = i32} : (!i, !f) -> !f
  graph.return (%y#0 : !f)
}

// -----
// Shapes are scalars: reshaping there and back needs neither a kernel nor a check.
// CHECK-LABEL: func @there_and_back
// CHECK-NOT:     prim.check
// CHECK-NOT:     prim.from_scalars
// CHECK:         prim.map add({{.+}}) : (tensor<?x?x8xf32>, tensor<?x?x8xf32>)
!f = tensor<*xf32>
!i = tensor<*xi32>
graph.func @there_and_back attributes {inputs = ["x"], outputs = ["y"]} {
^bb0(%x: tensor<?x?x8xf32>):
  %rows:2 = graph.node "Const" "rows"() {dtype = i32, value = dense<[-1, 8]> : tensor<2xi32>} : () -> !i
  %flat:2 = graph.node "Reshape" "flat"(%x, %rows#0) {T = f32, Tshape = i32} : (tensor<?x?x8xf32>, !i) -> !f
  %neg:2 = graph.node "Neg" "neg"(%flat#0) {T = f32} : (!f) -> !f
  %shape:2 = graph.node "Shape" "shape"(%x) {T = f32, out_type = i32} : (tensor<?x?x8xf32>) -> !i
  %back:2 = graph.node "Reshape" "back"(%neg#0, %shape#0) {T = f32, Tshape = i32} : (!f, !i) -> !f
  %y:2 = graph.node "AddV2" "y"(%x, %back#0) {T = f32} : (tensor<?x?x8xf32>, !f) -> !f
  graph.return (%y#0 : !f)
}

// -----
// Two unknown sizes are checked, and either may turn out to be 1.
// CHECK-LABEL: func @unknown_sizes
// CHECK:         prim.check {{.+}} "node 'y' (Mul): the sizes {} and {} do not broadcast"
// CHECK-COUNT-2: prim.broadcast {{.+}} stretch [0]
graph.func @unknown_sizes attributes {inputs = ["a", "b"], outputs = ["y"]} {
^bb0(%a: tensor<?xf32>, %b: tensor<?xf32>):
  %y:2 = graph.node "Mul" "y"(%a, %b) {T = f32} : (tensor<?xf32>, tensor<?xf32>) -> tensor<*xf32>
  graph.return (%y#0 : tensor<*xf32>)
}

// -----
// An initializer stores a variable's first value.
// CHECK:       prim.variable saved @":v" {key = "v"} : tensor<f32>
// CHECK-LABEL: func @"<variables>"
// CHECK-SAME:    initializer
// CHECK:         prim.store @":v"
// CHECK-LABEL: func @swap
// CHECK-SAME:    reads_state, writes_state
// CHECK-NEXT:    %[[OLD:.+]] = prim.load @":v"
// CHECK-NEXT:    prim.store @":v", %arg0
// CHECK-NEXT:    return %[[OLD]]
graph.variable @":v" : tensor<f32> = dense<1.0> : tensor<f32>
graph.func @swap attributes {inputs = ["x"], outputs = ["old"]} {
^bb0(%x: tensor<f32>):
  %v:2 = graph.node "VarHandleOp" "v"() {dtype = f32, shape = tensor<!graph.unknown>, container = "", shared_name = "",
      debug_name = "", allowed_devices = []} : () -> tensor<*x!graph.resource>
  %old:2 = graph.node "ReadVariableOp" "old"(%v#0) {dtype = f32} : (tensor<*x!graph.resource>) -> tensor<*xf32>
  %set = graph.node "AssignVariableOp" "set"(%v#0, %x) {dtype = f32, validate_shape = false}
      : (tensor<*x!graph.resource>, tensor<f32>) -> ()
  graph.return (%old#0 : tensor<*xf32>) after(%set)
}

// -----
graph.func @wrong_type attributes {inputs = ["x"], outputs = []} {
^bb0(%x: tensor<2xi32>):
  // expected-error @below {{node 'y' (Neg): input 0 must be float32, but is int32}}
  %y:2 = graph.node "Neg" "y"(%x) {T = f32} : (tensor<2xi32>) -> tensor<*xf32>
  graph.return after(%y#1)
}

// -----
graph.func @missing_attribute attributes {inputs = ["x"], outputs = []} {
^bb0(%x: tensor<2xf32>):
  // expected-error @below {{node 'y' (LeakyRelu): the attribute 'alpha' is not a valid float}}
  %y:2 = graph.node "LeakyRelu" "y"(%x) {T = f32, alpha = "steep"} : (tensor<2xf32>) -> tensor<*xf32>
  graph.return after(%y#1)
}

// -----
graph.func @unknown_rank attributes {inputs = ["x"], outputs = []} {
// expected-error @below {{give its shape, as in --feed 'x=?x?'}}
^bb0(%x: tensor<*xf32>):
  graph.return
}

// -----
// A cache that has been extended, and cut back again, is updated itself.
// CHECK-LABEL: func @updates_cache
// CHECK-NOT:     prim.concat
// CHECK:         prim.scatter %arg1 into %arg0
!f = tensor<*xf32>
!i = tensor<*xi32>
graph.func @updates_cache attributes {inputs = ["cache", "step", "at"], outputs = ["y"]} {
^bb0(%cache: tensor<7x4xf32>, %step: tensor<1x4xf32>, %at: tensor<2xi32>):
  %axis:2 = graph.node "Const" "axis"() {dtype = i32, value = dense<0> : tensor<i32>} : () -> !i
  %sizes:2 = graph.node "Const" "sizes"() {dtype = i32, value = dense<[7, 1]> : tensor<2xi32>} : () -> !i
  %all:2 = graph.node "ConcatV2" "all"(%cache, %step, %axis#0) {N = 2, T = f32, Tidx = i32} : (tensor<7x4xf32>, tensor<1x4xf32>, !i) -> !f
  %parts:3 = graph.node "SplitV" "parts"(%all#0, %sizes#0, %axis#0) {T = f32, Tlen = i32, num_split = 2} : (!f, !i, !i) -> (!f, !f)
  %y:2 = graph.node "XlaDynamicUpdateSlice" "y"(%parts#0, %parts#1, %at) {T = f32, Tindices = i32} : (!f, !f, tensor<2xi32>) -> !f
  graph.return (%y#0 : !f)
}
