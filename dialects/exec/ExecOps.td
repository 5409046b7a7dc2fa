#ifndef SLUICE_EXEC_OPS
#define SLUICE_EXEC_OPS

include "dialects/prim/PrimBase.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpAsmInterface.td"

def Exec_Dialect : Dialect {
  let name = "exec";
  let cppNamespace = "::sluice::exec";
  let summary = "What a call does: launches of kernels on buffers, with their dependencies";
  let description = [{
    An entry is a `func.func` whose one argument is the call's context. Its ops run in order; `arith` computes
    the sizes and `prim.check` tests them. Tokens record the order that is really needed, through data or through
    reused memory, and the launches that run side by side on a CPU are derived from them. An op that can fail ends the
    call, and the context then takes back what the call holds. `scf.if` and `scf.while` carry buffers and sizes, and
    wait for all before them.
  }];
  let dependentDialects = ["::sluice::prim::PrimDialect"];
  let useDefaultTypePrinterParser = 1;
}

class Exec_Type<string name, string typeMnemonic, string about> : TypeDef<Exec_Dialect, name> {
  let mnemonic = typeMnemonic;
  let summary = about;
}

def Exec_Context : Exec_Type<"Context", "context", "what one call owns: its inputs, outputs, arenas and status">;
def Exec_Buffer : Exec_Type<"Buffer", "buffer", "the address of a dense, row-major tensor">;
def Exec_Token : Exec_Type<"Token", "token", "the end of a launch or a call">;

class Exec_Op<string mnemonic, list<Trait> traits = []> : Op<Exec_Dialect, mnemonic, traits> {
  string sizesSyntax = " (`[` $sizes^ `]`)?";
  string afterSyntax = " (`after` `(` $after^ `)`)? ";
  string orderedSyntax = afterSyntax # "(`ordered` `(` $ordered^ `)`)? ";
}

// An op that gives a buffer, which dumps name after the op.
class Exec_BufferOp<string mnemonic, list<Trait> traits = []>
    : Exec_Op<mnemonic, traits # [DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let extraClassDefinition = [{
    void $cppClass::getAsmResultNames(::mlir::OpAsmSetValueNameFn setName) {
      setName(getBuffer(), getOperation()->getName().stripDialect());
      for (::mlir::Value size : getOperation()->getResults().drop_front())
        setName(size, ::mlir::isa<TokenType>(size.getType()) ? "loaded" : "size");
    }
  }];
}

defvar Exec_Fails = MemoryEffects<[MemRead, MemWrite]>;

//===-- Kernels --------------------------------------------------------------------------------------===//

def Exec_KernelOp : Exec_Op<"kernel", [IsolatedFromAbove, Symbol, SingleBlock, HasParent<"::mlir::ModuleOp">]> {
  let summary = "Primitives that a target turns into one piece of code";
  let description = [{
    The arguments are tensors, then sizes. Equal fusions share one kernel. The result overwrites the argument
    `in_place`, if there is one.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, Prim_KernelKind:$kind, OptionalAttr<I64Attr>:$in_place);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name $kind attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Value getRoot() { return getBody()->back().getOperand(0); }
  }];
}

def Exec_LaunchOp : Exec_Op<"launch", [AttrSizedOperandSegments, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel. The output overlaps no input but the one that the kernel overwrites";
  let description = [{
    Launches with the same `run` are worth sharing among threads. Their tokens say which of them can run side by side.
  }];
  let arguments = (ins
    Arg<Exec_Context, "", [MemRead, MemWrite]>:$call,
    FlatSymbolRefAttr:$kernel,
    Arg<Variadic<Exec_Buffer>, "", [MemRead]>:$inputs,
    Variadic<I64>:$sizes,
    Arg<Exec_Buffer, "", [MemWrite]>:$output,
    Variadic<Exec_Token>:$after,
    OptionalAttr<I64Attr>:$run);
  let results = (outs Exec_Token:$done);
  let assemblyFormat = "$call `,` $kernel `(` $inputs `)`" # sizesSyntax # " `into` $output" # afterSyntax # "attr-dict";
}

def Exec_CallOp : Exec_Op<"call", [AttrSizedOperandSegments]> {
  let summary = "Runs the op `sluice_op_<callee>` of the runtime";
  let description = [{
    `signature` gives the tensors in the buffers, and `sizes` all their dynamic sizes, in order. An op that allocates
    its results has no `outputs`: it gives a counted buffer for each result, followed by its dynamic sizes.
  }];
  let arguments = (ins
    Arg<Exec_Context, "", [MemRead, MemWrite]>:$call,
    StrAttr:$callee,
    DefaultValuedStrAttr<StrAttr, "">:$subject,
    TypeAttrOf<FunctionType>:$signature,
    Arg<Variadic<Exec_Buffer>, "", [MemRead]>:$inputs,
    Arg<Variadic<Exec_Buffer>, "", [MemWrite]>:$outputs,
    Variadic<I64>:$sizes,
    Variadic<Exec_Token>:$after);
  let results = (outs Exec_Token:$done, Variadic<AnyTypeOf<[Exec_Buffer, I64]>>:$made);
  let assemblyFormat = "$call `,` $callee `(` $inputs `)` (`into` `(` $outputs^ `)`)?" # afterSyntax #
                       "attr-dict `:` $signature" # sizesSyntax # " (`gives` type($made)^)?";
  let hasVerifier = 1;
}

