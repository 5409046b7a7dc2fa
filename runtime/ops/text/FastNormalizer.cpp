// BERT's normalisation, as a trie that gives the replacement of each character.
#include "runtime/ops/text/FastModel.h"

using namespace sluice::runtime;

namespace {
enum NormalizerField : uint8_t { Units = 1, ValueOfZero, Replacements };

struct FastNormalizer {
  /// Empty for a character that stays.
  std::optional<std::string_view> findReplacement(std::string_view character) const {
    constexpr uint32_t kChanges = 1 << 30;
    constexpr int kLengthBits = 6;
    std::optional<uint32_t> node = 0;
    for (char byte : character)
      node = node ? trie.step(*node, byte) : node;
    uint32_t value = node ? trie.findValue(*node).value_or(0) : 0;
    if (character.front() == 0)
      value = valueOfZero;
    if ((value & kChanges) == 0)
      return std::nullopt;
    return slice(replacements, (value & (kChanges - 1)) >> kLengthBits, value & ((1 << kLengthBits) - 1));
  }

  Trie trie;
  uint32_t valueOfZero;
  std::string_view replacements;
};
} // namespace

/// Takes a vector of strings, the model's bytes, and 1 if offsets are wanted. Gives the new strings; for each
/// of their bytes, and for their end, the offset that it comes from; and the splits of those.
SLUICE_OP(fast_bert_normalize) {
  FastModel model(call, 1);
  FastNormalizer normalizer{{model.getVector<uint32_t>(Units)},
                            model.getNumber<uint32_t>(ValueOfZero),
                            model.getText(Replacements)};
  int64_t rows = countElements(call.getInput(0));
  auto *results =
      model.check(!normalizer.trie.units.empty()) ? allocateVector<StringHandle>(call, 0, rows) : nullptr;
  auto *splits = results ? allocateVector<int64_t>(call, 2, rows + 1) : nullptr;
  if (!splits)
    return false;
  Vector<int64_t> offsets(call.context.instance.allocator);
  bool isWhole = true;
  auto addOffset = [&](int64_t offset) { isWhole &= call.integer(2) == 0 || offsets.push(offset); };
  TextBuilder result(call);
  splits[0] = 0;
  for (int64_t row = 0; row < rows; ++row) {
    std::string_view text = call.text(0, row);
    if (!checkUtf8(call, text))
      return false;
    for (TokenRows::Span span; span.end < std::ssize(text);) {
      span = readCharacter(text, span.end).span;
      std::optional<std::string_view> replacement = normalizer.findReplacement(span.of(text));
      std::string_view written = replacement.value_or(span.of(text));
      result.writeBytes(written);
      for (int64_t byte = 0; byte < std::ssize(written); ++byte)
        addOffset(span.begin + (replacement ? 0 : byte));
    }
    addOffset(std::ssize(text));
    splits[row + 1] = offsets.size();
    if (!result.finish(results[row]))
      return false;
  }
  if (!isWhole)
    return call.check(SLUICE_RESOURCE_EXHAUSTED);
  auto *given = allocateVector<int64_t>(call, 1, offsets.size());
  if (given)
    std::ranges::copy(offsets, given);
  return given != nullptr;
}
