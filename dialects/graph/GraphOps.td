#ifndef SLUICE_GRAPH_OPS
#define SLUICE_GRAPH_OPS

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/RegionKindInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::sluice::graph";
  let summary = "A TensorFlow graph as its file has it: flat, possibly cyclic, with control edges";
  let description = [{
    Every node is one generic op, checked against a table of TensorFlow's op signatures. Values have an element
    type but no rank, and a control edge is a value of type `!graph.control`. The `structure` phase replaces the
    cycles and the dead values by `graph.while` and `graph.if`.
  }];
  let dependentDialects = ["::sluice::SluiceDialect"];
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    /// Null for an op without a record. The records live with their lowerings, which set this.
    const OpTraits *(*findTraits)(::llvm::StringRef op) = nullptr;
  }];
}

class Graph_Type<string name, string typeMnemonic, string about> : TypeDef<Graph_Dialect, name> {
  let mnemonic = typeMnemonic;
  let summary = about;
}

def Graph_Control : Graph_Type<"Control", "control", "the end of a node, which a control edge waits for">;
def Graph_String : Graph_Type<"String", "string", "an element that is a string of bytes">;
def Graph_Resource : Graph_Type<"Resource", "resource", "an element that is a handle of a variable, table or queue">;
def Graph_Variant : Graph_Type<"Variant", "variant", "an element that holds a list, an optional or a data set">;
def Graph_Quantized : Graph_Type<"Quantized", "quantized", "an element of a quantized or 8-bit float type">;
def Graph_Unknown : Graph_Type<"Unknown", "unknown", "an element of an op that has no known signature">;

class Graph_Op<string mnemonic, list<Trait> traits = []> : Op<Graph_Dialect, mnemonic, traits> {
  string afterSyntax = " (`after` `(` $after^ `)`)? ";
}

class Graph_TopLevelOp<string mnemonic, list<Trait> traits = []>
    : Graph_Op<mnemonic, traits # [HasParent<"::mlir::ModuleOp">]>;

def Graph_FuncOp : Graph_TopLevelOp<"func", [IsolatedFromAbove, Symbol, SingleBlock, RegionKindInterface,
                                             HasOnlyGraphRegion]> {
  let summary = "The file's graph, a function of its library, or an entry";
  let description = [{
    Nodes may stand in any order and form cycles. The file's graph is `@"<graph>"` and takes no arguments. An
    entry has the attributes `inputs` and `outputs`, which name its feeds and fetches, and after pruning its nodes
    stand in the order in which they run. `gradient` names the function that gives this one's gradient.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, OptionalAttr<StrArrayAttr>:$inputs,
                       OptionalAttr<StrArrayAttr>:$outputs, UnitAttr:$initializer,
                       OptionalAttr<FlatSymbolRefAttr>:$gradient);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    bool isEntry() { return getInputs().has_value(); }
  }];
}

def Graph_ReturnOp : Graph_Op<"return", [AttrSizedOperandSegments, Terminator, HasParent<"FuncOp">]> {
  let summary = "The results of a function, and the nodes that must run although no result needs them";
  let arguments = (ins Variadic<AnyTensor>:$values, Variadic<Graph_Control>:$after);
  let assemblyFormat = "(`(` $values^ `:` type($values) `)`)?" # afterSyntax # "attr-dict";
}

def Graph_NodeOp : Graph_Op<"node", [AttrSizedOperandSegments,
                                     DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let summary = "A TensorFlow op, control flow included";
  let description = [{
    `settings` holds the node's attributes with TensorFlow's defaults filled in. It declares no effects, so
    generic passes leave it alone. `after` holds the file's own control edges. `ordered` holds those that the `order`
    phase adds, which carry no deadness. After `structure` there are no such edges, and `ordered_after` names their nodes.
    The location names the node and the calls that it was inlined through.

    Example: `%y, %y_done = graph.node "Relu" "y"(%x) after(%c) {T = f32} : (tensor<*xf32>) -> tensor<*xf32>`
  }];
  let arguments = (ins StrAttr:$op, StrAttr:$name, Variadic<AnyTensor>:$inputs, Variadic<Graph_Control>:$after,
                       Variadic<Graph_Control>:$ordered, DictionaryAttr:$settings,
                       OptionalAttr<StrArrayAttr>:$ordered_after);
  let results = (outs Variadic<AnyTensor>:$outputs, Graph_Control:$done);
  let assemblyFormat = "$op $name `` `(` $inputs `)`" # afterSyntax # "(`ordered` `(` $ordered^ `)`)? " #
                       "$settings attr-dict-with-keyword `:` functional-type($inputs, $outputs)";
}

