// TensorFlow Text's fast tokenizer and normaliser each take a FlatBuffer, whose main part is a trie.
#pragma once

#include "runtime/ops/text/Tokens.h"

#include <flatbuffers/flatbuffers.h>
#include <optional>

namespace sluice::runtime {

/// Each field is verified as it is read, so a call takes no time for those that it does not need. A damaged
/// one reads as empty, and the fault is remembered.
class FastModel {
public:
  FastModel(Call &call, int64_t input)
      : call(call), bytes(call.input<uint8_t>(input)),
        verifier(bytes.data(), std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1)) {
    if (flatbuffers::uoffset_t offset = verifier.VerifyOffset(0); offset != 0)
      root = reinterpret_cast<const flatbuffers::Table *>(bytes.data() + offset);
    isWhole = root && root->VerifyTableStart(verifier);
  }

  template <typename T>
  T getNumber(int field) {
    isWhole = isWhole && root->VerifyField<T>(verifier, toOffset(field), sizeof(T));
    return isWhole ? root->GetField<T>(toOffset(field), 0) : 0;
  }

  template <typename T>
  std::span<const T> getVector(int field) {
    isWhole = isWhole && root->VerifyOffset(verifier, toOffset(field));
    const auto *items = isWhole ? root->GetPointer<const flatbuffers::Vector<T> *>(toOffset(field)) : nullptr;
    isWhole = isWhole && verifier.VerifyVector(items);
    return isWhole && items ? std::span(items->data(), items->size()) : std::span<const T>();
  }

  std::string_view getText(int field) {
    std::span<const char> text = getVector<char>(field);
    return {text.data(), text.size()};
  }

  /// `item` is one of a vector of strings.
  std::string_view follow(const flatbuffers::uoffset_t &item) {
    const auto *place = reinterpret_cast<const uint8_t *>(&item);
    flatbuffers::uoffset_t offset = verifier.VerifyOffset(place - bytes.data());
    const auto *text = reinterpret_cast<const flatbuffers::String *>(place + offset);
    isWhole = isWhole && offset != 0 && verifier.VerifyString(text);
    return isWhole ? std::string_view(text->c_str(), text->size()) : "";
  }

  /// Fails the call after a fault, or unless the model `isSound`.
  bool check(bool isSound = true) {
    return (isWhole && isSound) || call.fail(SLUICE_INVALID_ARGUMENT, "its model is damaged");
  }

private:
  static flatbuffers::voffset_t toOffset(int field) { return flatbuffers::FieldIndexToOffset(field); }

  Call &call;
  std::span<const uint8_t> bytes;
  flatbuffers::Verifier verifier;
  const flatbuffers::Table *root = nullptr;
  bool isWhole = false;
};

/// A double array in the format of Darts-clone. A node is a position in it, and the root is 0.
struct Trie {
  std::optional<uint32_t> step(uint32_t node, uint8_t byte) const {
    uint32_t child = getChildren(node) ^ byte;
    return child < units.size() && (units[child] & 0x800000ff) == byte ? std::optional(child) : std::nullopt;
  }

  std::optional<uint32_t> findValue(uint32_t node) const {
    bool hasValue = (getUnit(node) & 0x100) != 0;
    return hasValue ? std::optional(getUnit(getChildren(node)) & 0x7fffffff) : std::nullopt;
  }

  uint32_t getUnit(uint32_t node) const { return node < units.size() ? units[node] : 0; }
  uint32_t getChildren(uint32_t node) const {
    uint32_t unit = getUnit(node);
    return node ^ (unit >> 10) << ((unit & 0x200) != 0 ? 8 : 0);
  }

  std::span<const uint32_t> units;
};

} // namespace sluice::runtime
