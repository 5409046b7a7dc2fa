#include "runtime/ops/text/Tokens.h"

#include "runtime/base/Utf8.h"

using namespace sluice::runtime;

namespace sluice::runtime {

bool checkUtf8(Call &call, std::string_view text) {
  for (std::string_view rest = text; !rest.empty();)
    if (size_t offset = text.size() - rest.size(); takeCharacter(rest) == kMalformed)
      return call.fail(SLUICE_INVALID_ARGUMENT, "%s is not valid UTF-8, at byte %zu", quote(text).text(),
                       offset);
  return true;
}

Character readCharacter(std::string_view text, int64_t offset) {
  std::string_view rest = slice(text, offset);
  int32_t code = takeCharacter(rest);
  return {code, {offset, std::ssize(text) - std::ssize(rest)}};
}

TokenRows::TokenRows(Call &call)
    : call(call), tokens(call.context.instance.allocator), splits(call.context.instance.allocator) {
  endRow();
}

void TokenRows::add(Span span, std::string_view text, int64_t id, std::string_view prefix) {
  StringHandle handle = 0;
  char *bytes = allocateString(call.context.strings, std::ssize(prefix) + std::ssize(text), handle);
  if (bytes)
    std::ranges::copy(text, std::ranges::copy(prefix, bytes).out);
  isWhole &= bytes && tokens.push({handle, id, span});
}

bool TokenRows::give() {
  if (!isWhole)
    return call.check(SLUICE_RESOURCE_EXHAUSTED);
  auto giveColumn = [&](int64_t output, const auto &items, auto read) {
    auto *column = allocateVector<int64_t>(call, output, items.size());
    if (column)
      std::ranges::transform(items, column, read);
    return column != nullptr;
  };
  return giveColumn(0, tokens, &Token::text) && giveColumn(1, tokens, &Token::id) &&
         giveColumn(2, tokens, [](const Token &token) { return token.span.begin; }) &&
         giveColumn(3, tokens, [](const Token &token) { return token.span.end; }) &&
         giveColumn(4, splits, std::identity());
}

} // namespace sluice::runtime

/// Takes strings, and one whose bits say which characters are spaces. Gives `TokenRows`.
SLUICE_OP(split_at_spaces) {
  std::string_view spaces = call.text(1);
  auto isSpace = [&](int32_t code) {
    return code / 8 < std::ssize(spaces) && (spaces[code / 8] >> code % 8 & 1) != 0;
  };
  return tokenizeEach(call, [&](std::string_view text, TokenRows &tokens) {
    if (!checkUtf8(call, text))
      return false;
    int64_t begin = 0;
    for (int64_t offset = 0; offset < std::ssize(text);) {
      auto [code, span] = readCharacter(text, offset);
      offset = span.end;
      if (!isSpace(code))
        continue;
      // As in TensorFlow Text, a token keeps all but the last byte of the space after it.
      if (TokenRows::Span token = {begin, span.end - 1}; begin < span.begin)
        tokens.add(token, token.of(text));
      begin = span.end;
    }
    if (begin < std::ssize(text))
      tokens.add({begin, std::ssize(text)}, slice(text, begin));
    return true;
  });
}
