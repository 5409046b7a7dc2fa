// RUN: sluice-opt %s | sluice-opt | FileCheck %s

// CHECK: @all attributes {sluice.target = #sluice.target<cpu = "x86-64-v3", features = "+avx2", tune = "znver4", gpu = "sm_90", libraries = false, precision = tf32>}
module @all attributes {sluice.target = #sluice.target<cpu = "x86-64-v3", features = "+avx2", tune = "znver4",
                                                       gpu = "sm_90", libraries = false, precision = tf32>} {}

// The fields may come in any order, and those that have their default value are not printed.
// CHECK: @some attributes {sluice.target = #sluice.target<cpu = "portable", precision = bf16>}
module @some attributes {sluice.target = #sluice.target<precision = bf16, libraries = true, cpu = "portable">} {}

// CHECK: @none attributes {sluice.target = #sluice.target<>}
module @none attributes {sluice.target = #sluice.target<cpu = "native">} {}
