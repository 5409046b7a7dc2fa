#include "runtime/checkpoint/Crc32c.h"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace sluice::runtime {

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

Crc32c &Crc32c::add(std::string_view bytes) {
  uint32_t crc = state;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), sizeof word);
    word ^= std::exchange(crc, 0);
    for (int position = 0; position < 8; ++position)
      crc ^= kTables[7 - position][word >> (8 * position) & 0xff];
  }
  for (uint8_t byte : bytes)
    crc = (crc >> 8) ^ kTables[0][(crc ^ byte) & 0xff];
  state = crc;
  return *this;
}

uint32_t Crc32c::getMasked() const { return std::rotr(~state, 15) + kMaskOffset; }

} // namespace sluice::runtime
