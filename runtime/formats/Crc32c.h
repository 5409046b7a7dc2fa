// The checksums of checkpoints and of zip archives.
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

/// zlib has this too, but an archive that is not compressed has to open without it.
uint32_t computeZipCrc(std::string_view bytes);

} // namespace sluice::runtime
