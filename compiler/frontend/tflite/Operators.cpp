#include "compiler/frontend/tflite/Operators.h"

#include "dialects/graph/DataTypes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::tflite {

const std::map<int32_t, OperatorRecord> &getOperators() {
  static const auto kRecords = [] {
    std::map<int32_t, OperatorRecord> records;
    for (ArrayRef<OperatorRecord> family :
         {getDirectOperators(), getArrayOperators(), getNetworkOperators(), getRecurrentOperators(),
          getControlOperators(), getCustomOperators(), getHloOperators()})
      for (const OperatorRecord &record : family)
        records[record.code] = record;
    return records;
  }();
  return kRecords;
}

const OperatorRecord *findOperator(int32_t code) {
  auto found = getOperators().find(code);
  return found == getOperators().end() ? nullptr : &found->second;
}

std::string getOperatorName(const Operator &op) {
  if (!op.customName.empty())
    return op.customName.str();
  const OperatorRecord *record = findOperator(op.code);
  return record ? record->name.str() : "BUILTIN_" + std::to_string(op.code);
}

static Attribute readOption(StringRef kind, const FlatTable &table, int field, GraphWriter &writer) {
  Builder &builder = writer.builder;
  int8_t fallback = 0;
  llvm::to_integer(kind.split('=').second, fallback);
  kind = kind.split('=').first;
  if (kind == "byte")
    return builder.getI64IntegerAttr(table.getNumber<int8_t>(field, fallback));
  if (kind == "bool")
    return builder.getBoolAttr(table.getNumber<int8_t>(field, fallback) != 0);
  if (kind == "int")
    return builder.getI64IntegerAttr(table.getNumber<int32_t>(field, fallback));
  if (kind == "long")
    return builder.getI64IntegerAttr(table.getNumber<int64_t>(field, fallback));
  if (kind == "float")
    return builder.getF32FloatAttr(table.getNumber<float>(field));
  if (kind == "text")
    return builder.getStringAttr(table.getText(field));
  if (kind == "ints")
    return builder.getI64ArrayAttr(llvm::to_vector_of<int64_t>(table.getVector<int32_t>(field)));
  if (kind == "longs")
    return builder.getI64ArrayAttr(llvm::to_vector_of<int64_t>(table.getWideVector(field)));
  if (kind == "floats")
    return builder.getF32ArrayAttr(table.getVector<float>(field));
  assert(kind == "type");
  Type element = getElementType(table.getNumber<int8_t>(field, fallback), builder.getContext());
  return TypeAttr::get(element ? element : writer.fail("an option names an unknown type").element());
}

NamedAttrList readOptions(StringRef fields, const FlatTable &table, GraphWriter &writer) {
  NamedAttrList options;
  int index = 0;
  for (StringRef field : llvm::split(fields, ' '))
    if (auto [name, kind] = field.split(':'); !name.empty())
      options.set(name, readOption(kind, table, index++, writer));
  return options;
}

Tensors convertDirectly(SubgraphConverter &op, const OperatorRecord &record) {
  SmallVector<Operand> inputs;
  for (size_t input = 0; input < op.op->inputs.size(); ++input)
    if (record.takes == Takes::Reals)
      inputs.emplace_back(op.real(input));
    else
      inputs.emplace_back(record.takes == Takes::Aligned ? op.aligned(input) : op.stored(input));
  SmallVector<Setting> settings;
  for (const graph::AttributeSignature &attribute : op.writer.signatures.find(record.op)->attributes)
    if (Attribute option = op.options.get(attribute.name))
      settings.push_back({attribute.name, option});
  Tensors results = op.writer.addAll(record.op, inputs, settings);
  if (!results.empty())
    results.front() = op.activate(results.front());
  return results;
}

Tensors convertUnknown(SubgraphConverter &op) {
  Tensors inputs;
  for (size_t input = 0; input < op.op->inputs.size(); ++input)
    if (op.has(input))
      inputs.push_back(op.stored(input));
  SmallVector<Type> shapes;
  for (size_t output = 0; output < op.op->outputs.size(); ++output) {
    const TensorInfo &tensor = op.outputInfo(output);
    auto sizes = llvm::map_to_vector(tensor.shapeSignature.empty() ? tensor.shape : tensor.shapeSignature,
                                     [](int64_t size) { return size < 0 ? ShapedType::kDynamic : size; });
    shapes.push_back(graph::getShapeType(op.writer.builder.getContext(), sizes));
  }
  return op.writer.addTyped("Lite" + getOperatorName(*op.op), inputs, op.getOutputElements(),
                            {{"_output_shapes", op.writer.builder.getTypeArrayAttr(shapes)}}, shapes.empty());
}

} // namespace sluice::tflite
