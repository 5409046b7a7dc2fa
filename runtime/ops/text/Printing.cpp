// Tensors as text for people to read, in TensorFlow's two styles.
#include "runtime/ops/text/Numbers.h"
#include "runtime/ops/text/Text.h"

#include <cerrno>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <limits>

using namespace sluice::runtime;

/// As in C, but for the bytes above ASCII, which are left alone.
static void writeEscaped(TextBuilder &text, std::string_view string) {
  constexpr std::string_view kSpecial = "\n\r\t\"'\\";
  for (char letter : string) {
    if (size_t index = kSpecial.find(letter); index != std::string_view::npos)
      text.print("\\%c", "nrt\"'\\"[index]);
    else if (static_cast<uint8_t>(letter) < ' ' || letter == '\x7f')
      text.print("\\%03o", letter);
    else
      text.writeByte(letter);
  }
}

/// With few digits if they read back as the same number, or else with enough.
template <typename T>
static void writeReal(TextBuilder &text, T value) {
  size_t start = text.size();
  text.print("%.*g", std::numeric_limits<T>::digits10, value);
  T parsed = 0;
  parseNumber(slice(text.view(), start), sizeof value == 4 ? SLUICE_FLOAT32 : SLUICE_FLOAT64, &parsed, 0);
  if (parsed == value)
    return;
  text.truncate(start);
  if (std::isnan(value))
    text.writeBytes("nan");
  else
    text.print("%.*g", std::numeric_limits<T>::max_digits10, value);
}

namespace {
/// Writes input 0. Both styles recurse only as deep as its rank.
class TensorPrinter {
public:
  TensorPrinter(Call &call, TextBuilder &text, bool quotesStrings)
      : call(call), tensor(call.getInput(0)), text(text), quotesStrings(quotesStrings) {}

  /// As NumPy does, with at most `edge` items from either end of each axis.
  void writeEdges(int64_t edge, int32_t axis = 0, int64_t row = 0) {
    if (axis == tensor.rank)
      return writeElement(row);
    int64_t size = tensor.shape[axis];
    auto separate = [&] {
      text.writeRepeated('\n', tensor.rank - axis - 1);
      text.writeRepeated(' ', axis == tensor.rank - 1 ? 1 : axis + 1);
    };
    text.writeByte('[');
    for (int64_t index = 0; index < size; ++index) {
      if (index == edge && size - edge > edge) {
        separate();
        text.writeBytes("...");
        index = size - edge - 1;
        continue;
      }
      if (index > 0)
        separate();
      writeEdges(edge, axis + 1, row * size + index);
    }
    text.writeByte(']');
  }

  /// On one line, with only the first `limit` elements, which it has.
  void writeStart(int64_t limit) {
    left = limit;
    if (left > 0 && tensor.rank == 0)
      writeElement(0);
    else
      writeRows(0, 0);
    text.writeBytes(countElements(tensor) > limit ? "..." : "");
  }

private:
  void writeRows(int32_t axis, int64_t row) {
    bool isLast = axis == tensor.rank - 1;
    int64_t index = 0;
    for (; left > 0 && index < tensor.shape[axis]; ++index) {
      if (isLast) {
        text.writeBytes(index > 0 ? " " : "");
        writeElement(row * tensor.shape[axis] + index);
        --left;
      } else {
        text.writeByte('[');
        writeRows(axis + 1, row * tensor.shape[axis] + index);
        text.writeByte(']');
      }
    }
    if (isLast && axis > 0 && index < tensor.shape[axis])
      text.writeBytes("...");
  }

  void writePart(int64_t index) {
    double value = loadReal(tensor.dtype, tensor.data, index);
    if (tensor.dtype == SLUICE_FLOAT64 || tensor.dtype == SLUICE_COMPLEX128)
      writeReal(text, value);
    else
      writeReal(text, static_cast<float>(value));
  }

  void writeElement(int64_t index) {
    if (tensor.dtype == SLUICE_STRING) {
      text.writeBytes(quotesStrings ? "\"" : "");
      writeEscaped(text, call.text(0, index));
      text.writeBytes(quotesStrings ? "\"" : "");
    } else if (isComplex(tensor.dtype)) {
      text.writeByte('(');
      writePart(2 * index);
      text.writeByte(',');
      writePart(2 * index + 1);
      text.writeByte(')');
    } else if (isReal(tensor.dtype)) {
      writePart(index);
    } else {
      text.print(isUnsigned(tensor.dtype) ? "%" PRIu64 : "%" PRId64,
                 loadInteger(tensor.dtype, tensor.data, index));
    }
  }

  Call &call;
  const sluice_view &tensor;
  TextBuilder &text;
  bool quotesStrings;
  int64_t left = 0;
};
} // namespace

/// Takes a tensor, how much of it to show (negative for all), and 1 for NumPy's style. Gives one string.
SLUICE_OP(format_tensor) {
  int64_t count = countElements(call.getInput(0));
  int64_t limit = call.integer(1) < 0 ? count : std::min(call.integer(1), count);
  return buildStrings(call, [&](int64_t, TextBuilder &text) {
    TensorPrinter printer(call, text, call.integer(2) != 0);
    if (call.integer(2) && (limit > 0 || call.getInput(0).rank > 0))
      printer.writeEdges(limit);
    else
      printer.writeStart(limit);
    return true;
  });
}

static bool writeAll(std::FILE *file, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), file) == text.size() && std::fflush(file) == 0;
}

/// Takes one string, and where to write it: "stdout", "stderr", or "file://" and a path to append to.
SLUICE_OP(print) {
  if (!call.writesForAll())
    return true;
  constexpr std::string_view kScheme = "file://";
  if (!call.text(1).starts_with(kScheme)) {
    // A closed stream is no reason for the call to fail.
    writeAll(call.text(1) == "stdout" ? stdout : stderr, call.text(0));
    return true;
  }
  const char *path = call.context.strings.copy(slice(call.text(1), kScheme.size()));
  if (!path)
    return call.check(SLUICE_RESOURCE_EXHAUSTED);
  std::FILE *file = std::fopen(path, "ae");
  bool isWritten = file && writeAll(file, call.text(0));
  int error = errno;
  if (file)
    std::fclose(file);
  return isWritten || call.fail(error == ENOENT ? SLUICE_NOT_FOUND : SLUICE_PERMISSION_DENIED,
                                "cannot write to '%s': %s", path, std::strerror(error));
}
