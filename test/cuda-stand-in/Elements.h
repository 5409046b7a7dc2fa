// The floats that the libraries' stand-ins read and write. They compute in float64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace stand_in {

enum class Element : uint8_t { Float16, BFloat16, Float32, Float64 };

size_t getBytes(Element element);

/// Of the GPU's memory.
std::vector<double> readElements(uint64_t address, size_t count, Element element);
void writeElement(char *memory, size_t index, Element element, double value);

/// Tensor cores keep ten bits of a float32's mantissa.
void roundToTf32(std::vector<double> &values);

} // namespace stand_in
