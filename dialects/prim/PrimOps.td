#ifndef SLUICE_PRIM_OPS
#define SLUICE_PRIM_OPS

include "dialects/prim/PrimBase.td"

//===-- Sources --------------------------------------------------------------------------------------===//

def Prim_ConstantOp : Prim_Op<"constant", [Pure, Prim_SizedResult, Prim_HasWork, AllTypesMatch<["value", "result"]>]> {
  let summary = "A tensor that is known at compile time";
  let description = [{
    A large one refers to mapped bytes. Example: `prim.constant dense_resource<kernel> : tensor<64x10xf32>`
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Prim_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
}

def Prim_IotaOp : Prim_PrimitiveOp<"iota", (ins), "attr-dict `:`"> {
  let summary = "The i64 vector 0, 1, 2, ...";
}

def Prim_FromScalarsOp : Prim_Op<"from_scalars", [Pure, Prim_SizedResult, Prim_HasWork]> {
  let summary = "An integer tensor of static shape whose elements are sizes, such as the result of `Shape`";
  let arguments = (ins Variadic<I64>:$scalars);
  let results = (outs Prim_Tensor:$result);
  let assemblyFormat = "$scalars attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Prim_UndefinedOp : Prim_Op<"undefined", [Pure]> {
  let summary = "What a branch yields for a value that only the other branch has. Nothing computes with it";
  let results = (outs Prim_TensorOrList:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

//===-- Arithmetic -----------------------------------------------------------------------------------===//

def Prim_MapOp : Prim_PrimitiveOp<"map", (ins Prim_Function:$function, Variadic<Prim_Tensor>:$inputs),
    "$function `(` $inputs `)` attr-dict `:` `(` type($inputs) `)` `->`", [AttrSizedOperandSegments]> {
  let summary = "Applies a function to each element; all shapes are equal";
  let description = [{
    Every function is total. Integers wrap; `div` and `rem` truncate and treat a divisor of 0 as 1; a shift is
    clamped to the width; `pow` treats a negative integer exponent as 0. `max` and `min` pass a NaN on. `round`
    goes to even. `convert` truncates floats through int32 (int64 for wider or unsigned 32-bit results),
    where a value out of range becomes the most negative one, as on x86. Complex numbers are only moved, made by
    `complex` and taken apart by `real` and `imag`.

    Three functions are for quantised tensors, whose integers are called codes. `dequantize(code, scale, zero)` is
    `(code - zero) * scale` in float32, and also takes 16-bit floats. `saturate(x, least, most)` clamps a float32, takes a
    NaN as `least`, and rounds to a code of 8 or 16 bits. `nibble(byte, isHigh)` is one half of a byte, with its sign. A large
    `dequantize` or `nibble` never folds, so that weights stay small.

    Example: `prim.map add(%a, %b) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>[%n]`
  }];
}

def Prim_ReduceOp : Prim_PrimitiveOp<"reduce", (ins Prim_Function:$function, Prim_Tensor:$input, DenseI64ArrayAttr:$axes),
    "$function $input `axes` $axes attr-dict `:` type($input) `->`"> {
  let summary = "Combines the elements along `axes`, which the result lacks";
  let description = [{
    The function is `add`, `mul`, `max` or `min`, and the order of combination is unspecified. `axes` ascend.
  }];
}

def Prim_ScanOp : Prim_PrimitiveOp<"scan", (ins Prim_Function:$function, Prim_Tensor:$input, I64Attr:$axis),
    "$function $input `axis` $axis attr-dict `:` type($input) `->`"> {
  let summary = "Combines each element, in order, with those before it along `axis`";
}

defvar Prim_WindowArguments = (ins Variadic<I64>:$lows, DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations);

def Prim_PoolOp : Prim_PrimitiveOp<"pool",
    !con((ins Prim_Function:$function, Prim_Tensor:$input, DenseI64ArrayAttr:$window), Prim_WindowArguments),
    "$function $input `window` $window `lows` `[` $lows `]` `strides` $strides `dilations` $dilations " #
    "attr-dict `:` type($input) `->`",
    [AttrSizedOperandSegments]> {
  let summary = "Combines the elements in a sliding window";
  let description = [{
    Along each axis, output `o` reads the inputs `o * stride + tap * dilation - low` and skips those outside. `max`
    also skips a NaN.
  }];
}

def Prim_MatMulOp : Prim_PrimitiveOp<"matmul", (ins Prim_Tensor:$lhs, Prim_Tensor:$rhs),
    "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs) `->`", [Prim_Contraction], Prim_AlgorithmChoice> {
  let summary = "[batch..., m, k] times [batch..., k, n]";
  let description = [{
    Operands of `ui32` with a result of `f32` hold pairs of bfloat16, here and in `prim.conv`. The product of two
    pairs is that of their low halves plus that of their high halves. With a left operand of `f32`, the right one
    may also be `f16`, `bf16` or `i8`, and is widened. Codes of `ui8` times codes of `i8` or `i16` give `i32`. Only
    a GPU's libraries get 16-bit floats for both operands and the result, and they sum in `f32`.
  }];
}

def Prim_ConvOp : Prim_PrimitiveOp<"conv",
    !con((ins Prim_Tensor:$input, Prim_Tensor:$filter), Prim_WindowArguments, (ins I64Attr:$groups)),
    "$input `,` $filter `lows` `[` $lows `]` `strides` $strides `dilations` $dilations " #
    "`groups` $groups attr-dict `:` type($input) `,` type($filter) `->`",
    [AttrSizedOperandSegments, Prim_Contraction], Prim_AlgorithmChoice> {
  let summary = "Correlates [batch, space..., in] with the filter [taps..., in / groups, out]";
  let description = [{
    The window moves over the spatial axes as in `prim.pool`. Group `g` of the output channels reads group `g`
    of the input channels. Without `lows`, the window is known never to leave the input.
  }];
  let extraClassDeclaration = [{
    /// Each output channel reads only the input channel of the same number.
    bool isDepthwise();
    /// Each output pixel reads only the input pixel at its own place.
    bool isPointwise();
  }];
}

def Prim_WinogradOp : Prim_PrimitiveOp<"winograd",
    (ins Prim_Tensor:$input, Prim_Tensor:$filter, Prim_Tensor:$transformed, Prim_Tensor:$scales, Variadic<I64>:$lows),
    [{$input `,` $filter `,` $transformed `,` $scales `lows` `[` $lows `]` attr-dict
      `:` type($input) `,` type($filter) `,` type($transformed) `,` type($scales) `->`}],
    [AttrSizedOperandSegments, Prim_Contraction]> {
  let summary = "A float32 convolution over two axes with strides of 1, whose filter has also been transformed";
  let description = [{
    `transformed` is [points, points, in, out], with 4 or 6 points: dialects/prim/Winograd.h has the transforms. `scales`
    has a number for each input channel, by which the kernel finds the patches that need direct sums over `filter`: see
    runtime/ops/WinogradFilter.h. Both filters come from a `prim.unpack`.
  }];
}

//===-- Moving data ----------------------------------------------------------------------------------===//

def Prim_ReshapeOp : Prim_PrimitiveOp<"reshape", (ins Prim_Tensor:$input), "$input attr-dict `:` type($input) `->`",
    [Prim_View]> {
  let summary = "The same elements in another shape";
  let description = [{
    It also casts between static and dynamic sizes, and gives sizes to a tensor that does not list its own,
    such as an argument. Only `prim.reshape` and `prim.dim` compute from such a tensor.
  }];
}

def Prim_BroadcastOp : Prim_PrimitiveOp<"broadcast",
    (ins Prim_Tensor:$input, DenseI64ArrayAttr:$axes, DenseI64ArrayAttr:$stretch),
    "$input `axes` $axes `stretch` $stretch attr-dict `:` type($input) `->`",
    [Prim_View]> {
  let summary = "Repeats a tensor along new axes";
  let description = [{
    Axis `i` of `input` becomes axis `axes[i]` of the result; `axes` ascend. Both have the same size, unless
    `stretch` lists `i`: then the input's dynamic size may also turn out to be 1, and is repeated.
  }];
}

def Prim_TransposeOp : Prim_PrimitiveOp<"transpose", (ins Prim_Tensor:$input, DenseI64ArrayAttr:$permutation),
    "$input $permutation attr-dict `:` type($input) `->`",
    [Prim_View]> {
  let summary = "Axis `i` of the result is axis `permutation[i]` of `input`";
}

def Prim_SliceOp : Prim_PrimitiveOp<"slice", (ins Prim_Tensor:$input, Variadic<I64>:$starts, DenseI64ArrayAttr:$strides),
    "$input `starts` `[` $starts `]` `strides` $strides attr-dict `:` type($input) `->`",
    [AttrSizedOperandSegments, Prim_View]> {
  let summary = "Element `i` of the result is element `start + i * stride` of `input`, which must exist";
  let extraClassDeclaration = "bool showsAll() { return false; }";
}

def Prim_PadOp : Prim_PrimitiveOp<"pad",
    (ins Prim_Tensor:$input, Prim_Tensor:$padding, Variadic<I64>:$lows, DenseI64ArrayAttr:$strides),
    "$input `with` $padding `lows` `[` $lows `]` `strides` $strides attr-dict `:` type($input) `,` type($padding) `->`",
    [AttrSizedOperandSegments]> {
  let summary = "Puts element `i` of `input` at `low + i * stride`, if that exists, and the scalar `padding` elsewhere";
}

def Prim_ConcatOp : Prim_PrimitiveOp<"concat", (ins Variadic<Prim_Tensor>:$inputs, I64Attr:$axis),
    "$inputs `axis` $axis attr-dict `:` type($inputs) `->`", [AttrSizedOperandSegments],
  (ins DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$spare)> {
  let summary = "Joins tensors along an axis";
  let description = [{ The `spare` inputs only leave room. Nothing reads their part, so it need not be written. }];
  let extraClassDeclaration = [{
    /// Only axes of size 1 come before its own, so each input is one stretch of the result.
    bool isLeading();
  }];
}

def Prim_GatherOp : Prim_PrimitiveOp<"gather", (ins Prim_Tensor:$input, Prim_Tensor:$indices, I64Attr:$axis),
    "$input `[` $indices `]` `axis` $axis attr-dict `:` type($input) `,` type($indices) `->`"> {
  let summary = "Replaces `axis` of `input` by the axes of `indices`, which choose along it";
  let description = [{
    An index out of range gives zeros, so the op is safe whatever the data. A check makes it an error.
  }];
}

def Prim_ScatterOp : Prim_PrimitiveOp<"scatter",
    (ins OptionalAttr<Prim_Function>:$function, Prim_Tensor:$input, Prim_Tensor:$indices, Prim_Tensor:$updates),
    "($function^)? $updates `into` $input `[` $indices `]` attr-dict `:` type($updates) `,` type($input) `,` type($indices) `->`"> {
  let summary = "Combines row `i` of `updates` into row `indices[i]` of the matrix `input`, in order";
  let description = [{
    The function may also be `sub` or `div`. Without one the row is replaced. An index out of range is skipped.
  }];
}

defvar Prim_PanelArguments =
    (ins Prim_Tensor:$input, I64Attr:$axis, I64Attr:$groups, DefaultValuedOptionalAttr<I64Attr, "1">:$interleaved);

def Prim_PackOp : Prim_PrimitiveOp<"pack", Prim_PanelArguments,
    "$input `axis` $axis `groups` $groups attr-dict `:` type($input) `->`"> {
  let summary = "Lays out the right operand of a contraction in panels of a few columns";
  let description = [{
    [outer..., inner..., columns] becomes [outer..., panels, inner..., width], with the panels at `axis`. The
    width is 4, 8 or 16. The columns are in `groups` equal groups, and zeros fill each group's last panel.

    Each `interleaved` rows of a panel are stored column by column, for an instruction that adds so many products at once.
  }];
}

def Prim_UnpackOp : Prim_PrimitiveOp<"unpack", Prim_PanelArguments,
    "$input `axis` $axis `groups` $groups attr-dict `:` type($input) `->`",
    [Prim_View]> {
  let summary = "Undoes `prim.pack`";
  let description = [{
    It keeps the meaning of a contraction independent of its operand's layout. A tiled kernel absorbs it and
    reads the panels.
  }];
}

def Prim_TransferOp : Prim_TensorOp<"transfer", (ins Prim_Tensor:$input), "$input attr-dict `:` type($input) `->`"> {
  let summary = "The same tensor in the memory of another device";
  let description = [{
    After `specialize`, a tensor's type says where it is. Other primitives run where their operands and result are.

    Example: `prim.transfer %x : tensor<8xf32> -> tensor<8xf32, #sluice.gpu>`
  }];
}

//===-- Gradients ------------------------------------------------------------------------------------===//

def Prim_WatchOp : Prim_TensorOp<"watch", (ins Prim_Tensor:$input, UnitAttr:$stops),
    "$input attr-dict `:` type($input) `->`"> {
  let summary = "Its input, as a value of its own that never folds. With `stops`, no gradient passes";
}

def Prim_RuleOp : Prim_TensorOp<"rule", (ins Prim_Rule:$rule, Prim_Tensor:$value, Variadic<Prim_Tensor>:$inputs),
    "$rule `(` $inputs `)` `is` $value attr-dict `:` `(` type($inputs) `)` `,` type($value) `->`",
    [AttrSizedOperandSegments]> {
  let summary = "`value`, whose gradient goes straight to `inputs` by a named rule. It lasts until `differentiate`";
  let description = [{
    `through` hands the gradient on as it is, and `refused` is an error.

    Example: `prim.rule relu(%x) is %y : (tensor<8xf32>), tensor<8xf32> -> tensor<8xf32>`
  }];
}

def Prim_CustomGradientOp : Prim_Op<"custom_gradient", [NoMemoryEffect, AttrSizedOperandSegments]> {
  let summary = "`values`, whose gradients go straight to `inputs` by a formula. It lasts until `differentiate`";
  let description = [{
    `formula` does not run where it stands: a reverse pass copies it. It takes a gradient for each value, may use all
    that is visible here, and yields a gradient for each input. Without one, a gradient that arrives is an error, for
    which `refusal` has the words.

    Example: `prim.custom_gradient(%y) of (%x) : (tensor<f32>, tensor<f32>) -> tensor<f32> by { ^bb0(%dy: ...) }`
  }];
  let arguments = (ins Variadic<Prim_Tensor>:$values, Variadic<Prim_Tensor>:$inputs, OptionalAttr<StrAttr>:$refusal);
  let results = (outs Variadic<Prim_Tensor>:$outputs);
  let regions = (region MaxSizedRegion<1>:$formula);
  let assemblyFormat = [{
    `(` $values `)` `of` `(` $inputs `)` attr-dict `:` functional-type(operands, $outputs) (`by` $formula^)?
  }];
  let hasRegionVerifier = 1;
}

def Prim_GradientYieldOp : Prim_Op<"gradient_yield", [Pure, Terminator, HasParent<"CustomGradientOp">]> {
  let summary = "The gradients that a formula gives";
  let arguments = (ins Variadic<Prim_Tensor>:$gradients);
  let assemblyFormat = "($gradients^ `:` type($gradients))? attr-dict";
}

def Prim_GradientOp : Prim_Op<"gradient", [NoMemoryEffect, AttrSizedOperandSegments]> {
  let summary = "For each of `xs`, the gradient of the sum of all `ys * dys`. It lasts until `differentiate`";
  let arguments = (ins Variadic<Prim_Tensor>:$ys, Variadic<Prim_Tensor>:$dys, Variadic<Prim_Tensor>:$xs);
  let results = (outs Variadic<Prim_Tensor>:$dxs);
  let assemblyFormat = "`(` $ys `)` `times` `(` $dys `)` `by` `(` $xs `)` attr-dict `:` functional-type(operands, $dxs)";
  let hasVerifier = 1;
}

//===-- Scalars --------------------------------------------------------------------------------------===//

def Prim_DimOp : Prim_Op<"dim", [Pure]> {
  let summary = "A dynamic size of a tensor that does not list its own";
  let arguments = (ins Prim_Tensor:$input, I64Attr:$axis);
  let results = (outs I64:$result);
  let assemblyFormat = "$input `axis` $axis attr-dict `:` type($input)";
  let hasVerifier = 1;
}

def Prim_ExtractOp : Prim_Op<"extract", [NoMemoryEffect]> {
  let summary = "An element of an integer tensor of static shape, by its row-major position, as a size";
  let arguments = (ins Prim_Tensor:$input, I64Attr:$position);
  let results = (outs I64:$result);
  let assemblyFormat = "$input `[` $position `]` attr-dict `:` type($input)";
  let hasVerifier = 1;
}

//===-- Effects --------------------------------------------------------------------------------------===//

// A check decides which stores happen, so it conflicts with them as well as with other checks.
def Prim_CheckOp : Prim_Op<"check", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Ends the call with a status unless a condition holds";
  let description = [{
    Each `{}` in the message stands for the next of `values`.
    Example: `prim.check %same, invalid_argument "node 'a' (AddV2): sizes {} and {} differ"(%m, %n)`
  }];
  let arguments = (ins I1:$condition, Prim_Status:$status, StrAttr:$message, Variadic<I64>:$values);
  let assemblyFormat = "$condition `,` $status $message (`(` $values^ `)`)? attr-dict";
  let hasVerifier = 1;
}

def Prim_CallOp : Prim_Op<"call", [AttrSizedOperandSegments, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Runs the op `sluice_op_<callee>` of the runtime";
  let description = [{
    runtime/include/sluice_ops.def has the signatures and the traits of these ops.

    `sizes` holds the dynamic sizes of all results, in order, unless the op `allocates` them itself. It takes over a
    reference to each of the `owned` inputs. It may fail, with a message that starts with `subject`, and may change a
    list or a file, unless it is `pure`.
  }];
  let arguments = (ins StrAttr:$callee, Variadic<Prim_TensorOrList>:$inputs, Variadic<I64>:$sizes,
                       DefaultValuedStrAttr<StrAttr, "">:$subject,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$owned, UnitAttr:$allocates, UnitAttr:$pure);
  let results = (outs Variadic<Prim_TensorOrList>:$outputs);
  let assemblyFormat = "$callee `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs) (`[` $sizes^ `]`)?";
  let hasVerifier = 1;
}

def Prim_VariableOp : Prim_Op<"variable", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "State that lasts across calls. It is empty until the first store";
  let description = [{
    The other attributes are those of a `sluice_variable`. A frozen one is only there to be named in errors.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<Prim_Tensor>:$type,
                       DefaultValuedAttr<Prim_Role, "Role::Saved">:$role, DefaultValuedStrAttr<StrAttr, "">:$key,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$partition, DefaultValuedAttr<I64Attr, "0">:$crc);
  let assemblyFormat = "$role $sym_name attr-dict `:` $type";
}

def Prim_HasValueOp : Prim_Op<"has_value", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "1 if a variable has been given a value, else 0";
  let arguments = (ins Arg<FlatSymbolRefAttr, "", [MemRead]>:$variable);
  let results = (outs I64:$result);
  let assemblyFormat = "$variable attr-dict";
}

def Prim_LoadOp : Prim_Op<"load", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "The present value of a variable. A check before it rules out that it is empty";
  let description = [{
    Here and in `prim.store`, `ordered_after` lists the nodes that the `order` phase has put before this one.
  }];
  let arguments = (ins Arg<FlatSymbolRefAttr, "", [MemRead]>:$variable, OptionalAttr<StrArrayAttr>:$ordered_after);
  let results = (outs Prim_Tensor:$result);
  let assemblyFormat = "$variable attr-dict `:` type($result)";
}

def Prim_StoreOp : Prim_Op<"store", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Replaces the value of a variable. Earlier loads keep theirs";
  let arguments = (ins Arg<FlatSymbolRefAttr, "", [MemWrite]>:$variable, Prim_Tensor:$value,
                       OptionalAttr<StrArrayAttr>:$ordered_after);
  let assemblyFormat = "$variable `,` $value attr-dict `:` type($value)";
}

//===-- Kernels --------------------------------------------------------------------------------------===//

def Prim_FusionOp : Prim_Op<"fusion", [NoMemoryEffect, Prim_SizedResult, SingleBlock, NoRegionArguments]> {
  let summary = "Primitives that run as one kernel. Only the result is kept in memory";
  let description = [{
    Two kinds hold other fusions, their members. Those of a `concat` write their part of its result. A `chain` has
    nothing else: each member takes a few rows at a time from the one before it.

    Kernels with the same `run` keep their memory until all have ended, so that they may run side by side.
  }];
  let arguments = (ins Prim_KernelKind:$kind, Variadic<I64>:$sizes, OptionalAttr<I64Attr>:$run);
  let results = (outs Prim_Tensor:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$kind attr-dict `:` type($result) (`[` $sizes^ `]`)? $region";
  let hasRegionVerifier = 1;
}

def Prim_YieldOp : Prim_Op<"yield", [Pure, Terminator]> {
  let summary = "The result of a fusion or a kernel";
  let arguments = (ins Prim_Tensor:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

#endif
