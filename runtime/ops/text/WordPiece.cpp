// WordPiece cuts a word from the left into the longest pieces that a vocabulary has.
#include "runtime/ops/Hashing.h"
#include "runtime/ops/text/Tokens.h"

using namespace sluice::runtime;

namespace {
enum WordPieceInput : uint8_t {
  Words,
  /// A table, as its keys, their index and its i64 values. A piece whose value is -1 does not count.
  Keys,
  Index,
  Values,
  SuffixMark,
  LongestWord,
  /// In characters. 0 for any.
  LongestPiece,
  UsesUnknown,
  Unknown,
  /// A character that no piece covers is a token by itself, and does not make the whole word unknown.
  SplitsUnknown,
};

struct Cutter {
  std::string_view getPrefix(int64_t begin) const { return begin > 0 ? call.text(SuffixMark) : ""; }

  /// Where the longest piece from `begin` on ends, which is there if it has none.
  int64_t findLongest(std::string_view word, int64_t begin) {
    piece.truncate(0);
    piece.writeBytes(getPrefix(begin));
    int64_t longest = begin;
    int64_t characters = 0;
    for (int64_t end = begin; end < std::ssize(word);) {
      TokenRows::Span next = readCharacter(word, end).span;
      piece.writeBytes(next.of(word));
      end = next.end;
      if (int64_t key = findKey(call, Keys, piece.view()); key >= 0 && call.input<int64_t>(Values)[key] != -1)
        longest = end;
      if (++characters == call.integer(LongestPiece))
        break;
    }
    return longest;
  }

  void cut(std::string_view word, TokenRows &tokens) {
    auto orUnknown = [&](std::string_view text) {
      return call.integer(UsesUnknown) ? call.text(Unknown) : text;
    };
    if (std::ssize(word) > call.integer(LongestWord))
      return tokens.add({0, std::ssize(orUnknown(word))}, orUnknown(word));
    int64_t first = tokens.size();
    for (TokenRows::Span span; span.end < std::ssize(word);) {
      span = {span.end, findLongest(word, span.end)};
      if (span.end > span.begin) {
        tokens.add(span, span.of(word), 0, getPrefix(span.begin));
      } else if (call.integer(SplitsUnknown)) {
        span = readCharacter(word, span.begin).span;
        tokens.add(span, orUnknown(span.of(word)), 0, getPrefix(span.begin));
      } else {
        tokens.truncate(first);
        return tokens.add({0, std::ssize(word)}, orUnknown(word));
      }
    }
  }

  Call &call;
  TextBuilder piece{call};
};
} // namespace

/// Takes the `WordPieceInput`s. Gives `TokenRows`.
SLUICE_OP(wordpiece) {
  Cutter cutter{call};
  return tokenizeEach(call, [&](std::string_view word, TokenRows &tokens) {
    cutter.cut(word, tokens);
    return cutter.piece.check();
  });
}
