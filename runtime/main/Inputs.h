// What may follow `--input NAME=`.
#pragma once

#include "runtime/main/Array.h"
#include "runtime/main/Result.h"

namespace sluice::runtime {

/// Stands for the number of times that the call has been made before.
inline constexpr std::string_view kIndexSource = "@index";

/// The file that a source names, if it names one.
std::string getSourcePath(const std::string &source);

/// `F.npy`, `F.npz:KEY`, or `F.npz` for its only array or the one that is called like the input.
Result<Array> readArrayFile(const std::string &source, std::string_view input);

/// Such a file, an image, a literal, or `@FILE` for the file's bytes as one string. The rank is negative if
/// it is not known.
Result<Array> readInput(const std::string &source, const sluice_tensor_info &input);

} // namespace sluice::runtime