def Exec_CopyOp : Exec_Op<"copy"> {
  let summary = "Copies the few bytes of a tensor that a branch or a loop passes by value";
  let arguments = (ins Arg<Exec_Buffer, "", [MemRead]>:$source, Arg<Exec_Buffer, "", [MemWrite]>:$target,
                       I64Attr:$bytes, Variadic<Exec_Token>:$after);
  let assemblyFormat = "$bytes `from` $source `to` $target" # afterSyntax # "attr-dict";
}

def Exec_TransferOp : Exec_Op<"transfer", [AttrSizedOperandSegments]> {
  let summary = "Starts to copy a tensor between the host and the GPU. The type is that of the target";
  let description = [{
    The GPU does all its work in order. The host may reuse a source at once, but must wait before it reads a target.
  }];
  let arguments = (ins Arg<Exec_Context, "", [MemRead, MemWrite]>:$call, Arg<Exec_Buffer, "", [MemRead]>:$source,
                       Arg<Exec_Buffer, "", [MemWrite]>:$target, TypeAttrOf<Prim_Tensor>:$tensor_type,
                       Variadic<I64>:$sizes, Variadic<Exec_Token>:$after);
  let results = (outs Exec_Token:$done);
  let assemblyFormat = "$call `,` $source `to` $target" # afterSyntax # "attr-dict `:` $tensor_type" # sizesSyntax;
  let hasVerifier = 1;
}

def Exec_WaitOp : Exec_Op<"wait", [Exec_Fails]> {
  let summary = "Waits until the GPU has done all that it has been given";
  let arguments = (ins Exec_Context:$call);
  let assemblyFormat = "$call attr-dict";
}

def Exec_ReadOp : Exec_Op<"read"> {
  let summary = "Element `position` of a buffer of integers, as a size";
  let arguments = (ins Arg<Exec_Buffer, "", [MemRead]>:$buffer, I64Attr:$position, TypeAttrOf<AnyInteger>:$element,
                       Variadic<Exec_Token>:$after);
  let results = (outs I64:$result);
  let assemblyFormat = "$buffer `[` $position `]`" # afterSyntax # "attr-dict `:` $element";
}

//===-- Buffers --------------------------------------------------------------------------------------===//

def Exec_InputOp : Exec_BufferOp<"input", [Pure]> {
  let summary = "The caller's input number `index`, and its dynamic sizes";
  let arguments = (ins Exec_Context:$call, I64Attr:$index, TypeAttrOf<Prim_Tensor>:$tensor_type);
  let results = (outs Exec_Buffer:$buffer, Variadic<I64>:$sizes);
  let assemblyFormat = "$call `,` $index attr-dict `:` $tensor_type (`->` type($sizes)^)?";
  let hasVerifier = 1;
}

def Exec_OutputOp : Exec_BufferOp<"output", [Exec_Fails]> {
  let summary = "The memory of output number `index`, which kernels write directly";
  let arguments = (ins Exec_Context:$call, I64Attr:$index, TypeAttrOf<Prim_Tensor>:$tensor_type, Variadic<I64>:$sizes);
  let results = (outs Exec_Buffer:$buffer);
  let assemblyFormat = "$call `,` $index attr-dict `:` $tensor_type" # sizesSyntax;
  let hasVerifier = 1;
}

def Exec_WeightsOp : Exec_BufferOp<"weights", [Pure]> {
  let summary = "A constant in the program's read-only data, or in the copy that an instance has on the GPU";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Exec_Buffer:$buffer);
  let assemblyFormat = "attr-dict $value";
}

def Exec_BytesOp : Exec_Op<"bytes", [Pure]> {
  let summary = "The bytes of a tensor, rounded up to a cache line. It saturates at a size that no allocation meets";
  let arguments = (ins TypeAttrOf<Prim_Tensor>:$tensor_type, Variadic<I64>:$sizes);
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict $tensor_type" # sizesSyntax;
  let hasVerifier = 1;
}

def Exec_ArenaOp : Exec_BufferOp<"arena", [Exec_Fails]> {
  let summary = "The context's arena 0 (static sizes) or 1 (sizes known at entry), with room for `bytes`";
  let description = [{
    `live` is the most bytes that are in use at once, which no plan can go below. The GPU has two arenas of its own.
  }];
  let arguments = (ins Exec_Context:$call, ConfinedAttr<I64Attr, [IntMinValue<0>, IntMaxValue<1>]>:$index, I64:$bytes,
                       OptionalAttr<I64Attr>:$live, UnitAttr:$gpu);
  let results = (outs Exec_Buffer:$buffer);
  let assemblyFormat = "$call `,` $index `,` $bytes attr-dict";
}

