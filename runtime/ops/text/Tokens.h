// What the tokenizers share.
#pragma once

#include "runtime/ops/text/Text.h"

namespace sluice::runtime {

/// Fails the call unless `text` is valid UTF-8.
bool checkUtf8(Call &call, std::string_view text);

/// Collects the tokens of some rows. The op gives five vectors: their texts, their ids, the bytes at which
/// they begin and end, and the splits of the rows. When memory runs out it stops growing and remembers the
/// fault.
class TokenRows {
public:
  struct Span {
    int64_t begin = 0;
    int64_t end = 0;

    std::string_view of(std::string_view text) const { return slice(text, begin, end - begin); }
  };

  explicit TokenRows(Call &call);

  /// The token's text is `prefix` and then `text`.
  void add(Span span, std::string_view text, int64_t id = 0, std::string_view prefix = "");
  void endRow() { isWhole &= splits.push(tokens.size()); }

  int64_t size() const { return tokens.size(); }
  void truncate(int64_t count) { tokens.truncate(count); }

  [[nodiscard]] bool give();

private:
  struct Token {
    StringHandle text;
    int64_t id;
    Span span;
  };

  Call &call;
  Vector<Token> tokens;
  Vector<int64_t> splits;
  bool isWhole = true;
};

/// Gives a row for each string of input 0. `split(text, tokens)` gives false if it has failed the call.
template <typename Split>
bool tokenizeEach(Call &call, Split split) {
  TokenRows tokens(call);
  for (int64_t row = 0; row < countElements(call.getInput(0)); ++row) {
    if (!split(call.text(0, row), tokens))
      return false;
    tokens.endRow();
  }
  return tokens.give();
}

struct Character {
  int32_t code;
  TokenRows::Span span;
};

/// The one that starts at `offset`, which is within the text.
Character readCharacter(std::string_view text, int64_t offset);

} // namespace sluice::runtime
