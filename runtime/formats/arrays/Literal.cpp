#include "runtime/formats/arrays/Literal.h"

#include "runtime/base/Error.h"
#include "runtime/base/Tensors.h"
#include "runtime/base/Utf8.h"
#include "runtime/formats/arrays/Elements.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <strings.h>

namespace sluice::runtime {

static constexpr int64_t kMostPrintedElements = 1000;
static constexpr int64_t kPrintedAtEachEnd = 3;

std::optional<double> parseFloat(const std::string &word) {
  char *end = nullptr;
  double value = std::strtod(word.c_str(), &end);
  return !word.empty() && *end == '\0' ? std::optional(value) : std::nullopt;
}

static std::optional<bool> parseBool(const std::string &word) {
  if (strcasecmp(word.c_str(), "true") == 0 || word == "1")
    return true;
  if (strcasecmp(word.c_str(), "false") == 0 || word == "0")
    return false;
  return std::nullopt;
}

/// As Python writes one: `1.5`, `2j` or `1.5-2j`.
static std::optional<std::pair<double, double>> parseComplex(const std::string &word) {
  char *rest = nullptr;
  double first = std::strtod(word.c_str(), &rest);
  if (rest == word.c_str())
    return std::nullopt;
  if (*rest == '\0')
    return std::pair(first, 0.0);
  if (std::string_view(rest) == "j")
    return std::pair(0.0, first);
  char *end = nullptr;
  double second = std::strtod(rest, &end);
  bool isSum = (*rest == '+' || *rest == '-') && std::string_view(end) == "j";
  return isSum ? std::optional(std::pair(first, second)) : std::nullopt;
}

bool isLiteral(const std::string &text) {
  return ((text.starts_with('[') || text.starts_with('"')) && !text.ends_with(".npy")) ||
         parseComplex(text) || parseBool(text);
}

int64_t getLiteralRank(std::string_view text) {
  return std::ranges::count(text.substr(0, text.find_first_not_of("[ \t\r\n")), '[');
}

static bool appendElement(Array &array, const std::string &word) {
  if (isComplex(array.dtype)) {
    std::optional<std::pair<double, double>> parts = parseComplex(word);
    if (parts) {
      appendReal(array, parts->first);
      appendReal(array, parts->second);
    }
    return parts.has_value();
  }
  if (isFloat(array.dtype)) {
    std::optional<double> real = parseFloat(word);
    if (real)
      appendReal(array, *real);
    return real.has_value();
  }
  if (array.dtype == SLUICE_BOOL) {
    std::optional<bool> truth = parseBool(word);
    return truth && append(array, *truth);
  }
  return visitInteger(array.dtype, [&](auto value) {
    const char *end = word.data() + word.size();
    std::from_chars_result result = std::from_chars(word.data() + word.starts_with('+'), end, value);
    return result.ec == std::errc() && result.ptr == end && append(array, value);
  });
}

namespace {
class LiteralParser {
public:
  LiteralParser(const std::string &text, int32_t dtype) : rest(text), array{.dtype = dtype} {}

  Result<Array> parse() {
    int64_t rank = getLiteralRank(rest);
    if (rank > SLUICE_MAX_RANK)
      return Problem{"its lists are nested too deeply"};
    array.shape.assign(rank, SLUICE_DYNAMIC);
    if (Outcome problem = parseValue(0))
      return *problem;
    skipSpace();
    if (!rest.empty())
      return Problem{"'" + std::string(rest) + "' follows its end"};
    return std::move(array);
  }

private:
  void skipSpace() { rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size())); }

  char takeLetter() {
    char letter = rest.front();
    rest.remove_prefix(1);
    return letter;
  }

  bool take(char letter) {
    skipSpace();
    if (!rest.starts_with(letter))
      return false;
    rest.remove_prefix(1);
    return true;
  }

  std::optional<int32_t> takeHexadecimal(size_t digits) {
    uint16_t value = 0;
    if (rest.size() < digits ||
        std::from_chars(rest.begin(), rest.begin() + digits, value, 16).ptr != rest.begin() + digits)
      return std::nullopt;
    rest.remove_prefix(digits);
    return value;
  }

  /// What follows `\u`.
  Outcome parseCharacter(std::string &text) {
    std::optional<int32_t> character = takeHexadecimal(4);
    if (!character)
      return Problem{"\\u needs four hexadecimal digits"};
    if (isSurrogate(*character) && rest.starts_with("\\u")) {
      rest.remove_prefix(2);
      if (int32_t low = takeHexadecimal(4).value_or(0); areSurrogatePair(*character, low))
        character = joinSurrogates(*character, low);
    }
    if (isSurrogate(*character))
      return Problem{"a \\u gives half of a surrogate pair"};
    char bytes[4];
    text += encodeCharacter(*character, bytes);
    return std::nullopt;
  }

  /// What follows a backslash: one of JSON's escapes, or `x` and two hexadecimal digits for any byte.
  Outcome parseEscape(std::string &text) {
    constexpr std::string_view kLetters = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    char letter = takeLetter();
    if (letter == 'u')
      return parseCharacter(text);
    if (size_t index = kLetters.find(letter); index != std::string_view::npos)
      text += kMeanings[index];
    else if (std::optional<int32_t> byte = letter == 'x' ? takeHexadecimal(2) : std::nullopt)
      text += static_cast<char>(*byte);
    else
      return Problem{std::string("'\\") + letter + "' is not a valid escape; write a backslash as \\\\"};
    return std::nullopt;
  }

