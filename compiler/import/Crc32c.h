// The checksum of checkpoints.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace sluice {

/// CRC-32C (Castagnoli), rotated and offset as TensorFlow and LevelDB store it.
uint32_t computeMaskedCrc32c(llvm::StringRef bytes);

} // namespace sluice
