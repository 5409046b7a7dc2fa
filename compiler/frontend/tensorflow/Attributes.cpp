#include "compiler/frontend/tensorflow/Attributes.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/graph/DataTypes.h"
#include "sluice_rt.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace sluice {

TensorType importShape(const schema::Shape &shape, MLIRContext *context) {
  if (shape.unknown_rank())
    return graph::getShapeType(context, std::nullopt);
  SmallVector<int64_t> sizes;
  for (const schema::Shape::Dim &dim : shape.dim())
    sizes.push_back(dim.size() < 0 ? ShapedType::kDynamic : dim.size());
  return graph::getShapeType(context, sizes);
}

RankedTensorType importStaticType(schema::DataType dataType, const schema::Shape &shape,
                                  MLIRContext *context) {
  TensorType type = importShape(shape, context);
  if (!type.hasStaticShape())
    return nullptr;
  int64_t count = 1;
  for (int64_t size : type.getShape())
    if (llvm::MulOverflow(count, std::max<int64_t>(size, 1), count) || count >= SLUICE_TOO_MANY_BYTES)
      return nullptr;
  return RankedTensorType::get(type.getShape(), graph::getElementType(context, dataType));
}

bool isNumeric(Type element) { return element.isIntOrFloat() || isa<ComplexType>(element); }

/// Keeps the low `width` bytes of each value.
template <typename T>
static std::string narrowValues(const google::protobuf::RepeatedField<T> &values, size_t width = sizeof(T)) {
  std::string bytes;
  bytes.reserve(values.size() * width);
  for (const T &value : values)
    bytes.append(reinterpret_cast<const char *>(&value), width);
  return bytes;
}

std::string takeListedBytes(schema::Tensor &tensor, Type element) {
  if (!tensor.tensor_content().empty())
    return std::move(*tensor.mutable_tensor_content());
  int64_t width = getElementBytes(element);
  if (isa<ComplexType>(element))
    return width == 8 ? narrowValues(tensor.scomplex_val()) : narrowValues(tensor.dcomplex_val());
  if (element.isF32())
    return narrowValues(tensor.float_val());
  if (element.isF64())
    return narrowValues(tensor.double_val());
  if (isa<FloatType>(element) && width == 1)
    return tensor.float8_val();
  if (isa<FloatType>(element))
    return narrowValues(tensor.half_val(), width);
  if (element.isInteger(1))
    return narrowValues(tensor.bool_val());
  if (element.isUnsignedInteger(64))
    return narrowValues(tensor.uint64_val());
  if (element.isUnsignedInteger(32))
    return narrowValues(tensor.uint32_val());
  return width == 8 ? narrowValues(tensor.int64_val()) : narrowValues(tensor.int_val(), width);
}

/// The last listed value repeats, and no value means zeros.
static Attribute importNumbers(schema::Tensor &tensor, RankedTensorType type, StringRef name) {
  bool mustBeWhole = !tensor.tensor_content().empty();
  size_t width = getElementBytes(type.getElementType());
  size_t total = type.getNumElements() * width;
  auto bytes = std::make_shared<std::string>(takeListedBytes(tensor, type.getElementType()));
  if (bytes->size() % width != 0 || (mustBeWhole && bytes->size() != total))
    return nullptr;
  if (bytes->size() <= width) {
    bytes->resize(width);
    return makeSplatConstant(type, {bytes->data(), width});
  }
  // A file may list a few values for a huge tensor, of which the last is repeated.
  if (bytes->size() < total && !affordConstant(type.getContext(), static_cast<int64_t>(total)))
    return nullptr;
  std::string last = bytes->substr(bytes->size() - width);
  while (bytes->size() < total)
    *bytes += last;
  return makeConstant(type, {bytes->data(), total}, bytes, name);
}

/// MLIR keeps a copy of each string.
static int64_t countFilledBytes(RankedTensorType type, StringRef repeated) {
  uint64_t bytes =
      llvm::SaturatingMultiply<uint64_t>(type.getNumElements(), sizeof repeated + repeated.size());
  return static_cast<int64_t>(std::min<uint64_t>(bytes, INT64_MAX));
}

static Attribute importStrings(const schema::Tensor &tensor, RankedTensorType type) {
  SmallVector<StringRef> values(tensor.string_val().begin(), tensor.string_val().end());
  if (values.empty())
    values.emplace_back();
  if (values.size() > 1 || type.getNumElements() == 0) {
    if (std::ssize(values) < type.getNumElements() &&
        !affordConstant(type.getContext(), countFilledBytes(type, values.back())))
      return nullptr;
    values.resize(type.getNumElements(), values.back());
  }
  return DenseStringElementsAttr::get(type, values);
}

static Attribute importTensor(schema::Tensor &tensor, StringRef name, MLIRContext *context) {
  RankedTensorType type = importStaticType(tensor.dtype(), tensor.tensor_shape(), context);
  Attribute value;
  if (type && isNumeric(type.getElementType()))
    value = importNumbers(tensor, type, name);
  else if (type && isa<graph::StringType>(type.getElementType()))
    value = importStrings(tensor, type);
  return value ? value : UnitAttr::get(context);
}

static Attribute importFunctionName(const schema::FunctionName &function, MLIRContext *context) {
  return FlatSymbolRefAttr::get(context, function.name().empty() ? "<none>" : function.name());
}

static Attribute importList(schema::AttrValue::List &list, StringRef nodeName, Builder &builder) {
  MLIRContext *context = builder.getContext();
  SmallVector<Attribute> items;
  for (const std::string &item : list.s())
    items.push_back(builder.getStringAttr(item));
  for (int64_t item : list.i())
    items.push_back(builder.getI64IntegerAttr(item));
  for (float item : list.f())
    items.push_back(builder.getF32FloatAttr(item));
  for (bool item : list.b())
    items.push_back(builder.getBoolAttr(item));
  for (int item : list.type())
    items.push_back(TypeAttr::get(graph::getElementType(context, item)));
  for (const schema::Shape &item : list.shape())
    items.push_back(TypeAttr::get(importShape(item, context)));
  for (schema::Tensor &item : *list.mutable_tensor())
    items.push_back(importTensor(item, nodeName, context));
  for (const schema::FunctionName &item : list.func())
    items.push_back(importFunctionName(item, context));
  return builder.getArrayAttr(items);
}

Attribute importAttribute(schema::AttrValue &value, StringRef nodeName, MLIRContext *context) {
  Builder builder(context);
  switch (value.value_case()) {
  case schema::AttrValue::kList:
    return importList(*value.mutable_list(), nodeName, builder);
  case schema::AttrValue::kS:
    return builder.getStringAttr(value.s());
  case schema::AttrValue::kI:
    return builder.getI64IntegerAttr(value.i());
  case schema::AttrValue::kF:
    return builder.getF32FloatAttr(value.f());
  case schema::AttrValue::kB:
    return builder.getBoolAttr(value.b());
  case schema::AttrValue::kType:
    return TypeAttr::get(graph::getElementType(context, value.type()));
  case schema::AttrValue::kShape:
    return TypeAttr::get(importShape(value.shape(), context));
  case schema::AttrValue::kTensor:
    return importTensor(*value.mutable_tensor(), nodeName, context);
  case schema::AttrValue::kFunc:
    return importFunctionName(value.func(), context);
  case schema::AttrValue::VALUE_NOT_SET:
    // Old files write an empty list this way.
    return builder.getArrayAttr({});
  }
  return builder.getUnitAttr();
}

} // namespace sluice