  Outcome parseString() {
    if (!take('"'))
      return Problem{"a string must stand in double quotes"};
    std::string &text = array.strings.emplace_back();
    while (!rest.empty() && rest.front() != '"') {
      if (char letter = takeLetter(); letter != '\\' || rest.empty())
        text += letter;
      else if (Outcome problem = parseEscape(text))
        return problem;
    }
    return take('"') ? Outcome() : Problem{"a closing quote is missing"};
  }

  Outcome parseElement() {
    if (array.dtype == SLUICE_STRING)
      return parseString();
    std::string word(rest.substr(0, rest.find_first_of("], \t\r\n")));
    rest.remove_prefix(word.size());
    if (appendElement(array, word))
      return std::nullopt;
    return Problem{"'" + word + "' is not a value of type " + getDTypeName(array.dtype)};
  }

  Outcome parseValue(size_t axis) {
    bool isList = take('[');
    if (isList != (axis < array.shape.size()))
      return Problem{"its lists are not all nested equally deep"};
    if (!isList)
      return parseElement();
    int64_t length = 0;
    for (; !take(']'); ++length) {
      if (rest.empty())
        return Problem{"a ']' is missing"};
      if (Outcome problem = parseValue(axis + 1))
        return problem;
      take(',');
    }
    if (array.shape[axis] != SLUICE_DYNAMIC && array.shape[axis] != length)
      return Problem{"its lists are not all equally long"};
    array.shape[axis] = length;
    return std::nullopt;
  }

  std::string_view rest;
  Array array;
};
} // namespace

Result<Array> parseLiteral(const std::string &text, int32_t dtype) {
  return LiteralParser(text, dtype).parse();
}

template <typename T>
static std::string formatFloat(T value) {
  char text[32];
  for (int digits = 6; digits <= 17; ++digits) {
    std::snprintf(text, sizeof text, "%.*g", digits, static_cast<double>(value));
    if (static_cast<T>(std::strtod(text, nullptr)) == value)
      break;
  }
  return text;
}

template <typename T>
static std::string formatComplex(const T *parts) {
  std::string imaginary = formatFloat(parts[1]);
  return formatFloat(parts[0]) + (imaginary.starts_with('-') ? "" : "+") + imaginary + "j";
}

static std::string formatString(const sluice_string &text) {
  std::string quoted = "\"";
  for (uint8_t letter : std::string_view(text.data, text.length)) {
    if (letter < ' ' || letter == 0x7f)
      quoted += Message().append(letter == '\n' ? "\\n" : "\\x%02x", letter).text();
    else
      quoted.append(letter == '"' || letter == '\\' ? "\\" : "") += static_cast<char>(letter);
  }
  return quoted + '"';
}

static std::string formatElement(const sluice_tensor &tensor, int64_t index) {
  switch (tensor.dtype) {
  case SLUICE_STRING:
    return formatString(static_cast<const sluice_string *>(tensor.data)[index]);
  case SLUICE_COMPLEX64:
    return formatComplex(static_cast<const float *>(tensor.data) + 2 * index);
  case SLUICE_COMPLEX128:
    return formatComplex(static_cast<const double *>(tensor.data) + 2 * index);
  case SLUICE_BOOL:
    return static_cast<const char *>(tensor.data)[index] ? "true" : "false";
  case SLUICE_FLOAT16:
  case SLUICE_BFLOAT16:
  case SLUICE_FLOAT32:
    return formatFloat(static_cast<float>(getReal(tensor, index)));
  case SLUICE_FLOAT64:
    return formatFloat(static_cast<const double *>(tensor.data)[index]);
  default:
    return visitInteger(tensor.dtype, [&]<typename T>(T) {
      return std::to_string(static_cast<const T *>(tensor.data)[index]);
    });
  }
}

/// Formats item number `index` among the sub-tensors that start at `axis`.
static std::string formatFrom(const sluice_tensor &tensor, int32_t axis, int64_t index) {
  if (axis == tensor.rank)
    return formatElement(tensor, index);
  int64_t size = tensor.shape[axis];
  bool abridged = countElements(tensor) > kMostPrintedElements;
  std::string separator = axis + 1 == tensor.rank ? ", " : ",\n" + std::string(axis + 1, ' ');
  std::string text = "[";
  for (int64_t item = 0; item < size; ++item) {
    if (item > 0)
      text += separator;
    if (abridged && item == kPrintedAtEachEnd && size > 2 * kPrintedAtEachEnd) {
      text += "..." + separator;
      item = size - kPrintedAtEachEnd;
    }
    text += formatFrom(tensor, axis + 1, index * size + item);
  }
  return text + "]";
}

/// The brackets of an empty tensor could be any number.
std::string formatLiteral(const sluice_tensor &tensor) {
  return countElements(tensor) == 0 ? "[]" : formatFrom(tensor, 0, 0);
}

} // namespace sluice::runtime
