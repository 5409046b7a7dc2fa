// Turns an Example from protobuf's JSON form into the binary one.
#include "runtime/ops/text/Numbers.h"
#include "runtime/ops/text/Text.h"

#include <bit>
#include <charconv>

using namespace sluice::runtime;

namespace {
/// The numbers of the fields of a Feature.
enum ListKind : uint8_t { Bytes = 1, Floats = 2, Integers = 3 };

/// Each method gives false where the text is malformed.
class JsonExample {
public:
  JsonExample(Call &call, std::string_view text) : call(call), rest(text) {}

  bool convert(TextBuilder &example) {
    return readObject([&](std::string_view key) {
             TextBuilder features(call);
             bool isRead = key == "features" && readFeatures(features);
             example.writeMessageField(1, features);
             return isRead;
           }) &&
           skipWhitespace(rest).empty();
  }

  std::string_view getRest() const { return rest; }

private:
  bool take(std::string_view word) {
    rest = skipWhitespace(rest);
    bool isThere = rest.starts_with(word);
    rest.remove_prefix(isThere ? word.size() : 0);
    return isThere;
  }

  /// A null is an empty one.
  bool readItems(std::string_view opening, std::string_view closing, const auto &readItem) {
    if (take("null"))
      return true;
    if (!take(opening))
      return false;
    for (bool isFirst = true; !take(closing); isFirst = false)
      if ((!isFirst && !take(",")) || !readItem())
        return false;
    return true;
  }

  bool readObject(const auto &readValue) {
    return readItems("{", "}", [&] {
      TextBuilder key(call);
      return readString(key) && take(":") && readValue(key.view());
    });
  }

  bool readCodeUnit(uint32_t &unit) {
    std::string_view digits = slice(rest, 0, 4);
    rest.remove_prefix(digits.size());
    return digits.size() == 4 && std::from_chars(digits.begin(), digits.end(), unit, 16).ptr == digits.end();
  }

  /// What follows a backslash and a u, as UTF-8.
  bool readCodePoint(TextBuilder &text) {
    uint32_t point = 0;
    if (!readCodeUnit(point))
      return false;
    if (point >> 11 == 0xd800 >> 11) {
      uint32_t low = 0;
      if (point >= 0xdc00 || !take("\\u") || !readCodeUnit(low) || low >> 10 != 0xdc00 >> 10)
        return false;
      point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
    }
    int more = point < 0x80 ? 0 : (static_cast<int>(std::bit_width(point)) - 2) / 5;
    text.writeByte((more == 0 ? 0 : 0xff80 >> more) | point >> (6 * more));
    while (more-- > 0)
      text.writeByte(0x80 | (point >> (6 * more) & 63));
    return true;
  }

  bool readString(TextBuilder &text) {
    if (!take("\""))
      return false;
    while (true) {
      size_t end = rest.find_first_of("\"\\");
      if (end == std::string_view::npos)
        return false;
      text.writeBytes(slice(rest, 0, end));
      bool isLast = rest[end] == '"';
      std::string_view escape = slice(rest, end + 1, isLast ? 0 : 1);
      rest = slice(rest, end + 1 + escape.size());
      if (isLast)
        return true;
      size_t known = std::string_view("\"\\/bfnrt").find(escape);
      if (known != std::string_view::npos)
        text.writeByte("\"\\/\b\f\n\r\t"[known]);
      else if (escape != "u" || !readCodePoint(text))
        return false;
    }
  }

  /// A number may be in quotes.
  bool readScalar(TextBuilder &text) {
    rest = skipWhitespace(rest);
    if (rest.starts_with('"'))
      return readString(text);
    std::string_view number = slice(rest, 0, rest.find_first_not_of("0123456789+-.eE"));
    text.writeBytes(number);
    rest.remove_prefix(number.size());
    return !number.empty();
  }

  bool readValue(ListKind kind, TextBuilder &values) {
    TextBuilder text(call);
    if (kind == Bytes) {
      TextBuilder bytes(call);
      bool isRead = readString(text) && decodeBase64(text.view(), bytes);
      values.writeMessageField(1, bytes);
      return isRead;
    }
    if (!readScalar(text))
      return false;
    if (float real = 0; kind == Floats) {
      bool isRead = parseNumber(text.view(), SLUICE_FLOAT32, &real, 0);
      values.writeFixed32Field(1, std::bit_cast<uint32_t>(real));
      return isRead;
    }
    int64_t integer = 0;
    bool isRead = parseNumber(text.view(), SLUICE_INT64, &integer, 0);
    values.writeVarintField(1, integer);
    return isRead;
  }

  bool readList(ListKind kind, TextBuilder &feature) {
    TextBuilder values(call);
    bool isRead = readObject([&](std::string_view key) {
      return key == "value" && readItems("[", "]", [&] { return readValue(kind, values); });
    });
    feature.writeMessageField(kind, values);
    return isRead && values.check();
  }

  bool readFeature(TextBuilder &feature) {
    return readObject([&](std::string_view key) {
      if (key == "bytesList" || key == "bytes_list")
        return readList(Bytes, feature);
      if (key == "floatList" || key == "float_list")
        return readList(Floats, feature);
      return (key == "int64List" || key == "int64_list") && readList(Integers, feature);
    });
  }

  bool readFeatures(TextBuilder &features) {
    auto readEntry = [&](std::string_view name) {
      TextBuilder feature(call);
      bool isRead = readFeature(feature);
      TextBuilder entry(call);
      entry.writeBytesField(1, name);
      entry.writeMessageField(2, feature);
      features.writeMessageField(1, entry);
      return isRead;
    };
    return readObject([&](std::string_view key) { return key == "feature" && readObject(readEntry); });
  }

  Call &call;
  std::string_view rest;
};
} // namespace

SLUICE_OP(example_from_json) {
  return buildStrings(call, [&](int64_t index, TextBuilder &example) {
    JsonExample json(call, call.text(0, index));
    return json.convert(example) ||
           call.fail(SLUICE_INVALID_ARGUMENT, "%s is no Example in JSON; the fault is before %s",
                     quote(call.text(0, index)).text(), quote(json.getRest()).text());
  });
}
