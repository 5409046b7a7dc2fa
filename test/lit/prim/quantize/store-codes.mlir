// RUN: python3 -c "print(open('%s').read().replace('NIBBLES', str([[-8, 7] * 32] * 64)))" > %t
// RUN: sluice-opt %t --prim-store-codes | FileCheck %s

!reals = tensor<64x64xf32>

// CHECK-LABEL: func @four_bits
// CHECK:         prim.constant {{.+}} : tensor<{{(1x)?}}32x64xi8>
// CHECK:         prim.map nibble
func.func @four_bits(%scales: !reals, %zeros: !reals) -> !reals {
  %codes = prim.constant dense<NIBBLES> : tensor<64x64xi8>
  %0 = prim.map dequantize(%codes, %scales, %zeros) : (tensor<64x64xi8>, !reals, !reals) -> !reals
  return %0 : !reals
}

// CHECK-LABEL: func @five_bits
// CHECK-NOT:     nibble
// CHECK:         return
func.func @five_bits(%scales: !reals, %zeros: !reals) -> !reals {
  %codes = prim.constant dense<8> : tensor<64x64xi8>
  %0 = prim.map dequantize(%codes, %scales, %zeros) : (tensor<64x64xi8>, !reals, !reals) -> !reals
  return %0 : !reals
}

// CHECK-LABEL: func @unsigned
// CHECK:         %[[ZEROS:.+]] = prim.map sub(%arg1,
// CHECK:         prim.map dequantize({{.+}}, %arg0, %[[ZEROS]]) : (tensor<64x64xi8>,
func.func @unsigned(%scales: !reals, %zeros: !reals) -> !reals {
  %codes = prim.constant dense<200> : tensor<64x64xui8>
  %0 = prim.map dequantize(%codes, %scales, %zeros) : (tensor<64x64xui8>, !reals, !reals) -> !reals
  return %0 : !reals
}
