// A string tensor in a checkpoint: the lengths as varints, the CRC of the lengths, then the bytes.
#pragma once

#include "runtime/base/Arena.h"
#include "runtime/formats/Wire.h"
#include "sluice_rt.h"

#include <span>

namespace sluice::runtime {

/// Sets the data, the size and the CRC of `tensor`. False if memory ran out.
[[nodiscard]] bool encodeStrings(std::span<const std::string_view> strings, const Allocator &allocator,
                                 Arena &memory, sluice_saved_tensor &tensor);

/// Appends views of the tensor's data, and checks its CRC.
sluice_status decodeStrings(const sluice_saved_tensor &tensor, Vector<std::string_view> &strings);

} // namespace sluice::runtime
