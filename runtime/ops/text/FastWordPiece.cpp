// WordPiece with a vocabulary in a trie, which may also split a whole text into words as BERT does.
#include "runtime/ops/text/FastModel.h"

#include <cinttypes>
#include <unicode/uchar.h>

using namespace sluice::runtime;

namespace {
/// The fields of the model that are needed.
enum TokenizerField : uint8_t {
  Units = 0,
  SuffixRoot = 3,
  LongestWord = 4,
  SuffixMark = 5,
  UnknownText = 6,
  UnknownId = 7,
  SplitsWords = 10,
  Detokenizes = 11,
  Pieces = 12,
  AreSuffixes = 13,
};

class FastTokenizer {
public:
  explicit FastTokenizer(FastModel &model)
      : trie{model.getVector<uint32_t>(Units)}, suffixRoot(model.getNumber<uint32_t>(SuffixRoot)),
        longestWord(model.getNumber<int32_t>(LongestWord)), suffixMark(model.getText(SuffixMark)),
        unknownText(model.getText(UnknownText)), unknownId(model.getNumber<int32_t>(UnknownId)) {}

  void cutWord(std::string_view text, TokenRows::Span word, TokenRows &tokens) const {
    int64_t first = tokens.size();
    for (int64_t begin = word.begin; begin < word.end;) {
      bool isSuffix = begin > word.begin;
      auto [end, id] = findLongest(slice(text, 0, word.end), begin, isSuffix ? suffixRoot : 0);
      if (end == begin || word.end - word.begin > longestWord) {
        tokens.truncate(first);
        return tokens.add(word, unknownText, unknownId);
      }
      TokenRows::Span piece = {std::exchange(begin, end), end};
      tokens.add(piece, id == unknownId ? unknownText : piece.of(text), id, isSuffix ? suffixMark : "");
    }
  }

  Trie trie;

private:
  /// Where the longest piece ends, and its id.
  std::pair<int64_t, int64_t> findLongest(std::string_view text, int64_t begin, uint32_t root) const {
    constexpr int kLengthBits = 8;
    constexpr uint32_t kIds = (1 << 22) - 1;
    std::pair<int64_t, int64_t> longest = {begin, unknownId};
    std::optional<uint32_t> node = root;
    for (int64_t end = begin; node && end < std::ssize(text);) {
      node = trie.step(*node, text[end++]);
      if (std::optional<uint32_t> value = node ? trie.findValue(*node) : std::nullopt)
        longest = {end, *value >> kLengthBits & kIds};
    }
    return longest;
  }

  uint32_t suffixRoot;
  int64_t longestWord;
  std::string_view suffixMark;
  std::string_view unknownText;
  int64_t unknownId;
};
} // namespace

/// BERT takes each punctuation mark, sign of ASCII and Chinese character for a word.
static bool standsAlone(int32_t code) {
  static constexpr std::pair<int32_t, int32_t> kRanges[] = {
      {'!', '/'},       {':', '@'},       {'[', '`'},         {'{', '~'},         {0x3400, 0x4dbf},
      {0x4e00, 0x9fff}, {0xf900, 0xfaff}, {0x20000, 0x2a6df}, {0x2a700, 0x2ceaf}, {0x2f800, 0x2fa1f}};
  return u_ispunct(code) != 0 || std::ranges::any_of(kRanges, [&](auto range) {
           return range.first <= code && code <= range.second;
         });
}

/// Takes strings and the model's bytes. Gives `TokenRows`.
SLUICE_OP(fast_wordpiece) {
  FastModel model(call, 1);
  FastTokenizer tokenizer(model);
  bool splitsWords = model.getNumber<uint8_t>(SplitsWords) != 0;
  if (!model.check(!tokenizer.trie.units.empty()))
    return false;
  return tokenizeEach(call, [&](std::string_view text, TokenRows &tokens) {
    if (splitsWords && !checkUtf8(call, text))
      return false;
    int64_t begin = 0;
    for (int64_t offset = 0; splitsWords && offset < std::ssize(text);) {
      auto [code, span] = readCharacter(text, offset);
      offset = span.end;
      bool isWord = standsAlone(code);
      if (isWord || u_isUWhiteSpace(code))
        tokenizer.cutWord(text, {std::exchange(begin, span.end), span.begin}, tokens);
      if (isWord)
        tokenizer.cutWord(text, span, tokens);
    }
    tokenizer.cutWord(text, {begin, std::ssize(text)}, tokens);
    return true;
  });
}

/// Takes i64 ids, their splits and the model's bytes. Gives a string for each row.
SLUICE_OP(fast_wordpiece_join) {
  std::span<const int64_t> ids = call.input<int64_t>(0);
  std::span<const int64_t> splits = call.input<int64_t>(1);
  FastModel model(call, 2);
  std::span<const uint32_t> pieces = model.getVector<uint32_t>(Pieces);
  std::span<const uint8_t> areSuffixes = model.getVector<uint8_t>(AreSuffixes);
  bool detokenizes = model.getNumber<uint8_t>(Detokenizes) != 0;
  if (!model.check(pieces.size() == areSuffixes.size()) || !checkSplits(call, splits, std::ssize(ids)))
    return false;
  if (!detokenizes)
    return call.fail(SLUICE_FAILED_PRECONDITION, "its model was built without support_detokenization");
  return buildStrings(call, [&](int64_t row, TextBuilder &text) {
    for (int64_t index = splits[row]; index < splits[row + 1]; ++index) {
      int64_t id = ids[index];
      if (id < 0 || id >= std::ssize(pieces))
        return call.fail(SLUICE_OUT_OF_RANGE, "the id %" PRId64 " is not in [0, %zu)", id, pieces.size());
      if (index == splits[row])
        text.writeBytes(areSuffixes[id] ? model.getText(SuffixMark) : "");
      else if (!areSuffixes[id])
        text.writeByte(' ');
      text.writeBytes(model.follow(pieces[id]));
    }
    return model.check();
  });
}
