#include "dialects/graph/Signatures.h"

#include "dialects/common/Embed.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

SLUICE_EMBED(getSignatureRows, "signatures.txt")
SLUICE_EMBED(getOwnSignatureRows, "own_signatures.txt")

namespace sluice::graph {

/// More tensors than this in one port is a damaged file.
static constexpr int64_t kMostTensorsInPort = 1 << 20;

std::optional<SmallVector<Type>> PortSignature::expand(DictionaryAttr settings) const {
  Attribute setting = typeAttribute.empty() ? TypeAttr::get(fixedType) : settings.get(typeAttribute);
  auto isElement = [](Attribute value) {
    auto type = dyn_cast_or_null<TypeAttr>(value);
    return type && TensorType::isValidElementType(type.getValue());
  };
  if (auto list = dyn_cast_or_null<ArrayAttr>(setting); list && llvm::all_of(list, isElement))
    return llvm::to_vector_of<Type>(list.getAsValueRange<TypeAttr>());
  if (!isElement(setting))
    return std::nullopt;
  int64_t count = 1;
  if (!countAttribute.empty()) {
    auto number = settings.getAs<IntegerAttr>(countAttribute);
    count = number ? number.getValue().getSExtValue() : -1;
  }
  if (count < 0 || count > kMostTensorsInPort)
    return std::nullopt;
  return SmallVector<Type>(count, cast<TypeAttr>(setting).getValue());
}

std::optional<SmallVector<Type>> expandPorts(ArrayRef<PortSignature> ports, DictionaryAttr settings) {
  SmallVector<Type> types;
  for (const PortSignature &port : ports) {
    std::optional<SmallVector<Type>> expanded = port.expand(settings);
    if (!expanded)
      return std::nullopt;
    types.append(*expanded);
  }
  return types;
}

static bool hasKind(Attribute value, StringRef kind) {
  auto integer = dyn_cast<IntegerAttr>(value);
  auto type = dyn_cast<TypeAttr>(value);
  bool isShape = type && isa<TensorType>(type.getValue());
  return llvm::StringSwitch<bool>(kind)
      .Case("int", integer && integer.getType().isSignlessInteger(64))
      .Case("bool", isa<BoolAttr>(value))
      .Case("float", isa<FloatAttr>(value))
      .Case("string", isa<StringAttr>(value))
      .Case("type", type && !isShape)
      .Case("shape", isShape)
      .Case("tensor", isa<ElementsAttr>(value))
      .Case("func", isa<FlatSymbolRefAttr>(value))
      .Default(false);
}

bool AttributeSignature::admits(Attribute value) const {
  StringRef itemKind = kind;
  if (!itemKind.consume_front("list("))
    return hasKind(value, kind);
  auto list = dyn_cast<ArrayAttr>(value);
  return list && llvm::all_of(list, [&](Attribute item) { return hasKind(item, itemKind.drop_back()); });
}

static SmallVector<StringRef> splitItems(StringRef field) {
  SmallVector<StringRef> items;
  field.trim().split(items, "; ", /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  return items;
}

static SmallVector<PortSignature> parsePorts(StringRef field, MLIRContext *context) {
  SmallVector<PortSignature> ports;
  for (StringRef item : splitItems(field)) {
    auto [name, type] = item.split(": ");
    PortSignature &port = ports.emplace_back(PortSignature{.name = name});
    port.isRef = type.consume_front("ref ");
    if (type.contains('*'))
      std::tie(port.countAttribute, type) = type.split('*');
    if (type.consume_front("$"))
      port.typeAttribute = type;
    else
      port.fixedType = parseType(type, context);
  }
  return ports;
}

static Signature parseSignature(StringRef row, MLIRContext *context) {
  SmallVector<StringRef> fields;
  row.split(fields, " |");
  Signature signature{.inputs = parsePorts(fields[0], context),
                      .outputs = parsePorts(fields[1], context),
                      .isStateful = fields.size() > 3};
  for (StringRef item : splitItems(fields[2])) {
    auto [declaration, value] = item.split(" = ");
    auto [name, kind] = declaration.split(": ");
    signature.attributes.push_back({name, kind, value.empty() ? nullptr : parseAttribute(value, context)});
  }
  return signature;
}

SignatureTable::SignatureTable(MLIRContext *context) : context(context) {
  for (StringRef table : {getSignatureRows(), getOwnSignatureRows()})
    for (StringRef line : llvm::split(table, '\n'))
      if (!line.empty() && !line.starts_with("#"))
        rows.insert(line.split(" |"));
}

const Signature *SignatureTable::find(StringRef op) {
  auto row = rows.find(op);
  if (row == rows.end())
    return nullptr;
  auto [entry, isNew] = parsed.try_emplace(op);
  if (isNew)
    entry->second = parseSignature(row->second, context);
  return &entry->second;
}

} // namespace sluice::graph
