// The `prim` dialect, its enums and the classes that its ops share.
#ifndef SLUICE_PRIM_BASE
#define SLUICE_PRIM_BASE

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
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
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
  "eq", "ne", "lt", "le", "select", "convert", "bitcast"]>;

def Prim_KernelKind : Prim_Enum<"KernelKind", "the loop structure of a kernel", [
  "loop", "rows", "concat", "scan", "scatter", "matmul", "conv", "depthwise"]>;

def Prim_Status : I32EnumAttr<"Status", "a status of sluice.h", [
  I32EnumAttrCase<"InvalidArgument", 3, "invalid_argument">,
  I32EnumAttrCase<"FailedPrecondition", 9, "failed_precondition">,
  I32EnumAttrCase<"OutOfRange", 11, "out_of_range">,
  I32EnumAttrCase<"Unimplemented", 12, "unimplemented">]> {
  let cppNamespace = "::sluice::prim";
}

def Prim_Tensor : RankedTensorOf<[AnyInteger, F16, BF16, F32, F64]>;

def Prim_SizedResult : NativeOpTrait<"SizedResult"> {
  let cppNamespace = "::sluice::prim";
}

class Prim_Op<string mnemonic, list<Trait> traits = []> : Op<Prim_Dialect, mnemonic, traits>;

// An op that computes one tensor. Its last operands are the dynamic sizes of that tensor.
class Prim_TensorOp<string mnemonic, dag inputs, string syntax, list<Trait> traits = []>
    : Prim_Op<mnemonic, traits # [NoMemoryEffect, Prim_SizedResult]> {
  let arguments = !con(inputs, (ins Variadic<I64>:$sizes));
  let results = (outs Prim_Tensor:$result);
  let assemblyFormat = syntax # " type($result) (`[` $sizes^ `]`)?";
  let hasVerifier = 1;
}

#endif
