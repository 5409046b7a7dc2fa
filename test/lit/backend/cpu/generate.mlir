// RUN: sed 's/PROCESSOR/x86-64-v3/' %s | sluice-opt --host-generate | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: sed 's/PROCESSOR/x86-64-v4/' %s | sluice-opt --host-generate | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: sed 's/PROCESSOR/x86-64/' %s | sluice-opt --host-generate | FileCheck %s --check-prefixes=CHECK,SSE
// RUN: sed 's/PROCESSOR/portable/' %s | sluice-opt --host-generate=profile | FileCheck %s --check-prefix=PORTABLE

// PORTABLE:       llvm.func internal @product.launch.v2{{.+}} target_cpu = "x86-64-v2"
// PORTABLE:         llvm.call @sluice_rt_profile_work
// PORTABLE:       llvm.func internal @entry.main.part.v4
// PORTABLE:         llvm.call @sluice_rt_profile_start
// PORTABLE-NEXT:    llvm.call @small.launch.v4
// PORTABLE:       llvm.func internal @entry.main({{.+}} sluice.entry
// PORTABLE:         llvm.call @sluice_rt_cpu_level

// Equal weights are stored once.
// CHECK: sluice.weights = [dense<[1, 2, 3]> : tensor<3xi32>]}
module attributes {sluice.target = #sluice.target<cpu = "PROCESSOR">} {

// The tile fills the registers: 6 x 16 floats for AVX2, 6 x 64 for AVX-512 and 3 x 16 for SSE.
// CHECK-LABEL:     llvm.func internal @product.units
// AVX2:              %{{.+}}:12 = scf.for
// AVX2-COUNT-48:       llvm.intr.fmuladd{{.+}} vector<8xf32>
// AVX512:            %{{.+}}:24 = scf.for
// AVX512-COUNT-96:     llvm.intr.fmuladd{{.+}} vector<16xf32>
// SSE:               %{{.+}}:12 = scf.for
// SSE-COUNT-48:        llvm.intr.fmuladd{{.+}} vector<4xf32>
// CHECK-NEXT:          scf.yield
exec.kernel @product matmul {
^bb0(%x: tensor<60x32xf32>, %panels: tensor<8x32x16xf32>):
  %w = prim.unpack %panels axis 0 groups 1 : tensor<8x32x16xf32> -> tensor<32x128xf32>
  %0 = prim.matmul %x, %w : tensor<60x32xf32>, tensor<32x128xf32> -> tensor<60x128xf32>
  prim.yield %0 : tensor<60x128xf32>
}

// Small work is a plain call, and a static tail is a narrower vector.
// CHECK-LABEL: llvm.func internal @small.launch
// CHECK-NOT:     sluice_rt_launch
// CHECK:         llvm.call @small.units
// CHECK:         arith.negf {{.+}} : vector<3xf32>
exec.kernel @small loop {
^bb0(%x: tensor<19xf32>):
  %0 = prim.map neg(%x) : (tensor<19xf32>) -> tensor<19xf32>
  prim.yield %0 : tensor<19xf32>
}

// A dynamic tail is masked.
// CHECK-LABEL: llvm.func internal @dynamic.launch
// CHECK:         llvm.call @sluice_rt_launch
// CHECK:         llvm.intr.masked.load
// CHECK:         llvm.intr.masked.store
exec.kernel @dynamic loop {
^bb0(%input: tensor<?xf32>, %n: i64):
  %x = prim.reshape %input : tensor<?xf32> -> tensor<?xf32>[%n]
  %0 = prim.map neg(%x) : (tensor<?xf32>) -> tensor<?xf32>[%n]
  prim.yield %0 : tensor<?xf32>
}

// An expensive op that two passes over a row need is computed once.
// CHECK-LABEL: llvm.func internal @normalize.units
// CHECK:         math.tanh
// CHECK-NOT:     math.tanh
// CHECK:         llvm.return
exec.kernel @normalize rows {
^bb0(%x: tensor<4x256xf32>):
  %powers = prim.map tanh(%x) : (tensor<4x256xf32>) -> tensor<4x256xf32>
  %sum = prim.reduce add %powers axes [1] : tensor<4x256xf32> -> tensor<4xf32>
  %sums = prim.broadcast %sum axes [0] stretch [] : tensor<4xf32> -> tensor<4x256xf32>
  %0 = prim.map div(%powers, %sums) : (tensor<4x256xf32>, tensor<4x256xf32>) -> tensor<4x256xf32>
  prim.yield %0 : tensor<4x256xf32>
}

// An entry leaves as soon as something fails.
// CHECK-LABEL: llvm.func internal @entry.main.part(
// CHECK:         llvm.call @sluice_rt_output
// CHECK:         llvm.cond_br
// CHECK:         llvm.call @small.launch
// CHECK-NEXT:    llvm.cond_br
func.func @main(%context: !exec.context) attributes {sluice.entry = {name = "main"}} {
  %a = exec.weights dense<[1, 2, 3]> : tensor<3xi32>
  %b = exec.weights dense<[1, 2, 3]> : tensor<3xi32>
  %x = exec.input %context, 0 : tensor<19xf32>
  %y = exec.output %context, 0 : tensor<19xf32>
  %0 = exec.launch %context, @small(%x) into %y
  %1 = exec.read %a[0] : i32
  %2 = exec.read %b[0] : i32
  return
}

// A loop is a cycle of blocks. Its small tensors are on the stack, and its tiny kernels are inlined.
// CHECK-LABEL: llvm.func internal @entry.count.part(
// CHECK:         %[[SCALAR:.+]] = llvm.alloca
// CHECK:         llvm.br ^[[TEST:bb[0-9]+]]
// CHECK:         llvm.call @tiny.launch(%arg0, %{{.+}}, %[[SCALAR]]) {always_inline}
// CHECK:         llvm.br ^[[TEST]]
exec.kernel @tiny loop {
^bb0(%x: tensor<f32>):
  %0 = prim.map neg(%x) : (tensor<f32>) -> tensor<f32>
  prim.yield %0 : tensor<f32>
}
func.func @count(%context: !exec.context) attributes {sluice.entry = {name = "count"}} {
  %zero = arith.constant 0 : i64
  %x = exec.input %context, 0 : tensor<f32>
  %arena = exec.arena %context, 0, %zero
  %scalar = exec.view %arena[%zero] {local = 4 : i64}
  scf.while : () -> () {
    %go = arith.constant true
    scf.condition(%go)
  } do {
    %0 = exec.launch %context, @tiny(%x) into %scalar
    scf.yield
  }
  return
}
}
