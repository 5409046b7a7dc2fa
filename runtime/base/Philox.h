// The counter-based generator Philox-4x32-10 of Salmon, Moraes, Dror and Shaw (2011).
#pragma once

#include <array>
#include <cstdint>

namespace sluice::runtime {

class Philox {
public:
  using Block = std::array<uint32_t, 4>;

  Philox(uint64_t key, unsigned __int128 counter) : key(key), counter(counter) {}

  /// The stream that starts `blocks` later.
  Philox skip(uint64_t blocks) const { return {key, counter + blocks}; }

  Block nextBlock() {
    Block block = {static_cast<uint32_t>(counter), static_cast<uint32_t>(counter >> 32),
                   static_cast<uint32_t>(counter >> 64), static_cast<uint32_t>(counter >> 96)};
    ++counter;
    auto low = static_cast<uint32_t>(key);
    auto high = static_cast<uint32_t>(key >> 32);
    for (int round = 0; round < 10; ++round, low += 0x9e3779b9, high += 0xbb67ae85) {
      uint64_t first = uint64_t{0xd2511f53} * block[0];
      uint64_t second = uint64_t{0xcd9e8d57} * block[2];
      block = {static_cast<uint32_t>(second >> 32) ^ block[1] ^ low, static_cast<uint32_t>(second),
               static_cast<uint32_t>(first >> 32) ^ block[3] ^ high, static_cast<uint32_t>(first)};
    }
    return block;
  }

  uint32_t nextWord() {
    if (wordsUsed % 4 == 0)
      words = nextBlock();
    return words[wordsUsed++ % 4];
  }

private:
  uint64_t key;
  unsigned __int128 counter;
  Block words = {};
  uint32_t wordsUsed = 0;
};

} // namespace sluice::runtime
