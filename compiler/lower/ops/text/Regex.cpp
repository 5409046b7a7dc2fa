// Regular expressions. The pattern and the rewrite are attributes of the static ops, and inputs of the
// others.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/text/TextCalls.h"

using namespace mlir;

namespace sluice::lower {

/// Null after an error.
static Tensor getArgument(Node &node, StringRef name) {
  std::optional<size_t> input = node.findInput(name);
  if (!input)
    return passAttribute(node, name);
  return node.hasRank(*input, 0) ? node.input(*input) : Tensor();
}

/// The text before a final `.*`, if that is all there is to the pattern.
static std::optional<StringRef> findPlainPrefix(StringRef pattern) {
  pattern.consume_front("^");
  bool isPlain = pattern.consume_back(".*") && llvm::isASCII(pattern) &&
                 pattern.find_first_of("\n\\^$.|?*+()[]{}") == StringRef::npos;
  return isPlain ? std::optional(pattern) : std::nullopt;
}

/// Every saver tests whether its path starts with a scheme, which is no reason for a program to need RE2.
static Results lowerFullMatch(Node &node) {
  Tensor pattern = getArgument(node, "pattern");
  if (!pattern)
    return {};
  if (std::optional<StringRef> prefix = findPlainPrefix(node.program.findText(pattern).value_or("")))
    return callEach(node.outputType(), "starts_with", {node.input(0), makeText(node, *prefix)});
  return callEach(node.outputType(), "regex_match", {node.input(0), pattern});
}

static Results lowerReplace(Node &node) {
  Tensor pattern = getArgument(node, "pattern");
  Tensor rewrite = getArgument(node, "rewrite");
  if (!pattern || !rewrite)
    return {};
  return callEach(node.outputType(), "regex_replace",
                  {node.input(0), pattern, rewrite, passAttribute(node, "replace_global")});
}

ArrayRef<OpRecord> getRegexOps() {
  static constexpr llvm::StringLiteral kMatchNote =
      "Links in RE2, unless the pattern is plain text and then `.*`";
  static constexpr OpRecord kOps[] = {
      {"RegexFullMatch", lowerFullMatch, {}, kMatchNote},
      {"RegexReplace", lowerReplace, {}, "Links in RE2"},
      {"StaticRegexFullMatch", lowerFullMatch, {}, kMatchNote},
      {"StaticRegexReplace", lowerReplace, {}, "Links in RE2"},
  };
  return kOps;
}

} // namespace sluice::lower
