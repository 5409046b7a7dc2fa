// Every op prints as it is written here.
// RUN: sluice-opt %s | sluice-opt | sed -E 's/%%[a-z_0-9]+/%%/g' | grep 'prim\.' > %t.printed
// RUN: grep -v '^//' %s | sed -E 's/%%[a-z_0-9]+/%%/g' | grep 'prim\.' | diff -w - %t.printed

prim.variable saved @v : tensor<?xf32>

func.func @arithmetic(%input: tensor<?x4xf32>, %image: tensor<1x8x4xf32>, %filter: tensor<3x2x6xf32>, %low: i64) {
  %n = prim.dim %input axis 0 : tensor<?x4xf32>
  %x = prim.reshape %input : tensor<?x4xf32> -> tensor<?x4xf32>[%n]
  %w = prim.constant dense<1.000000e+00> : tensor<4x5xf32>
  %0 = prim.map lt(%x, %x) : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<?x4xi1>[%n]
  %1 = prim.reduce max %x axes [0] : tensor<?x4xf32> -> tensor<4xf32>
  %2 = prim.scan add %1 axis 0 : tensor<4xf32> -> tensor<4xf32>
  %3 = prim.pool add %1 window [2] lows[%low] strides [2] dilations [1] : tensor<4xf32> -> tensor<2xf32>
  %4 = prim.matmul %x, %w : tensor<?x4xf32>, tensor<4x5xf32> -> tensor<?x5xf32>[%n]
  %5 = prim.conv %image, %filter lows[%low] strides [1] dilations [1] groups 2 : tensor<1x8x4xf32>, tensor<3x2x6xf32> -> tensor<1x8x6xf32>
  return
}

func.func @movement(%x: tensor<2x20xf32>, %zero: tensor<f32>, %n: i64) {
  %0 = prim.iota : tensor<2xi64>
  %1 = prim.from_scalars %n, %n : tensor<2xi32>
  %2 = prim.broadcast %x axes [0, 2] stretch [] : tensor<2x20xf32> -> tensor<2x?x20xf32>[%n]
  %3 = prim.transpose %x [1, 0] : tensor<2x20xf32> -> tensor<20x2xf32>
  %4 = prim.slice %x starts[%n, %n] strides [1, -2] : tensor<2x20xf32> -> tensor<1x3xf32>
  %5 = prim.pad %x with %zero lows[%n, %n] strides [2, 1] : tensor<2x20xf32>, tensor<f32> -> tensor<5x20xf32>
  %6 = prim.concat %x, %5 axis 0 : tensor<2x20xf32>, tensor<5x20xf32> -> tensor<7x20xf32>
  %7 = prim.gather %x[%0] axis 1 : tensor<2x20xf32>, tensor<2xi64> -> tensor<2x2xf32>
  %8 = prim.scatter add %x into %6[%1] : tensor<2x20xf32>, tensor<7x20xf32>, tensor<2xi32> -> tensor<7x20xf32>
  %9 = prim.scatter %x into %6[%1] : tensor<2x20xf32>, tensor<7x20xf32>, tensor<2xi32> -> tensor<7x20xf32>
  %10 = prim.pack %x axis 0 groups 1 : tensor<2x20xf32> -> tensor<2x2x16xf32>
  %11 = prim.unpack %10 axis 0 groups 1 : tensor<2x2x16xf32> -> tensor<2x20xf32>
  return
}

func.func @effects(%counts: tensor<2xi32>, %holds: i1) {
  %n = prim.extract %counts[1] : tensor<2xi32>
  prim.check %holds, out_of_range "{} is too many"(%n)
  %0 = prim.call "top_k"(%counts) : (tensor<2xi32>) -> tensor<?xi64>[%n]
  %old = prim.load @v : tensor<?xf32>
  %new = prim.fusion loop : tensor<?xf32>[%n] {
    %1 = prim.reshape %old : tensor<?xf32> -> tensor<?xf32>[%n]
    prim.yield %1 : tensor<?xf32>
  }
  prim.store @v, %new : tensor<?xf32>
  return
}
