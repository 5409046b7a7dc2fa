#include "runtime/ops/text/Hashes.h"

#include "runtime/base/Hash.h"
#include "runtime/ops/text/Text.h"

#include <farmhash.h>

namespace sluice::runtime {

/// Takes up to eight bytes off `bytes`, the lowest first.
static uint64_t takeWord(std::string_view &bytes) {
  uint64_t word = 0;
  std::ranges::copy(slice(bytes, 0, sizeof word), reinterpret_cast<char *>(&word));
  bytes = slice(bytes, sizeof word);
  return word;
}

uint64_t sipHash(std::string_view bytes, uint64_t key0, uint64_t key1) {
  uint64_t v0 = key0 ^ 0x736f6d6570736575;
  uint64_t v1 = key1 ^ 0x646f72616e646f6d;
  uint64_t v2 = key0 ^ 0x6c7967656e657261;
  uint64_t v3 = key1 ^ 0x7465646279746573;
  auto mix = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      v0 += v1;
      v2 += v3;
      v1 = std::rotl(v1, 13) ^ v0;
      v3 = std::rotl(v3, 16) ^ v2;
      v0 = std::rotl(v0, 32) + v3;
      v2 += v1;
      v1 = std::rotl(v1, 17) ^ v2;
      v3 = std::rotl(v3, 21) ^ v0;
      v2 = std::rotl(v2, 32);
    }
  };
  auto absorb = [&](uint64_t word) {
    v3 ^= word;
    mix(2);
    v0 ^= word;
  };
  uint64_t lengthByte = uint64_t{bytes.size()} << 56;
  while (bytes.size() >= 8)
    absorb(takeWord(bytes));
  absorb(takeWord(bytes) | lengthByte);
  v2 ^= 0xff;
  mix(4);
  return v0 ^ v1 ^ v2 ^ v3;
}

} // namespace sluice::runtime

using namespace sluice::runtime;

/// Gives a u64 for each string of input 0.
template <typename Hash>
static bool hashStrings(Call &call, Hash hash) {
  std::span<uint64_t> hashes = call.output<uint64_t>(0);
  for (int64_t index = 0; index < std::ssize(hashes); ++index)
    hashes[index] = hash(call.text(0, index));
  return true;
}

static uint64_t farmHash(std::string_view text) { return util::Fingerprint64(text.data(), text.size()); }

SLUICE_OP(hash_farm) { return hashStrings(call, farmHash); }

SLUICE_OP(hash_murmur) { return hashStrings(call, hashBytes); }

/// Takes strings and the two words of a key.
SLUICE_OP(hash_sip) {
  return hashStrings(call,
                     [&](std::string_view text) { return sipHash(text, call.integer(1), call.integer(2)); });
}

/// Takes a matrix and the name of a method. Gives the eight bytes of each row's hash. A row of several
/// strings is hashed as the row of their hashes.
SLUICE_OP(fingerprint) {
  if (call.text(1) != "farmhash64")
    return call.fail(SLUICE_INVALID_ARGUMENT, "there is no method %s", quote(call.text(1)).text());
  const sluice_view &matrix = call.getInput(0);
  int64_t columns = matrix.shape[1];
  int64_t rowBytes = columns * getDTypeBytes(matrix.dtype);
  TextBuilder hashes(call);
  auto hashRow = [&](int64_t row) {
    if (matrix.dtype != SLUICE_STRING)
      return util::Fingerprint64(static_cast<const char *>(matrix.data) + row * rowBytes, rowBytes);
    if (columns == 1)
      return farmHash(call.text(0, row));
    hashes.truncate(0);
    for (int64_t column = 0; column < columns; ++column)
      hashes.writeFixed(farmHash(call.text(0, row * columns + column)), sizeof(uint64_t));
    return farmHash(hashes.view());
  };
  for (int64_t row = 0; row < matrix.shape[0]; ++row) {
    uint64_t hash = hashRow(row);
    std::memcpy(&call.output<uint8_t>(0)[row * sizeof hash], &hash, sizeof hash);
  }
  return hashes.check();
}
