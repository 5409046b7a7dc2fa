#include "runtime/formats/Crc32c.h"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace sluice::runtime {

// The polynomials, with their bits reversed.
static constexpr uint32_t kCastagnoli = 0x82f63b78;
static constexpr uint32_t kZip = 0xedb88320;
static constexpr uint32_t kMaskOffset = 0xa282ead8;

/// Table `n` holds the CRC of each byte followed by `n` zeros, so that one step takes eight bytes.
template <uint32_t polynomial>
static constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto &table : tables) {
      for (int bit = 0; bit < 8; ++bit)
        crc = (crc >> 1) ^ ((crc & 1) != 0 ? polynomial : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

template <uint32_t polynomial>
static uint32_t extend(uint32_t crc, std::string_view bytes) {
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), sizeof word);
    word ^= std::exchange(crc, 0);
    for (int position = 0; position < 8; ++position)
      crc ^= kTables<polynomial>[7 - position][word >> (8 * position) & 0xff];
  }
  for (uint8_t byte : bytes)
    crc = (crc >> 8) ^ kTables<polynomial>[0][(crc ^ byte) & 0xff];
  return crc;
}

uint32_t computeZipCrc(std::string_view bytes) { return ~extend<kZip>(~0U, bytes); }

Crc32c &Crc32c::add(std::string_view bytes) {
  state = extend<kCastagnoli>(state, bytes);
  return *this;
}

uint32_t Crc32c::getMasked() const { return std::rotr(~state, 15) + kMaskOffset; }

} // namespace sluice::runtime
