// Regular expressions, by RE2. Nothing here uses a std::string, so this file needs no libstdc++ itself.
#include "runtime/base/Utf8.h"
#include "runtime/ops/text/Kept.h"
#include "runtime/ops/text/Tokens.h"

#include <re2/re2.h>

using namespace sluice::runtime;

static re2::StringPiece toPiece(std::string_view text) { return {text.data(), text.size()}; }

static constinit Kept<RE2> keptPatterns;

[[gnu::destructor]] static void forgetPatterns() { keptPatterns.clear(); }

namespace {
/// The compiled form of the pattern in an input.
class Pattern {
public:
  explicit Pattern(Call &call, int64_t input = 1) {
    std::string_view source = call.text(input);
    compiled = keptPatterns.find([&](const RE2 &kept) { return kept.pattern() == source; });
    if (!compiled)
      compile(call, source);
  }
  Pattern(const Pattern &) = delete;
  Pattern &operator=(const Pattern &) = delete;
  ~Pattern() {
    if (owned)
      Allocator().destroy(owned);
  }

  /// Null if it has failed the call.
  const RE2 *compiled = nullptr;

private:
  void compile(Call &call, std::string_view source) {
    owned = Allocator().create<RE2>(toPiece(source), RE2::Quiet);
    if (!owned) {
      call.check(SLUICE_RESOURCE_EXHAUSTED);
      return;
    }
    if (!owned->ok()) {
      call.fail(SLUICE_INVALID_ARGUMENT, "the pattern %s is not valid: %s", quote(source).text(),
                owned->error().c_str());
      return;
    }
    compiled = owned;
    if (keptPatterns.keep(owned))
      owned = nullptr;
  }

  RE2 *owned = nullptr;
};
} // namespace

/// Takes strings and one pattern.
SLUICE_OP(regex_match) {
  Pattern pattern(call);
  std::span<bool> matches = call.output<bool>(0);
  for (int64_t index = 0; pattern.compiled && index < std::ssize(matches); ++index) {
    std::string_view text = call.text(0, index);
    matches[index] = pattern.compiled->Match(toPiece(text), 0, text.size(), RE2::ANCHOR_BOTH, nullptr, 0);
  }
  return pattern.compiled != nullptr;
}

/// `\0` to `\9` stand for groups, and `\\` for a backslash. It stops at any other escape, and gives false.
static bool expand(std::string_view rewrite, const re2::StringPiece *groups, TextBuilder &result) {
  for (size_t index = 0; index < rewrite.size(); ++index) {
    char letter = rewrite[index];
    if (letter == '\\') {
      letter = ++index < rewrite.size() ? rewrite[index] : '\0';
      if (letter >= '0' && letter <= '9') {
        result.writeBytes({groups[letter - '0'].data(), groups[letter - '0'].size()});
        continue;
      }
      if (letter != '\\')
        return false;
    }
    result.writeByte(letter);
  }
  return true;
}

/// The bytes of the first character, or 1 if it is malformed. RE2 takes a surrogate for a character.
static size_t measureStep(std::string_view text) {
  std::string_view after = text;
  bool isCharacter = takeCharacter(after) != kMalformed || text.starts_with('\xed');
  return isCharacter ? std::max<size_t>(measureLoosely(text), 1) : 1;
}

static void replace(const RE2 &pattern, std::string_view text, std::string_view rewrite, bool isGlobal,
                    TextBuilder &result) {
  re2::StringPiece groups[10];
  int groupCount = 1 + RE2::MaxSubmatch(toPiece(rewrite));
  // A rewrite that names a missing group changes nothing.
  bool canMatch = groupCount <= 1 + pattern.NumberOfCapturingGroups();
  std::string_view rest = text;
  const char *lastEnd = nullptr;
  while (canMatch && pattern.Match(toPiece(text), text.size() - rest.size(), text.size(), RE2::UNANCHORED,
                                   groups, groupCount)) {
    // An empty match right after another does not count; the search goes on after the next character.
    if (groups[0].empty() && groups[0].data() == lastEnd) {
      if (rest.empty())
        break;
      size_t skipped = measureStep(rest);
      result.writeBytes(slice(rest, 0, skipped));
      rest.remove_prefix(skipped);
      continue;
    }
    result.writeBytes({rest.data(), groups[0].data()});
    if (!expand(rewrite, groups, result) && !isGlobal) {
      result.truncate(0);
      break;
    }
    lastEnd = groups[0].end();
    rest = {lastEnd, text.end()};
    canMatch = isGlobal;
  }
  result.writeBytes(rest);
}

/// Takes strings, one pattern, one rewrite, and 1 to replace all matches rather than the first.
SLUICE_OP(regex_replace) {
  Pattern pattern(call);
  return pattern.compiled && buildStrings(call, [&](int64_t index, TextBuilder &result) {
           replace(*pattern.compiled, call.text(0, index), call.text(2), call.integer(3) != 0, result);
           return true;
         });
}

static bool splitAt(Call &call, const RE2 &delimiter, const RE2 &kept, std::string_view text,
                    TokenRows &tokens) {
  auto add = [&](const char *begin, const char *end) {
    tokens.add({begin - text.data(), end - text.data()}, {begin, end});
  };
  std::string_view rest = text;
  re2::StringPiece groups[2];
  while (delimiter.NumberOfCapturingGroups() > 0 &&
         delimiter.Match(toPiece(rest), 0, rest.size(), RE2::UNANCHORED, groups, 2)) {
    if (groups[0].end() == rest.data() || !groups[1].data())
      return call.fail(SLUICE_INVALID_ARGUMENT, "the pattern %s matches an empty delimiter",
                       quote(call.text(1)).text());
    if (groups[1].data() > rest.data())
      add(rest.data(), groups[1].data());
    if (!kept.pattern().empty() && kept.Match(groups[1], 0, groups[1].size(), RE2::ANCHOR_BOTH, nullptr, 0))
      add(groups[1].begin(), groups[1].end());
    rest = {groups[0].end(), text.end()};
  }
  if (!rest.empty())
    add(rest.begin(), rest.end());
  return true;
}

/// Takes strings, a pattern whose first group is a delimiter, and one for the delimiters that are tokens too.
/// Gives `TokenRows`.
SLUICE_OP(regex_split) {
  Pattern delimiter(call, 1);
  Pattern kept(call, 2);
  return delimiter.compiled && kept.compiled &&
         tokenizeEach(call, [&](std::string_view text, TokenRows &tokens) {
           // TensorFlow Text stops at a zero byte.
           return checkUtf8(call, text) &&
                  splitAt(call, *delimiter.compiled, *kept.compiled, slice(text, 0, text.find('\0')), tokens);
         });
}
