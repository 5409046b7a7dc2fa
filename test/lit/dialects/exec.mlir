// Every op prints as it is written here.
// RUN: sluice-opt %s | sluice-opt | sed -E 's/%%[a-z_0-9]+/%%/g' | grep 'exec\.' > %t.printed
// RUN: grep -v '^//' %s | sed -E 's/%%[a-z_0-9]+/%%/g' | grep 'exec\.' | diff -w - %t.printed

prim.variable saved @v : tensor<?xf32>

exec.kernel @copy loop {
^bb0(%x: tensor<?xf32>, %n: i64):
  %0 = prim.reshape %x : tensor<?xf32> -> tensor<?xf32>[%n]
  prim.yield %0 : tensor<?xf32>
}

func.func @main(%context: !exec.context) {
  %input, %n = exec.input %context, 0 : tensor<?xf32> -> i64
  %weights = exec.weights dense<[1, 2]> : tensor<2xi32>
  %bytes = exec.bytes tensor<?xf32>[%n]
  %arena = exec.arena %context, 1, %bytes
  %view = exec.view %arena[%n]
  %counted = exec.allocate %context, %bytes
  %0 = exec.launch %context, @copy(%input)[%n] into %counted
  %stored = exec.store %context, @v, %counted after(%0) : tensor<?xf32>[%n]
  exec.release %context, %counted after(%0)
  %loaded, %done, %m = exec.load %context, @v ordered(%stored) : tensor<?xf32> -> i64
  %output = exec.output %context, 0 : tensor<?xi64>[%m]
  %1 = exec.call %context, "top_k"(%loaded) into(%output) after(%0) : (tensor<?xf32>) -> tensor<?xi64>[%m, %m]
  %2 = exec.read %output[0] after(%1) : i64
  exec.reserve %context, [64, 4096]
  exec.retain %context, %loaded
  %own = exec.own %context, %loaded, %bytes keeping %bytes from @v after(%1)
  exec.copy 8 from %own to %view
  %3, %made:2 = exec.call %context, "list_get"(%own, %view, %weights) : (tensor<!prim.list>, tensor<i64>, tensor<1xi64>) -> tensor<?xf32> gives !exec.buffer, i64
  return
}
