#include "compiler/frontend/stablehlo/Vhlo.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/common/Embed.h"
#include "dialects/common/Weights.h"
#include "sluice_rt.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"

using namespace mlir;

SLUICE_EMBED(getVhloProperties, "properties.txt")

namespace sluice::stablehlo {

namespace {
enum class AttributeCode : uint8_t {
  Array = 1,
  Boolean,
  ComparisonDirection,
  ComparisonType,
  ApiVersion,
  Dictionary,
  FftType,
  Float,
  Integer,
  OutputAlias,
  Precision,
  RngAlgorithm,
  RngDistribution,
  String,
  Tensor,
  Transpose,
  Type,
  Bounds,
  AccuracyMode,
  Accuracy,
};

enum class TypeCode : uint8_t {
  Boolean = 0,
  Complex = 1,
  BF16 = 2,
  F16 = 3,
  F32 = 4,
  F64 = 5,
  F8E4M3FN = 6,
  F8E5M2 = 7,
  Function = 8,
  Index = 9,
  /// Five widths, from 4 to 64 bits.
  FirstSigned = 10,
  FirstUnsigned = 15,
  RankedTensor = 20,
  BoundedTensor = 21,
  Token = 22,
  Tuple = 23,
  UnrankedTensor = 25,
  None = 33,
  TF32 = 34,
};

/// Each method gives null after an error.
class Decoder {
public:
  Decoder(DialectBytecodeReader &reader, MLIRContext *context) : reader(reader), builder(context) {}

  Attribute decodeAttribute();
  Type decodeType();

private:
  uint64_t readNumber() {
    uint64_t number = UINT64_MAX;
    return succeeded(reader.readVarInt(number)) ? number : UINT64_MAX;
  }
  template <typename Kind = Type>
  Kind readType() {
    Kind type;
    return succeeded(reader.readType(type)) ? type : nullptr;
  }
  template <typename Kind = Attribute>
  Kind readAttribute() {
    Kind attribute;
    return succeeded(reader.readAttribute(attribute)) ? attribute : nullptr;
  }
  /// A damaged count must not reserve memory, as it would with the reader's own lists.
  template <typename Item>
  bool readList(SmallVector<Item> &items, llvm::function_ref<Item()> read) {
    for (uint64_t left = readNumber(); left > 0; --left)
      if (!items.emplace_back(read()))
        return false;
    return true;
  }
  bool readIntegers(SmallVector<int64_t> &numbers) {
    for (uint64_t left = readNumber(); left > 0; --left)
      if (failed(reader.readSignedVarInt(numbers.emplace_back())))
        return false;
    return true;
  }
  bool readTypes(SmallVector<Type> &types) {
    return readList<Type>(types, [&] { return readType(); });
  }

  Attribute decodeEnum(ArrayRef<StringRef> names) {
    uint64_t number = readNumber();
    return number < names.size() ? builder.getStringAttr(names[number]) : Attribute();
  }
  Attribute decodeDictionary();
  Attribute decodeTensor();
  Attribute skipAttribute(AttributeCode code);
  Type decodeRankedTensor();

