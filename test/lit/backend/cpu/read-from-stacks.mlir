// RUN: sluice-opt %s --prim-read-from-stacks | FileCheck %s

// The values are read before the stack exists, so they stay as they are.
// CHECK-LABEL: func @step
// CHECK:         prim.concat %arg0, %arg1
// CHECK-NEXT:    %[[VALUES:.+]] = prim.concat %arg1, %arg0
// CHECK-NEXT:    prim.map neg(%[[VALUES]])
// CHECK-NEXT:    %[[STACK:.+]] = prim.concat
// CHECK:         %[[KEYS:.+]] = prim.slice %[[STACK]] {{.+}} -> tensor<4x9xf32>
// CHECK-NEXT:    prim.map add(%[[KEYS]], %[[VALUES]])
func.func @step(%past: tensor<4x8xf32>, %new: tensor<4x1xf32>) -> (tensor<8x9xf32>, tensor<4x9xf32>, tensor<4x9xf32>) {
  %keys = prim.concat %past, %new axis 1 : tensor<4x8xf32>, tensor<4x1xf32> -> tensor<4x9xf32>
  %values = prim.concat %new, %past axis 1 : tensor<4x1xf32>, tensor<4x8xf32> -> tensor<4x9xf32>
  %early = prim.map neg(%values) : (tensor<4x9xf32>) -> tensor<4x9xf32>
  %stack = prim.concat %keys, %values axis 0 : tensor<4x9xf32>, tensor<4x9xf32> -> tensor<8x9xf32>
  %late = prim.map add(%keys, %values) : (tensor<4x9xf32>, tensor<4x9xf32>) -> tensor<4x9xf32>
  return %stack, %early, %late : tensor<8x9xf32>, tensor<4x9xf32>, tensor<4x9xf32>
}
