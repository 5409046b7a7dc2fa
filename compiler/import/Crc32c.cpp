#include "compiler/import/Crc32c.h"

#include "llvm/Support/Endian.h"

#include <array>
#include <bit>

namespace sluice {

static constexpr uint32_t kReversedPolynomial = 0x82f63b78;
static constexpr uint32_t kMaskOffset = 0xa282ead8;

/// Table `n` holds the CRC of each byte followed by `n` zeros, so that one step takes eight bytes.
static constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto &table : tables) {
      for (int bit = 0; bit < 8; ++bit)
        crc = (crc >> 1) ^ ((crc & 1) != 0 ? kReversedPolynomial : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

uint32_t computeMaskedCrc32c(llvm::StringRef bytes) {
  uint32_t crc = ~0U;
  for (; bytes.size() >= 8; bytes = bytes.drop_front(8)) {
    uint64_t word = llvm::support::endian::read64le(bytes.data()) ^ crc;
    crc = 0;
    for (int position = 0; position < 8; ++position)
      crc ^= kTables[7 - position][word >> (8 * position) & 0xff];
  }
  for (uint8_t byte : bytes.bytes())
    crc = (crc >> 8) ^ kTables[0][(crc ^ byte) & 0xff];
  return std::rotr(~crc, 15) + kMaskOffset;
}

} // namespace sluice
