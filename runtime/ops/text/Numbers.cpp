#include "runtime/ops/text/Numbers.h"

#include "runtime/base/Half.h"
#include "runtime/ops/text/Text.h"

#include <charconv>
#include <cinttypes>
#include <clocale>
#include <cstdlib>

namespace sluice::runtime {

template <typename T>
static bool parseInteger(std::string_view text, T &value) {
  if (text.starts_with('+') && !text.starts_with("+-"))
    text.remove_prefix(1);
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end();
}

template <typename T>
static bool parseReal(std::string_view text, T &value, T (*convert)(const char *, char **, locale_t)) {
  char terminated[1024];
  if (text.empty() || text.size() >= sizeof terminated)
    return false;
  *std::ranges::copy(text, terminated).out = 0;
  char *end = nullptr;
  locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  value = convert(terminated, &end, plain);
  freelocale(plain);
  return end == terminated + text.size();
}

bool parseNumber(std::string_view text, int32_t dtype, void *numbers, int64_t index) {
  text = stripWhitespace(text);
  switch (dtype) {
  case SLUICE_FLOAT32:
    return parseReal(text, static_cast<float *>(numbers)[index], strtof_l);
  case SLUICE_FLOAT64:
    return parseReal(text, static_cast<double *>(numbers)[index], strtod_l);
  case SLUICE_INT32:
    return parseInteger(text, static_cast<int32_t *>(numbers)[index]);
  case SLUICE_INT64:
    return parseInteger(text, static_cast<int64_t *>(numbers)[index]);
  case SLUICE_UINT32:
    return parseInteger(text, static_cast<uint32_t *>(numbers)[index]);
  case SLUICE_UINT64:
    return parseInteger(text, static_cast<uint64_t *>(numbers)[index]);
  default:
    return false;
  }
}

int64_t loadInteger(int32_t dtype, const void *elements, int64_t index) {
  int64_t bytes = getDTypeBytes(dtype);
  int64_t value = 0;
  std::memcpy(&value, static_cast<const char *>(elements) + index * bytes, bytes);
  bool isSigned = dtype == SLUICE_INT8 || dtype == SLUICE_INT16 || dtype == SLUICE_INT32;
  int64_t unusedBits = isSigned ? 64 - 8 * bytes : 0;
  return value << unusedBits >> unusedBits;
}

double loadReal(int32_t dtype, const void *elements, int64_t index) {
  switch (dtype) {
  case SLUICE_FLOAT16:
    return halfToFloat(static_cast<const uint16_t *>(elements)[index]);
  case SLUICE_BFLOAT16:
    return bfloat16ToFloat(static_cast<const uint16_t *>(elements)[index]);
  case SLUICE_FLOAT32:
  case SLUICE_COMPLEX64:
    return static_cast<const float *>(elements)[index];
  default:
    return static_cast<const double *>(elements)[index];
  }
}

} // namespace sluice::runtime

using namespace sluice::runtime;

SLUICE_OP(string_to_number) {
  const sluice_view &numbers = call.getOutput(0);
  for (int64_t index = 0, count = countElements(numbers); index < count; ++index)
    if (!parseNumber(call.text(0, index), numbers.dtype, numbers.data, index))
      return call.fail(SLUICE_INVALID_ARGUMENT, "%s is not a number of type %s",
                       quote(call.text(0, index)).text(), getDTypeName(numbers.dtype));
  return true;
}

/// Takes a tensor, then the parts of a format of printf: a flag or 0, the width, the precision (negative for
/// none) and the letter for floats.
SLUICE_OP(as_string) {
  const sluice_view &input = call.getInput(0);
  auto flag = static_cast<char>(call.integer(1));
  auto width = static_cast<int>(call.integer(2));
  auto precision = static_cast<int>(call.integer(3));
  Message format;
  format.append("%%%.1s*.*", std::string_view(" +-0#").find(flag) == std::string_view::npos ? "" : &flag);
  if (auto letter = static_cast<char>(call.integer(4)); isReal(input.dtype) || isComplex(input.dtype))
    format.append("%c", letter == 'e' || letter == 'g' ? letter : 'f');
  else
    format.append("%s", isUnsigned(input.dtype) ? PRIu64 : PRId64);

  return buildStrings(call, [&](int64_t index, TextBuilder &text) {
    auto printReal = [&](int64_t position) {
      text.print(format.text(), width, precision, loadReal(input.dtype, input.data, position));
    };
    if (input.dtype == SLUICE_STRING) {
      int64_t padding = width - std::ssize(call.text(0, index));
      text.writeRepeated(' ', flag == '-' ? 0 : padding);
      text.writeBytes(call.text(0, index));
      text.writeRepeated(' ', flag == '-' ? padding : 0);
    } else if (input.dtype == SLUICE_BOOL) {
      text.writeBytes(call.input<bool>(0)[index] ? "true" : "false");
    } else if (isComplex(input.dtype)) {
      text.writeByte('(');
      printReal(2 * index);
      text.writeByte(',');
      printReal(2 * index + 1);
      text.writeByte(')');
    } else if (isReal(input.dtype)) {
      printReal(index);
    } else {
      text.print(format.text(), width, precision, loadInteger(input.dtype, input.data, index));
    }
    return true;
  });
}
