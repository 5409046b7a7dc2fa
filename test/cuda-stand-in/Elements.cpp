#include "test/cuda-stand-in/Elements.h"

#include "runtime/base/Half.h"
#include "test/cuda-stand-in/Device.h"

using namespace sluice::runtime;

namespace stand_in {

size_t getBytes(Element element) {
  if (element == Element::Float16 || element == Element::BFloat16)
    return 2;
  return element == Element::Float32 ? 4 : 8;
}

static double readElement(const char *memory, size_t index, Element element) {
  switch (element) {
  case Element::Float16:
    return halfToFloat(reinterpret_cast<const uint16_t *>(memory)[index]);
  case Element::BFloat16:
    return bfloat16ToFloat(reinterpret_cast<const uint16_t *>(memory)[index]);
  case Element::Float32:
    return reinterpret_cast<const float *>(memory)[index];
  case Element::Float64:
    break;
  }
  return reinterpret_cast<const double *>(memory)[index];
}

std::vector<double> readElements(uint64_t address, size_t count, Element element) {
  const char *memory = resolve(address, count * getBytes(element));
  std::vector<double> values(count);
  for (size_t index = 0; index < count; ++index)
    values[index] = readElement(memory, index, element);
  return values;
}

void writeElement(char *memory, size_t index, Element element, double value) {
  auto single = static_cast<float>(value);
  if (element == Element::Float64)
    reinterpret_cast<double *>(memory)[index] = value;
  else if (element == Element::Float32)
    reinterpret_cast<float *>(memory)[index] = single;
  else
    reinterpret_cast<uint16_t *>(memory)[index] =
        element == Element::Float16 ? floatToHalf(single) : floatToBFloat16(single);
}

void roundToTf32(std::vector<double> &values) {
  for (double &value : values)
    if (!std::isnan(value))
      value = std::bit_cast<float>((std::bit_cast<uint32_t>(static_cast<float>(value)) + 0x1000) & ~0x1fffU);
}

} // namespace stand_in