  DialectBytecodeReader &reader;
  Builder builder;
};
} // namespace

Attribute Decoder::decodeDictionary() {
  NamedAttrList items;
  for (uint64_t left = readNumber(); left > 0; --left) {
    auto name = readAttribute<StringAttr>();
    Attribute value = name && !name.empty() ? readAttribute() : nullptr;
    if (!value)
      return nullptr;
    items.set(name, value);
  }
  return items.getDictionary(builder.getContext());
}

/// The data of a tensor of equal elements is just one of them. Bools are packed into bits.
Attribute Decoder::decodeTensor() {
  auto type = readType<RankedTensorType>();
  ArrayRef<char> data;
  if (!type || !type.hasStaticShape() || type.getElementType().isIndex() || failed(reader.readBlob(data)))
    return nullptr;
  if (!type.getElementType().isInteger(1)) {
    if (std::ssize(data) == getElementBytes(type.getElementType()))
      return makeSplatConstant(type, data);
    return std::ssize(data) == countBytes(type) ? makeConstant(type, data, nullptr, "constant") : Attribute();
  }
  if (data.size() == 1 && (data.front() == 0 || data.front() == '\xff'))
    return makeSplatConstant(type, static_cast<char>(data.front() & 1));
  if (std::ssize(data) != llvm::divideCeilSigned(type.getNumElements(), 8))
    return nullptr;
  auto bytes = std::make_shared<std::vector<char>>(type.getNumElements());
  for (auto [index, byte] : llvm::enumerate(*bytes))
    byte = static_cast<char>(data[index / 8] >> index % 8 & 1);
  return makeConstant(type, *bytes, bytes, "constant");
}

/// These are hints, which change no result.
Attribute Decoder::skipAttribute(AttributeCode code) {
  SmallVector<int64_t> numbers;
  int64_t number = 0;
  auto readDouble = [&] { return succeeded(reader.readAPFloatWithKnownSemantics(APFloat::IEEEdouble())); };
  bool isWhole = false;
  if (code == AttributeCode::Bounds)
    isWhole = readIntegers(numbers);
  else if (code == AttributeCode::OutputAlias)
    isWhole = readIntegers(numbers) && succeeded(reader.readSignedVarInt(number)) && readIntegers(numbers);
  else if (code == AttributeCode::Accuracy)
    isWhole = readDouble() && readDouble() && // NOLINT(misc-redundant-expression)
              succeeded(reader.readSignedVarInt(number)) && readAttribute();
  else
    isWhole = readNumber() != UINT64_MAX;
  return isWhole ? builder.getUnitAttr() : Attribute();
}

Attribute Decoder::decodeAttribute() {
  uint64_t number = readNumber();
  if (number == 0 || number > llvm::to_underlying(AttributeCode::Accuracy)) {
    reader.emitError() << "it has an unknown kind of attribute, with the code " << number;
    return nullptr;
  }
  switch (auto code = static_cast<AttributeCode>(number)) {
  case AttributeCode::Array: {
    SmallVector<Attribute> items;
    return readList<Attribute>(items, [&] { return readAttribute(); }) ? builder.getArrayAttr(items)
                                                                       : Attribute();
  }
  case AttributeCode::Boolean:
    return builder.getBoolAttr(readNumber() != 0);
  case AttributeCode::ComparisonDirection:
    return decodeEnum({"EQ", "NE", "GE", "GT", "LE", "LT"});
  case AttributeCode::ComparisonType:
    return decodeEnum({"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"});
  case AttributeCode::Dictionary:
    return decodeDictionary();
  case AttributeCode::FftType:
    return decodeEnum({"FFT", "IFFT", "RFFT", "IRFFT"});
  case AttributeCode::Float: {
    auto type = readType<FloatType>();
    if (!type)
      return nullptr;
    FailureOr<APFloat> value = reader.readAPFloatWithKnownSemantics(type.getFloatSemantics());
    return succeeded(value) ? FloatAttr::get(type, *value) : Attribute();
  }
  case AttributeCode::Integer: {
    Type type = readType();
    if (!type || !type.isIntOrIndex())
      return nullptr;
    FailureOr<APInt> value =
        reader.readAPIntWithKnownWidth(type.isIndex() ? 64 : type.getIntOrFloatBitWidth());
    return succeeded(value) ? IntegerAttr::get(type, *value) : Attribute();
  }
  case AttributeCode::RngAlgorithm:
    return decodeEnum({"DEFAULT", "THREE_FRY", "PHILOX"});
  case AttributeCode::String: {
    StringRef text;
    return succeeded(reader.readString(text)) ? builder.getStringAttr(text) : Attribute();
  }
  case AttributeCode::Tensor:
    return decodeTensor();
  case AttributeCode::Transpose:
    return decodeEnum({"INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"});
  case AttributeCode::Type: {
    Type type = readType();
    return type ? TypeAttr::get(type) : Attribute();
  }
  default:
    return skipAttribute(code);
  }
}

static bool isElement(Type type) { return type && (type.isIntOrIndexOrFloat() || isa<ComplexType>(type)); }

Type Decoder::decodeRankedTensor() {
  SmallVector<int64_t> shape;
  Type element = readIntegers(shape) ? readType() : nullptr;
  int64_t count = 1;
  for (int64_t size : llvm::make_filter_range(shape, ShapedType::isStatic))
    if (size < 0 || llvm::MulOverflow(count, std::max<int64_t>(size, 1), count) ||
        count >= SLUICE_TOO_MANY_BYTES)
      return nullptr;
  return isElement(element) ? RankedTensorType::get(shape, element) : Type();
}

Type Decoder::decodeType() {
  uint64_t number = std::min<uint64_t>(readNumber(), UINT8_MAX);
  auto code = static_cast<TypeCode>(number);
  if (code >= TypeCode::FirstSigned && code < TypeCode::RankedTensor) {
    unsigned bits = 4U << (number - llvm::to_underlying(TypeCode::FirstSigned)) % 5;
    return code < TypeCode::FirstUnsigned ? builder.getIntegerType(bits)
                                          : builder.getIntegerType(bits, false);
  }
  SmallVector<Type> types;
  SmallVector<Type> results;
  switch (code) {
  case TypeCode::Boolean:
    return builder.getI1Type();
  case TypeCode::Complex: {
    Type part = readType();
    return part && (part.isF32() || part.isF64()) ? ComplexType::get(part) : Type();
  }
  case TypeCode::BF16:
    return builder.getBF16Type();
  case TypeCode::F16:
    return builder.getF16Type();
  case TypeCode::F32:
  case TypeCode::TF32:
    return builder.getF32Type();
  case TypeCode::F64:
    return builder.getF64Type();
  case TypeCode::F8E4M3FN:
    return builder.getType<Float8E4M3FNType>();
  case TypeCode::F8E5M2:
    return builder.getType<Float8E5M2Type>();
  case TypeCode::Function:
    return readTypes(types) && readTypes(results) ? builder.getFunctionType(types, results) : Type();
  case TypeCode::Index:
    return builder.getI64Type();
  case TypeCode::RankedTensor:
    return decodeRankedTensor();
  case TypeCode::BoundedTensor:
    return readAttribute() ? decodeRankedTensor() : Type();
  case TypeCode::Token:
    return RankedTensorType::get({}, builder.getI1Type());
  case TypeCode::Tuple:
    return readTypes(types) ? builder.getTupleType(types) : Type();
  case TypeCode::UnrankedTensor: {
    Type element = readType();
    return isElement(element) ? UnrankedTensorType::get(element) : Type();
  }
  case TypeCode::None:
    return builder.getNoneType();
  default:
    reader.emitError() << "it has a type that is not supported, such as a quantised one (code " << number
                       << ")";
    return nullptr;
  }
}

/// By an op's full name: those of its attributes, with spaces between them.
static const llvm::StringMap<StringRef> &getPropertyNames() {
  static const llvm::StringMap<StringRef> kNames = [] {
    llvm::StringMap<StringRef> names;
    for (StringRef line : llvm::split(getVhloProperties(), '\n'))
      if (auto [op, attributes] = line.split(' '); !op.empty() && op != "#")
        names[("vhlo." + op).str()] = attributes;
    return names;
  }();
  return kNames;
}

namespace {
struct VhloEncoding : BytecodeDialectInterface {
  explicit VhloEncoding(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  Attribute readAttribute(DialectBytecodeReader &reader) const override {
    return Decoder(reader, getContext()).decodeAttribute();
  }
  Type readType(DialectBytecodeReader &reader) const override {
    return Decoder(reader, getContext()).decodeType();
  }
};

/// Reads an op's properties as plain attributes.
struct VhloProperties : BytecodeOpInterface::FallbackModel<VhloProperties> {
  static LogicalResult readProperties(DialectBytecodeReader &reader, OperationState &state) {
    for (StringRef name : llvm::split(getPropertyNames().lookup(state.name.getStringRef()), ' ')) {
      Attribute value;
      if (failed(reader.readAttribute(value)))
        return failure();
      state.attributes.set(name, value);
    }
    return success();
  }
  void writeProperties(Operation *, DialectBytecodeWriter &) const { llvm_unreachable("VHLO is only read"); }
};

struct VhloDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VhloDialect)
  static StringRef getDialectNamespace() { return "vhlo"; }

  explicit VhloDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<VhloDialect>()) {
    allowUnknownOperations();
    addInterfaces<VhloEncoding>();
  }
};
} // namespace

void loadVhloDialect(MLIRContext *context) {
  if (context->getLoadedDialect<VhloDialect>())
    return;
  context->loadDialect<VhloDialect>();
  for (StringRef op : getPropertyNames().keys())
    OperationName(op, context).attachInterface<VhloProperties>();
}

} // namespace sluice::stablehlo
