// What the processor can do, so that no program runs code that would crash on it.
#pragma once

#include "sluice.h"

namespace sluice::runtime {

/// `features` holds LLVM's names, separated by commas. The error lists those that this processor lacks.
/// Features that generated code has no use for, such as `aes`, are not checked.
sluice_status checkCpuFeatures(const char *features);

/// The levels of x86-64 that a portable program has code for. The last adds AVX512-BF16 and AVX512-VNNI.
enum class CpuLevel : uint8_t { V2 = 2, V3, V4, V4WithBf16 };

/// The highest level that the processor has, or the lower one that the variable SLUICE_CPU names. Only the
/// first call looks.
CpuLevel findCpuLevel();

} // namespace sluice::runtime
