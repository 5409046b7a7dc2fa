// Keeps a program from starting on a processor that it would crash on.
#pragma once

#include "sluice.h"

namespace sluice::runtime {

/// `features` holds LLVM's names, separated by commas. The error lists those that this processor lacks.
/// Features that generated code has no use for, such as `aes`, are not checked.
sluice_status checkCpuFeatures(const char *features);

} // namespace sluice::runtime
