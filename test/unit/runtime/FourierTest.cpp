#include "runtime/ops/Fourier.h"

#include <gtest/gtest.h>
#include <numbers>

using namespace sluice::runtime;

// Every radix, alone and mixed, and lengths with a large prime factor.
TEST(FourierPlan, AgreesWithTheDefinition) {
  for (int length = 1; length <= 150; ++length) {
    std::vector<Complex> signal;
    signal.reserve(length);
    for (int index = 0; index < length; ++index)
      signal.emplace_back(std::sin(index * index), index % 7);
    std::vector<Complex> spectrum = signal;
    std::vector<char> memory(FourierPlan::countBytes(length));
    FourierPlan(length, memory.data()).transform(spectrum.data());
    for (int frequency = 0; frequency < length; ++frequency) {
      Complex sum;
      for (int index = 0; index < length; ++index) {
        double angle = -2 * std::numbers::pi * index * frequency / length;
        sum = sum + signal[index] * Complex(std::cos(angle), std::sin(angle));
      }
      ASSERT_LT(getMagnitude(sum - spectrum[frequency]), 1e-9) << length;
    }
  }
}
