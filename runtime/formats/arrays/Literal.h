// Tensors as text: `[[1, 2], [3, 4]]`.
#pragma once

#include "runtime/base/Result.h"
#include "runtime/formats/arrays/Array.h"

#include <optional>

namespace sluice::runtime {

/// Whether `text` is meant as a literal and not as a file's name.
bool isLiteral(const std::string &text);

/// The number of brackets that the literal opens with.
int64_t getLiteralRank(std::string_view text);

/// Nothing unless the whole of `word` is a number.
std::optional<double> parseFloat(const std::string &word);

/// Reads a number, a bool, a quoted string or nested lists of them as `dtype`.
Result<Array> parseLiteral(const std::string &text, int32_t dtype);

/// Floats get the fewest digits that read back as the same value. The middle of a large tensor is left out.
std::string formatLiteral(const sluice_tensor &tensor);

} // namespace sluice::runtime
