// Operators that call subgraphs, and those on variables and tables.
#include "compiler/frontend/tflite/Operators.h"

#include "dialects/graph/DataTypes.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::tflite {

static constexpr int32_t kVarHandleCode = 142;
static constexpr int32_t kReadVariableCode = 143;
static constexpr int32_t kAssignVariableCode = 144;
static constexpr StringLiteral kVarHandleOptions = "container:text shared_name:text";

/// Each of the operator's options `functions` holds the number of a subgraph.
static Tensors callSubgraphs(SubgraphConverter &op, StringRef kind, ArrayRef<StringRef> functions,
                             ArrayRef<Tensor> inputs) {
  NamedAttrList settings;
  bool hasEffects = false;
  for (StringRef name : functions) {
    ModelConverter::Function function = op.parent.convertFunction(op.integer(name));
    if (!function.symbol)
      return {};
    settings.set(name, function.symbol);
    hasEffects |= function.hasEffects;
  }
  return op.writer.addTyped(kind, inputs, op.getOutputElements(), settings, hasEffects);
}

static Tensors convertIf(SubgraphConverter &op) {
  Tensors inputs = {reshape(op.stored(0), Integers())};
  llvm::append_range(inputs, llvm::drop_begin(op.allStored(), op.has(0) ? 1 : 0));
  return callSubgraphs(op, "If", {"then_branch", "else_branch"}, inputs);
}

static Tensors convertWhile(SubgraphConverter &op) {
  return callSubgraphs(op, "While", {"cond", "body"}, op.allStored());
}

/// The subgraph says what the composite means.
static Tensors convertComposite(SubgraphConverter &op) {
  return callSubgraphs(op, "StatefulPartitionedCall", {"f"}, op.allStored());
}

static Tensors convertCallOnce(SubgraphConverter &op) {
  op.parent.initializers.insert(op.integer("subgraph"));
  return {};
}

/// Only the operators that use a variable say what it holds.
static Type findVariableElement(SubgraphConverter &op) {
  for (const Subgraph &subgraph : op.parent.model.subgraphs) {
    DenseSet<int32_t> handles;
    for (const Operator &other : subgraph.operators) {
      if (other.code == kVarHandleCode &&
          readOptions(kVarHandleOptions, other.options, op.writer) == op.options)
        handles.insert_range(other.outputs);
      if (other.inputs.empty() || !handles.contains(other.inputs.front()))
        continue;
      if (other.code == kReadVariableCode && !other.outputs.empty())
        return op.getElement(subgraph.tensors[other.outputs.front()]);
      if (other.code == kAssignVariableCode && other.inputs.back() != kNoTensor)
        return op.getElement(subgraph.tensors[other.inputs.back()]);
    }
  }
  return op.writer.builder.getF32Type();
}

static Tensors convertVarHandle(SubgraphConverter &op) {
  Type anyShape = graph::getShapeType(op.writer.builder.getContext(), std::nullopt);
  return op.writer.addAll("VarHandleOp", {},
                          {{"container", op.options.get("container")},
                           {"shared_name", op.options.get("shared_name")},
                           {"dtype", findVariableElement(op)},
                           {"shape", anyShape}});
}

static Tensors convertReadVariable(SubgraphConverter &op) {
  return {readVariable(op.stored(0), op.getElement(op.outputInfo()))};
}

static Tensors convertAssignVariable(SubgraphConverter &op) {
  assignVariable(op.stored(0), op.stored(1));
  return {};
}

static Tensors convertHashtable(SubgraphConverter &op) {
  std::string name = "table_" + std::to_string(op.integer("id"));
  return op.writer.addAll("HashTableV2", {},
                          {{"shared_name", StringRef(name)},
                           {"key_dtype", op.options.get("key_dtype")},
                           {"value_dtype", op.options.get("value_dtype")}});
}

static Tensors convertHashtableFind(SubgraphConverter &op) {
  return {emit("LookupTableFindV2", {op.stored(0), op.stored(1), reshape(op.stored(2), Integers())})};
}

ArrayRef<OperatorRecord> getControlOperators() {
  static const OperatorRecord kRecords[] = {
      {118, "IF", "then_branch:int else_branch:int", convertIf},
      {119, "WHILE", "cond:int body:int", convertWhile},
      {129, "CALL_ONCE", "subgraph:int", convertCallOnce},
      {136, "HASHTABLE", "id:int key_dtype:type value_dtype:type", convertHashtable},
      {137, "HASHTABLE_FIND", "", convertHashtableFind},
      {.code = 138, .name = "HASHTABLE_IMPORT", .op = "LookupTableImportV2"},
      {.code = 139, .name = "HASHTABLE_SIZE", .op = "LookupTableSizeV2"},
      {kVarHandleCode, "VAR_HANDLE", kVarHandleOptions, convertVarHandle},
      {kReadVariableCode, "READ_VARIABLE", "", convertReadVariable},
      {kAssignVariableCode, "ASSIGN_VARIABLE", "", convertAssignVariable},
      {206, "STABLEHLO_COMPOSITE", "name:text f:int", convertComposite},
  };
  return kRecords;
}

} // namespace sluice::tflite
