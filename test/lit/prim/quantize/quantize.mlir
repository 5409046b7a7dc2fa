// RUN: python3 -c "print(open('%s').read().replace('MATRIX', str([[0.5, -0.25] * 16] * 64)))" > %t
// RUN: sluice-opt %t --prim-quantize | FileCheck %s --check-prefixes=CHECK,WEIGHTS
// RUN: sluice-opt %t --prim-quantize=scheme=int8 | FileCheck %s --check-prefixes=CHECK,INT8
// RUN: sluice-opt %t --prim-quantize=scheme=float16 | FileCheck %s --check-prefix=HALF
// RUN: sluice-opt %t --prim-quantize=keep-float=dense | FileCheck %s --check-prefix=KEPT
// RUN: not sluice-opt %t --prim-quantize=keep-float=small 2>&1 | FileCheck %s --check-prefix=UNMATCHED

// CHECK-LABEL: func @layers
// CHECK:         prim.map dequantize({{.+}}) : (tensor<{{.*}}64x32xi8>,
// INT8:          prim.reduce min %arg0
// INT8:          prim.map saturate{{.+}} -> tensor<4x64xui8>
// WEIGHTS-NOT:   saturate
// CHECK:         prim.matmul
// CHECK-NOT:     dequantize
// CHECK:         return
// HALF:          prim.map dequantize({{.+}}) : (tensor<64x32xf16>,
// KEPT-NOT:      dequantize
// UNMATCHED:     --keep-float 'small' matches no layer that would be quantised; one is 'dense/MatMul'
func.func @layers(%x: tensor<4x64xf32>) -> tensor<4x2xf32> {
  %large = prim.constant dense<MATRIX> : tensor<64x32xf32>
  %small = prim.constant dense<0.25> : tensor<32x2xf32>
  %0 = prim.matmul %x, %large : tensor<4x64xf32>, tensor<64x32xf32> -> tensor<4x32xf32> loc("dense/MatMul")
  %1 = prim.matmul %0, %small : tensor<4x32xf32>, tensor<32x2xf32> -> tensor<4x2xf32> loc("small/MatMul")
  return %1 : tensor<4x2xf32>
}
