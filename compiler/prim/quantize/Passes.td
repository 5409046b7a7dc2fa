include "mlir/Pass/PassBase.td"

def QuantizePass : Pass<"prim-quantize", "mlir::ModuleOp"> {
  let summary = "Rounds weights, and with int8 the inputs of their layers, as --quantize asks";
  let description = [{
    A layer's weights become codes and a `dequantize`. With `int8`, a product rounds each row of its input by that row's
    own range, and a convolution rounds its input by the next two of `ranges`. The later passes make use of all that.
    A matrix whose features are very uneven is first balanced, as Balance.h says.

    With a `probe`, the entry that is calibrated computes what it did, and gives two more numbers for each layer. For
    `ranges`, those are the bounds of a convolution's input. For `errors`, they are the sums of the squares of the error
    that the layer alone would add, and of its result.

    ```mlir
    // Before
    %y = prim.matmul %x, %weights ...
    // After, with weights8
    %0 = prim.map dequantize(%codes, %scales, %zeros) ...
    %y = prim.matmul %x, %0 ...
    ```
  }];
  let options = [
    Option<"scheme", "scheme", "std::string", [{"weights8"}], "float16, weights8, weights4 or int8">,
    ListOption<"keepFloat", "keep-float", "std::string", "Patterns of the layers to leave alone">,
    ListOption<"ranges", "ranges", "double", "The least and the greatest input of each convolution">,
    Option<"probe", "probe", "std::string", "", "ranges or errors">,
  ];
}

def SinkDequantizePass : Pass<"prim-sink-dequantize", "mlir::func::FuncOp"> {
  let summary = "Has the ops that move elements move codes";
  let description = [{
    Views, lookups, pads, concats and max pools then move a quarter of the bytes, and fold if the codes are constant. A
    contraction finds `dequantize` right before it.

    ```mlir
    // Before
    %0 = prim.map dequantize(%codes, %scales, %zeros) ...
    %y = prim.transpose %0 [1, 0] ...
    // After
    %0 = prim.transpose %codes [1, 0] ...
    %y = prim.map dequantize(%0, %transposedScales, %transposedZeros) ...
    ```
  }];
}

def StoreCodesPass : Pass<"prim-store-codes", "mlir::func::FuncOp"> {
  let summary = "Stores large weights as signed bytes, or as halves of bytes where they fit";
  let description = [{
    Frontends give codes of 4 bits one byte each, so that they fold like any others until now.

    ```mlir
    // Before
    %codes = prim.constant ... : tensor<128x64xi8>
    // After, with views around `nibble`
    %bytes = prim.constant ... : tensor<64x64xi8>
    %codes = prim.map nibble(%bytes, %isHigh) ...
    ```
  }];
}

def MultiplyCodesPass : Pass<"prim-multiply-codes", "mlir::func::FuncOp"> {
  let summary = "Makes a contraction of quantised inputs and weights one of integers";
  let description = [{
    The sums are exact. The zero points and the scales are applied to them afterwards. Signed activations become unsigned
    ones, which is what the instructions of processors take.

    ```mlir
    // Before
    %y = prim.matmul %dequantizedInput, %dequantizedWeights ...
    // After
    %0 = prim.matmul %input, %weights : tensor<4x64xui8>, tensor<64x32xi8> -> tensor<4x32xi32>
    %1 = prim.map convert(%0) ...
    %2 = prim.map add(%1, %zeroPointTerms) ...
    %y = prim.map mul(%2, %scales) ...
    ```
  }];
}

def FoldRequantizationPass : Pass<"prim-fold-requantization", "mlir::func::FuncOp"> {
  let summary = "Folds the constant arithmetic before each rounding to codes";
  let description = [{
    Scales, zero points and biases become one factor for each tensor and one shift. A ReLU narrows the range of the codes.
    This rounds floats in another order, which matters only for a result that lies halfway between two codes.

    ```mlir
    // Before
    %0 = prim.map max(%x, %zero) ...
    %1 = prim.map mul(%0, %two) ...
    %2 = prim.map add(%1, %ten) ...
    %y = prim.map saturate(%2, %least, %most) ...
    // After
    %0 = prim.map mul(%x, %two) ...
    %1 = prim.map add(%0, %ten) ...
    %y = prim.map saturate(%1, %ten, %most) ...
    ```
  }];
}
