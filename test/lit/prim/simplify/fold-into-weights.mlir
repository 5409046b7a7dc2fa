// RUN: sluice-opt %s --prim-fold-into-weights | FileCheck %s

!m = tensor<2x2xf32>

// (x w - c) c becomes x (w c) - c c.
// CHECK-LABEL: func @per_channel
// CHECK:         %[[W:.+]] = prim.constant dense<{{\[}}[2.000000e+00, 2.000000e+01], [6.000000e+00, 4.000000e+01]]>
// CHECK:         %[[PRODUCT:.+]] = prim.matmul %arg0, %[[W]]
// CHECK:         prim.constant dense<[-4.000000e+00, -1.000000e+02]>
// CHECK:         %[[Y:.+]] = prim.map add(%[[PRODUCT]],
// CHECK-NEXT:    return %[[Y]]
func.func @per_channel(%x: !m) -> !m {
  %w = prim.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %c = prim.constant dense<[2.0, 10.0]> : tensor<2xf32>
  %channels = prim.broadcast %c axes [1] stretch [] : tensor<2xf32> -> !m
  %0 = prim.matmul %x, %w : !m, !m -> !m
  %1 = prim.map sub(%0, %channels) : (!m, !m) -> !m
  %2 = prim.map mul(%channels, %1) : (!m, !m) -> !m
  return %2 : !m
}

// CHECK-LABEL: func @per_row
// CHECK:         prim.map sub
// CHECK:         prim.map mul
func.func @per_row(%x: !m) -> !m {
  %w = prim.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %c = prim.constant dense<[2.0, 10.0]> : tensor<2xf32>
  %rows = prim.broadcast %c axes [0] stretch [] : tensor<2xf32> -> !m
  %0 = prim.matmul %x, %w : !m, !m -> !m
  %1 = prim.map sub(%0, %rows) : (!m, !m) -> !m
  %2 = prim.map mul(%1, %rows) : (!m, !m) -> !m
  return %2 : !m
}

// A value that something else reads must stay as it is.
// CHECK-LABEL: func @shared
// CHECK:         prim.map sub
// CHECK:         prim.map mul
func.func @shared(%x: !m) -> (!m, !m) {
  %w = prim.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %c = prim.constant dense<[2.0, 10.0]> : tensor<2xf32>
  %channels = prim.broadcast %c axes [1] stretch [] : tensor<2xf32> -> !m
  %0 = prim.matmul %x, %w : !m, !m -> !m
  %1 = prim.map sub(%0, %channels) : (!m, !m) -> !m
  %2 = prim.map mul(%1, %channels) : (!m, !m) -> !m
  return %1, %2 : !m, !m
}
