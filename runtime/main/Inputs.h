// What may follow `--input NAME=`.
#pragma once

#include "runtime/main/Array.h"
#include "runtime/main/Result.h"

namespace sluice::runtime {

/// Stands for the number of times that the call has been made before.
inline constexpr std::string_view kIndexSource = "@index";

/// A `.npy` file, a literal, or `@FILE` for the file's bytes as one string.
Result<Array> readInput(const std::string &source, int32_t dtype);

} // namespace sluice::runtime