def Exec_ViewOp : Exec_BufferOp<"view"> {
  let summary = "The part of a buffer from a byte offset on";
  let description = [{
    With `local`, it has that many bytes and only its own users see them, so they may as well be in registers.
  }];
  let arguments = (ins Exec_Buffer:$base, I64:$offset, OptionalAttr<I64Attr>:$local);
  let results = (outs Exec_Buffer:$buffer);
  let assemblyFormat = "$base `[` $offset `]` attr-dict";
}

def Exec_AllocateOp : Exec_BufferOp<"allocate", [Exec_Fails]> {
  let summary = "A counted buffer, for a size found during the call or a value that a variable will hold";
  let arguments = (ins Exec_Context:$call, I64:$bytes, UnitAttr:$gpu);
  let results = (outs Exec_Buffer:$buffer);
  let assemblyFormat = "$call `,` $bytes attr-dict";
}

def Exec_AddressOp : Exec_BufferOp<"address", [NoMemoryEffect]> {
  let summary = "The data of a counted buffer on the GPU. The count itself is on the host";
  let arguments = (ins Exec_Buffer:$counted);
  let results = (outs Exec_Buffer:$buffer);
  let assemblyFormat = "$counted attr-dict";
  let hasVerifier = 1;
}

def Exec_ReserveOp : Exec_Op<"reserve", [Exec_Fails]> {
  let summary = "Sets counted buffers aside, so that a path which the first call did not take finds them ready";
  let arguments = (ins Exec_Context:$call, DenseI64ArrayAttr:$bytes);
  let assemblyFormat = "$call `,` $bytes attr-dict";
}

def Exec_RetainOp : Exec_Op<"retain", [Exec_Fails]> {
  let summary = "Adds a reference to a counted buffer, for an op or a region that takes one over";
  let arguments = (ins Exec_Context:$call, Exec_Buffer:$buffer);
  let assemblyFormat = "$call `,` $buffer attr-dict";
  let hasVerifier = 1;
}

def Exec_OwnOp : Exec_BufferOp<"own", [Exec_Fails]> {
  let summary = "Trades a reference for one to a buffer that may be overwritten, which is a copy only if it is shared";
  let description = [{
    The buffer has room for `bytes`, of which the first `kept` are those of `shared`. One that is too small is copied
    too. `variable` is about to be replaced, so its reference does not count.
  }];
  let arguments = (ins Exec_Context:$call, Exec_Buffer:$shared, I64:$bytes, I64:$kept,
                       OptionalAttr<FlatSymbolRefAttr>:$variable, Variadic<Exec_Token>:$after);
  let results = (outs Exec_Buffer:$buffer);
  let assemblyFormat = "$call `,` $shared `,` $bytes `keeping` $kept (`from` $variable^)?" # afterSyntax # "attr-dict";
  let hasVerifier = 1;
}

def Exec_ReleaseOp : Exec_Op<"release"> {
  let summary = "Drops a reference to a counted buffer";
  let arguments = (ins Arg<Exec_Context, "", [MemWrite]>:$call, Arg<Exec_Buffer, "", [MemFree]>:$buffer,
                       Variadic<Exec_Token>:$after);
  let assemblyFormat = "$call `,` $buffer" # afterSyntax # "attr-dict";
  let hasVerifier = 1;
}

//===-- State ----------------------------------------------------------------------------------------===//

def Exec_LoadOp : Exec_BufferOp<"load", [AttrSizedOperandSegments, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A reference to the counted buffer that a variable holds, and its dynamic sizes";
  let arguments = (ins Arg<Exec_Context, "", [MemWrite]>:$call, Arg<FlatSymbolRefAttr, "", [MemRead]>:$variable,
                       TypeAttrOf<Prim_Tensor>:$tensor_type, Variadic<Exec_Token>:$after, Variadic<Exec_Token>:$ordered);
  let results = (outs Exec_Buffer:$buffer, Exec_Token:$done, Variadic<I64>:$sizes);
  let assemblyFormat = "$call `,` $variable" # orderedSyntax # "attr-dict `:` $tensor_type (`->` type($sizes)^)?";
  let hasVerifier = 1;
}

def Exec_StoreOp : Exec_Op<"store", [AttrSizedOperandSegments, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Makes a variable hold a counted buffer, without a copy";
  let arguments = (ins Exec_Context:$call, Arg<FlatSymbolRefAttr, "", [MemWrite]>:$variable,
                       Arg<Exec_Buffer, "", [MemRead]>:$buffer, TypeAttrOf<Prim_Tensor>:$tensor_type,
                       Variadic<I64>:$sizes, Variadic<Exec_Token>:$after, Variadic<Exec_Token>:$ordered);
  let results = (outs Exec_Token:$done);
  let assemblyFormat = "$call `,` $variable `,` $buffer" # orderedSyntax # "attr-dict `:` $tensor_type" # sizesSyntax;
  let hasVerifier = 1;
}

#endif
