// In TensorFlow 2.0 to 2.3, each op among the layers became a layer that holds its node.
#include "compiler/frontend/keras/Call.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Base64.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

/// The JSON of an `AttrValue`, where integers are texts and texts are in base 64. Null for other kinds.
static Attribute readNodeSetting(Config value, Builder &builder) {
  if (int64_t number = 0; llvm::to_integer(value["i"].text(), number, 10))
    return builder.getI64IntegerAttr(number);
  if (value["f"])
    return builder.getF32FloatAttr(static_cast<float>(value["f"].number()));
  if (value["b"])
    return builder.getBoolAttr(value["b"].flag());
  if (std::vector<char> text; value["s"] && !errorToBool(llvm::decodeBase64(value["s"].text(), text)))
    return builder.getStringAttr(StringRef(text.data(), text.size()));
  if (value["list"].isObject()) {
    Integers numbers;
    for (Config item : value["list"]["i"].items())
      llvm::to_integer(item.text(), numbers.emplace_back(), 10);
    return builder.getI64ArrayAttr(numbers);
  }
  Type element = llvm::StringSwitch<Type>(value["type"].text())
                     .Case("DT_FLOAT", builder.getF32Type())
                     .Case("DT_DOUBLE", builder.getF64Type())
                     .Case("DT_HALF", builder.getF16Type())
                     .Case("DT_INT32", builder.getI32Type())
                     .Case("DT_INT64", builder.getI64Type())
                     .Case("DT_UINT8", builder.getIntegerType(8, /*isSigned=*/false))
                     .Case("DT_BOOL", builder.getI1Type())
                     .Default(nullptr);
  return element ? TypeAttr::get(element) : nullptr;
}

/// `constants` holds, by their positions, the inputs that come from no layer.
static Tensors applyNode(Call &call) {
  Config node = call.config["node_def"];
  NamedAttrList settings;
  for (StringRef key : node["attr"].keys()) {
    if (key.empty() || key.starts_with("_"))
      continue;
    Attribute setting = readNodeSetting(node["attr"][key], call.writer.builder);
    if (!setting)
      return {call.fail("its attribute '" + key + "' is of a kind that is not supported")};
    settings.set(key, setting);
  }
  const graph::Signature *signature = call.writer.signatures.find(node["op"].text());
  DictionaryAttr known = settings.getDictionary(call.element.getContext());
  std::optional<SmallVector<Type>> elements =
      signature ? graph::expandPorts(signature->inputs, known) : std::nullopt;
  if (!elements)
    return {call.fail("its op '" + node["op"].text() + "' is unknown, or lacks an attribute")};
  SmallVector<Operand> inputs;
  size_t nextTensor = 0;
  for (auto [position, element] : llvm::enumerate(*elements)) {
    Config constant = call.config["constants"][std::to_string(position)];
    inputs.emplace_back(constant ? makeLiteral(call.writer, constant, element)
                                 : convert(call.input(nextTensor++), element));
  }
  return call.writer.addAll(node["op"].text(), inputs, llvm::map_to_vector(known, [](NamedAttribute setting) {
                              return Setting{setting.getName().getValue(), setting.getValue()};
                            }));
}

ArrayRef<LayerRecord> getNodeLayers() {
  static const LayerRecord kRecords[] = {{"TensorFlowOpLayer", applyNode}};
  return kRecords;
}

} // namespace sluice::keras
