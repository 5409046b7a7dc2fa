// RUN: sluice-opt %s --split-input-file --verify-diagnostics

func.func @unlisted_size() {
  // expected-error @below {{must list the 1 dynamic sizes of its result}}
  %0 = prim.iota : tensor<?xi64>
  return
}

// -----
func.func @argument_without_sizes(%x: tensor<?xf32>, %n: i64) {
  // expected-error @below {{has an operand with unknown sizes}}
  %0 = prim.map neg(%x) : (tensor<?xf32>) -> tensor<?xf32>[%n]
  return
}

// -----
func.func @implicit_broadcast(%x: tensor<3xf32>, %y: tensor<1xf32>) {
  // expected-error @below {{needs operands of the result's shape}}
  %0 = prim.map add(%x, %y) : (tensor<3xf32>, tensor<1xf32>) -> tensor<3xf32>
  return
}

// -----
func.func @integer_exp(%x: tensor<3xi32>) {
  // expected-error @below {{exp is not defined on these element types}}
  %0 = prim.map exp(%x) : (tensor<3xi32>) -> tensor<3xi32>
  return
}

// -----
func.func @reduce_with_sub(%x: tensor<3xf32>) {
  // expected-error @below {{cannot combine 'f32' with sub}}
  %0 = prim.reduce sub %x axes [0] : tensor<3xf32> -> tensor<f32>
  return
}

// -----
func.func @repeated_axis(%x: tensor<2x2xf32>) {
  // expected-error @below {{must name each of 2 axes once, but has [0, 0]}}
  %0 = prim.transpose %x [0, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  return
}

// -----
func.func @inner_sizes(%x: tensor<2x3xf32>) {
  // expected-error @below {{cannot multiply [2,3] by [2,3]}}
  %0 = prim.matmul %x, %x : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<2x3xf32>
  return
}

// -----
func.func @groups(%x: tensor<1x8x4xf32>, %w: tensor<3x2x6xf32>) {
  // expected-error @below {{do not agree with its filter and groups}}
  %0 = prim.conv %x, %w lows[] strides [1] dilations [1] groups 1 : tensor<1x8x4xf32>, tensor<3x2x6xf32> -> tensor<1x6x6xf32>
  return
}

// -----
func.func @static_stretch(%x: tensor<1xf32>) {
  // expected-error @below {{must keep the size of axis 0, or stretch a dynamic one}}
  %0 = prim.broadcast %x axes [0] stretch [0] : tensor<1xf32> -> tensor<4xf32>
  return
}

// -----
func.func @too_few_panels(%x: tensor<2x20xf32>) {
  // expected-error @below {{needs panels of shape [2,2,16]}}
  %0 = prim.pack %x axis 0 groups 1 : tensor<2x20xf32> -> tensor<1x2x16xf32>
  return
}

// -----
func.func @unfilled_message(%holds: i1) {
  // expected-error @below {{needs one value for each {} in its message}}
  prim.check %holds, invalid_argument "{}"
  return
}

// -----
prim.variable saved @v : tensor<2xf32>
func.func @other_type(%x: tensor<3xf32>) {
  // expected-error @below {{needs a variable @v of type 'tensor<3xf32>'}}
  prim.store @v, %x : tensor<3xf32>
  return
}

// -----
prim.variable saved @v : tensor<2xf32>
func.func @effect_in_kernel() {
  %0 = prim.fusion loop : tensor<2xf32> {
    // expected-error @below {{cannot be part of a kernel}}
    %1 = prim.load @v : tensor<2xf32>
    prim.yield %1 : tensor<2xf32>
  }
  return
}

// -----

func.func @winograd(%x: tensor<1x6x6x4xf32>, %w: tensor<3x3x4x4xf32>, %u: tensor<5x5x4x4xf32>, %s: tensor<4xf32>, %low: i64) {
  // expected-error @+1 {{needs 4 or 6 points along each axis}}
  %0 = prim.winograd %x, %w, %u, %s lows[%low, %low]
      : tensor<1x6x6x4xf32>, tensor<3x3x4x4xf32>, tensor<5x5x4x4xf32>, tensor<4xf32> -> tensor<1x4x4x4xf32>
  return
}

// -----

func.func @chain(%x: tensor<4xf32>) {
  // expected-error @+1 {{must yield its last member}}
  %0 = prim.fusion chain : tensor<4xf32> {
    %1 = prim.map neg(%x) : (tensor<4xf32>) -> tensor<4xf32>
    prim.yield %1 : tensor<4xf32>
  }
  return
}

// -----

func.func @custom_gradient(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs either a formula or a refusal}}
  %0 = prim.custom_gradient (%x) of (%x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}
