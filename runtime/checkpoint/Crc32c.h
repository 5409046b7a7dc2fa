// The checksum of checkpoints.
#pragma once

#include <cstdint>
#include <string_view>

namespace sluice::runtime {

/// CRC-32C (Castagnoli).
class Crc32c {
public:
  Crc32c &add(std::string_view bytes);
  /// Rotated and offset, as TensorFlow and LevelDB store it.
  uint32_t getMasked() const;

private:
  uint32_t state = ~0U;
};

inline uint32_t computeMaskedCrc32c(std::string_view bytes) { return Crc32c().add(bytes).getMasked(); }

} // namespace sluice::runtime
