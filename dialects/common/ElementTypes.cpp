#include "dialects/common/ElementTypes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace sluice {

std::optional<sluice_dtype> getDType(Type element) {
  if (element.isF16())
    return SLUICE_FLOAT16;
  if (element.isBF16())
    return SLUICE_BFLOAT16;
  if (element.isF32())
    return SLUICE_FLOAT32;
  if (element.isF64())
    return SLUICE_FLOAT64;
  if (isString(element))
    return SLUICE_STRING;
  if (auto complex = dyn_cast<ComplexType>(element))
    return complex.getElementType().isF32() ? SLUICE_COMPLEX64 : SLUICE_COMPLEX128;
  if (!isa<IntegerType>(element))
    return std::nullopt;
  bool isUnsigned = element.isUnsignedInteger();
  switch (element.getIntOrFloatBitWidth()) {
  case 1:
    return SLUICE_BOOL;
  case 8:
    return isUnsigned ? SLUICE_UINT8 : SLUICE_INT8;
  case 16:
    return isUnsigned ? SLUICE_UINT16 : SLUICE_INT16;
  case 32:
    return isUnsigned ? SLUICE_UINT32 : SLUICE_INT32;
  case 64:
    return isUnsigned ? SLUICE_UINT64 : SLUICE_INT64;
  default:
    return std::nullopt;
  }
}

int64_t getElementBytes(Type element) {
  if (auto complex = dyn_cast<ComplexType>(element))
    return 2 * getElementBytes(complex.getElementType());
  return llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}

std::string describeElement(Type element) {
  if (element.isInteger(1))
    return "bool";
  if (isString(element))
    return "string";
  if (element.isBF16())
    return "bfloat16";
  if (isa<ComplexType>(element))
    return "complex" + std::to_string(8 * getElementBytes(element));
  if (element.isIntOrFloat()) {
    std::string bits = std::to_string(element.getIntOrFloatBitWidth());
    if (isa<FloatType>(element))
      return "float" + bits;
    return (element.isUnsignedInteger() ? "uint" : "int") + bits;
  }
  // A dialect's own type, such as `!graph.string`, goes by its mnemonic.
  return element.getAbstractType().getName().rsplit('.').second.str();
}

std::string describeShape(ArrayRef<int64_t> shape) {
  auto describe = [](int64_t size) { return ShapedType::isDynamic(size) ? "?" : std::to_string(size); };
  return "[" + llvm::join(llvm::map_to_vector(shape, describe), ",") + "]";
}

} // namespace sluice
