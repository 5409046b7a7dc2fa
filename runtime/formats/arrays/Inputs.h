// What may follow `--input NAME=`.
#pragma once

#include "runtime/formats/arrays/Npz.h"

#include <span>

namespace sluice::runtime {

/// Stands for the number of times that the call has been made before.
inline constexpr std::string_view kIndexSource = "@index";

inline bool namesBytes(const std::string &source) {
  return source.starts_with('@') && source != kIndexSource;
}

/// The file that a source names, if it names one.
std::string getSourcePath(const std::string &source);

/// Whether it is a value itself, and not the name of a file that holds one.
bool isImmediate(const std::string &source, int32_t dtype);

/// `F.npy`, `F.npz:KEY`, or `F.npz` for the array that is called like the input, or else as `only` says.
Result<Array> readArrayFile(const std::string &source, std::string_view input,
                            OnlyArray only = OnlyArray::Always);

/// Such a file, an image, a literal, or `@FILE` for the file's bytes as one string. Only those may be
/// several, and then lie along the first axis. The input's rank is negative if it is not known.
Result<Array> readInput(std::span<const std::string> sources, const sluice_tensor_info &input,
                        OnlyArray only = OnlyArray::Always);

} // namespace sluice::runtime
