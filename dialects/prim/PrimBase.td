// The `prim` dialect, its enums and the classes that its ops share.
#ifndef SLUICE_PRIM_BASE
#define SLUICE_PRIM_BASE

include "dialects/prim/Interfaces.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Prim_Dialect : Dialect {
  let name = "prim";
  let cppNamespace = "::sluice::prim";
  let summary = "The few tensor primitives that every TensorFlow op is made of";
  let description = [{
    Tensors are ranked values, and any size may be dynamic. A size is an `i64` that `arith` computes. Each op
    lists the dynamic sizes of its result after its type, so no pass infers a shape, and two sizes are known
    to be equal when they are the same SSA value.

    Ops assume that their operands' sizes agree; a `prim.check` before them makes it so. They are therefore
    free of effects but not speculatable: a pass may move one down, but not up past a check.

    Branches and loops are `scf.if` and `scf.while`, whose results and arguments do not list their sizes. An element
    of type `si64` is the handle of a string, which ops only move.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect", "::sluice::SluiceDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

class Prim_Enum<string name, string summary, list<string> spellings>
    : I32EnumAttr<name, summary,
          !foreach(index, !range(spellings),
                   I32EnumAttrCase<!toupper(!substr(spellings[index], 0, 1)) # !substr(spellings[index], 1),
                                   index, spellings[index]>)> {
  let cppNamespace = "::sluice::prim";
}

def Prim_Function : Prim_Enum<"Function", "an element-wise function", [
  "neg", "abs", "floor", "ceil", "round", "sqrt", "exp", "expm1", "log", "log1p", "erf", "erfc",
  "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
  "add", "sub", "mul", "div", "rem", "pow", "atan2", "max", "min", "and", "or", "xor", "shl", "shr",
  "eq", "ne", "lt", "le", "select", "convert", "bitcast", "real", "imag", "complex",
  "dequantize", "saturate", "nibble"]>;

def Prim_Rule : Prim_Enum<"Rule", "a gradient that differs from that of the primitives", [
  "through", "refused", "relu", "relu6", "sigmoid", "elu", "selu", "softplus", "rsqrt", "softmax", "logSoftmax",
  "crossEntropy", "divNoNan", "mulNoNan", "xdivy", "xlogy"]>;

// The last three are a GPU's: a contraction with all that one call of that library can do after it, and attention.
def Prim_KernelKind : Prim_Enum<"KernelKind", "the loop structure of a kernel", [
  "loop", "rows", "concat", "scan", "scatter", "matmul", "conv", "depthwise", "winograd", "chain",
  "cublas", "cudnn", "attention"]>;

// How a GPU computes a contraction. The choice also says how the operands have to lie in memory, which is all that
// fusion knows of it.
//   loop                   An inner loop of an element-wise kernel.
//   tiles                  A generated kernel, which reads its operands through any views.
//   libraryGemm            An operand is in memory, but for a transpose of each matrix or a broadcast of one.
//   libraryConv            The filter is a transpose of [out, taps..., in]. The padding is the same on both sides.
//   libraryPlanarConv      The same in planes: the input is a transpose of [batch, in, space...], and the filter of
//                          [out, in, taps...]. The library writes [batch, out, space...].
//   libraryFilterGradient  For a large window and a small result. The input is a transpose of [in, space..., batch],
//                          and the filter of [in, taps..., out].
def Prim_Algorithm : Prim_Enum<"Algorithm", "how a GPU computes a contraction", [
  "loop", "tiles", "libraryGemm", "libraryConv", "libraryPlanarConv", "libraryFilterGradient"]> {
  let genSpecializedAttr = 0;
}
def Prim_AlgorithmAttr : EnumAttr<Prim_Dialect, Prim_Algorithm, "algorithm"> {
  let assemblyFormat = "`<` $value `>`";
}
defvar Prim_AlgorithmChoice = (ins DefaultValuedOptionalAttr<Prim_AlgorithmAttr, "Algorithm::Loop">:$algorithm);

def Prim_Status : I32EnumAttr<"Status", "a status of sluice.h", [
  I32EnumAttrCase<"InvalidArgument", 3, "invalid_argument">,
  I32EnumAttrCase<"NotFound", 5, "not_found">,
  I32EnumAttrCase<"FailedPrecondition", 9, "failed_precondition">,
  I32EnumAttrCase<"OutOfRange", 11, "out_of_range">,
  I32EnumAttrCase<"Unimplemented", 12, "unimplemented">]> {
  let cppNamespace = "::sluice::prim";
}

def Prim_Role : Prim_Enum<"Role", "a sluice_variable_role", ["saved", "optional", "table", "frozen"]>;

def Prim_List : TypeDef<Prim_Dialect, "List"> {
  let mnemonic = "list";
  let summary = "the one element of a tensor that is a list of the runtime";
}

def Prim_Tensor : RankedTensorOf<[AnyInteger, F16, BF16, F32, F64, Complex<F32>, Complex<F64>]>;
def Prim_TensorOrList : AnyTypeOf<[Prim_Tensor, 0DTensorOf<[Prim_List]>]>;

def Prim_SizedResult : NativeOpTrait<"SizedResult"> {
  let cppNamespace = "::sluice::prim";
}

class Prim_Op<string mnemonic, list<Trait> traits = []> : Op<Prim_Dialect, mnemonic, traits>;

// An op that gives one tensor. Its last operands are the dynamic sizes of that tensor.
class Prim_TensorOp<string mnemonic, dag inputs, string syntax, list<Trait> traits = [], dag choices = (ins)>
    : Prim_Op<mnemonic, traits # [NoMemoryEffect, Prim_SizedResult]> {
  let arguments = !con(inputs, (ins Variadic<I64>:$sizes), choices);
  let results = (outs Prim_Tensor:$result);
  let assemblyFormat = syntax # " type($result) (`[` $sizes^ `]`)?";
  let hasVerifier = 1;
}

defvar Prim_HasWork = DeclareOpInterfaceMethods<Prim_Primitive>;

// Such an op that computes its tensor. The build asks for its verifier, its work, its meaning in the interpreter, its
// code and its gradient.
class Prim_PrimitiveOp<string mnemonic, dag inputs, string syntax, list<Trait> traits = [], dag choices = (ins)>
    : Prim_TensorOp<mnemonic, inputs, syntax, traits # [Prim_HasWork], choices>;

#endif