def Graph_IfOp : Graph_Op<"if", [SingleBlock, NoRegionArguments]> {
  let summary = "Runs one of two regions. A dead condition counts as false";
  let arguments = (ins AnyTensor:$condition);
  let results = (outs Variadic<AnyTensor>:$outputs);
  let regions = (region SizedRegion<1>:$then_region, SizedRegion<1>:$else_region);
  let assemblyFormat = [{
    $condition `:` functional-type(operands, $outputs) $then_region `else` $else_region attr-dict
  }];
  let hasRegionVerifier = 1;
}

def Graph_WhileOp : Graph_Op<"while", [SingleBlock]> {
  let summary = "A loop, in the form of `scf.while`";
  let description = [{
    `before` takes the loop's variables. It yields a condition, and then values that go to `after` while that holds
    and become the results when it does not. `after` yields the next values of the variables.
  }];
  let arguments = (ins Variadic<AnyTensor>:$inputs);
  let results = (outs Variadic<AnyTensor>:$outputs);
  let regions = (region SizedRegion<1>:$before, SizedRegion<1>:$after);
  let assemblyFormat = "`(` $inputs `)` `:` functional-type($inputs, $outputs) $before `do` $after attr-dict";
  let hasRegionVerifier = 1;
}

def Graph_YieldOp : Graph_Op<"yield", [Terminator, ParentOneOf<["IfOp", "WhileOp"]>]> {
  let summary = "Ends a region of a branch or a loop";
  let arguments = (ins Variadic<AnyTensor>:$values);
  let assemblyFormat = "($values^ `:` type($values))? attr-dict";
}

def Graph_DeadOp : Graph_Op<"dead", [Pure]> {
  let summary = "Stands for a value on a path where it does not exist, and where nothing computes with it";
  let results = (outs AnyTensor:$value);
  let assemblyFormat = "attr-dict `:` type($value)";
}

def Graph_LiveOp : Graph_Op<"live"> {
  let summary = "Fails the call unless the condition holds under which the fetch `output` is live";
  let arguments = (ins StrAttr:$output, AnyTensor:$condition);
  let assemblyFormat = "$output `if` $condition attr-dict `:` type($condition)";
}

def Graph_VariableOp : Graph_TopLevelOp<"variable", [Symbol]> {
  let summary = "A variable, with its first value if it has one";
  let description = [{
    `key` is its name in a checkpoint, which may lack it if it is `optional`. For one part of a partitioned tensor,
    `partition` holds the sizes of the whole and then where the part starts. A `frozen` variable is a constant.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<AnyTensor>:$type, OptionalAttr<ElementsAttr>:$value,
                       OptionalAttr<StrAttr>:$key, OptionalAttr<DenseI64ArrayAttr>:$partition, UnitAttr:$optional,
                       UnitAttr:$frozen);
  let assemblyFormat = "$sym_name attr-dict `:` $type (`=` $value^)?";
}

def Graph_CheckpointOp : Graph_TopLevelOp<"checkpoint"> {
  let summary = "The tensors of a checkpoint by their keys, and the saver's node that restores them";
  let arguments = (ins DictionaryAttr:$tensors, OptionalAttr<StrAttr>:$restore);
  let assemblyFormat = "(`restored_by` $restore^)? $tensors attr-dict-with-keyword";
}

def Graph_RequestOp : Graph_TopLevelOp<"request"> {
  let summary = "An entry that the user asks for";
  let description = [{
    Input `inputs[i]` replaces the tensor `feeds[i]`, and has the shape of `shapes[i]` unless that is unranked.
    Output `outputs[i]` is the tensor `fetches[i]`. The nodes in `targets` run too. `state` maps inputs to the outputs
    that they take from the previous call; of those, an output whose name starts with `<` is not returned.
    `bound` maps inputs to the constants that replace them. Each list in `gradients` names a tensor and then those
    that it is differentiated by. compiler/graph/training/Training.h describes `training`. With `fills`, the entry is a thread of
    the runner of the queue of that name.
  }];
  let arguments = (ins StrAttr:$name, StrArrayAttr:$inputs, StrArrayAttr:$feeds, TypeArrayAttr:$shapes,
                       StrArrayAttr:$outputs, StrArrayAttr:$fetches, StrArrayAttr:$targets, UnitAttr:$initializer,
                       OptionalAttr<DictionaryAttr>:$state, OptionalAttr<DictionaryAttr>:$bound,
                       OptionalAttr<ArrayAttr>:$gradients, OptionalAttr<DictionaryAttr>:$training,
                       OptionalAttr<StrAttr>:$fills);
  let assemblyFormat = [{
    $name `inputs` $inputs `feeds` $feeds `shapes` $shapes `outputs` $outputs `fetches` $fetches
    `targets` $targets attr-dict
  }];
  let hasVerifier = 1;
}

#endif
