#include "dialects/graph/DataTypes.h"

#include "sluice.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace sluice::graph {

namespace {
/// The numbers that sluice_dtype does not have.
enum OtherDataType : uint8_t {
  Invalid = 0,
  String = 7,
  Complex64 = 8,
  Complex128 = 18,
  QInt8 = 11,
  QUInt8 = 12,
  QInt32 = 13,
  QInt16 = 15,
  QUInt16 = 16,
  Resource = 20,
  Variant = 21,
  Float8E5M2 = 24,
  Float8E4M3FN = 25,
  Int4 = 29,
  UInt4 = 30
};
} // namespace

static constexpr int64_t kRefOffset = 100;

/// A quantized type becomes the integer that stores it.
Type getElementType(MLIRContext *context, int64_t dataType) {
  Builder builder(context);
  switch (dataType % kRefOffset) {
  case SLUICE_FLOAT16:
    return builder.getF16Type();
  case SLUICE_BFLOAT16:
    return builder.getBF16Type();
  case SLUICE_FLOAT32:
    return builder.getF32Type();
  case SLUICE_FLOAT64:
    return builder.getF64Type();
  case SLUICE_BOOL:
    return builder.getI1Type();
  case SLUICE_INT8:
  case QInt8:
    return builder.getI8Type();
  case SLUICE_INT16:
  case QInt16:
    return builder.getI16Type();
  case SLUICE_INT32:
  case QInt32:
    return builder.getI32Type();
  case SLUICE_INT64:
    return builder.getI64Type();
  case SLUICE_UINT8:
  case QUInt8:
    return builder.getIntegerType(8, /*isSigned=*/false);
  case SLUICE_UINT16:
  case QUInt16:
    return builder.getIntegerType(16, /*isSigned=*/false);
  case SLUICE_UINT32:
    return builder.getIntegerType(32, /*isSigned=*/false);
  case SLUICE_UINT64:
    return builder.getIntegerType(64, /*isSigned=*/false);
  case Int4:
    return builder.getI4Type();
  case UInt4:
    return builder.getIntegerType(4, /*isSigned=*/false);
  case Float8E5M2:
    return builder.getType<Float8E5M2Type>();
  case Float8E4M3FN:
    return builder.getType<Float8E4M3FNType>();
  case Complex64:
    return ComplexType::get(builder.getF32Type());
  case Complex128:
    return ComplexType::get(builder.getF64Type());
  case String:
    return StringType::get(context);
  case Resource:
    return ResourceType::get(context);
  case Variant:
    return VariantType::get(context);
  case Invalid:
    return UnknownType::get(context);
  default:
    return QuantizedType::get(context);
  }
}

TensorType getShapeType(MLIRContext *context, std::optional<ArrayRef<int64_t>> shape) {
  Type element = UnknownType::get(context);
  if (shape)
    return RankedTensorType::get(*shape, element);
  return UnrankedTensorType::get(element);
}

} // namespace sluice::graph
