// What the processor can do, so that no program runs code that would crash on it.
#pragma once

#include "sluice.h"

namespace sluice::runtime {

/// `features` holds LLVM's names, separated by commas. The error lists those that this processor lacks.
/// Features that generated code has no use for, such as `aes`, are not checked.
sluice_status checkCpuFeatures(const char *features);

/// The number of the newest version of a portable program that the processor can run, or of the older one
/// that the variable SLUICE_CPU names. Only the first call looks.
int findCpuLevel();

/// On x86-64, those of x86-64-v3 and x86-64-v4.
inline constexpr int kAvx2Level = 1;
inline constexpr int kAvx512Level = 2;

} // namespace sluice::runtime
