#include "runtime/formats/Wire.h"

#include <algorithm>

namespace sluice::runtime {

namespace {
enum WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };
} // namespace

std::string_view WireReader::readBytes(uint64_t count) {
  if (count > rest.size()) {
    failed = true;
    rest = {};
    return {};
  }
  std::string_view bytes(rest.data(), count);
  rest.remove_prefix(count);
  return bytes;
}

uint64_t WireReader::readFixed(size_t width) {
  uint64_t value = 0;
  std::ranges::copy(readBytes(width), reinterpret_cast<char *>(&value));
  return value;
}

uint64_t WireReader::readVarint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    uint64_t byte = readFixed(1);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80)
      return value;
  }
  failed = true;
  return 0;
}

bool WireReader::readField(Field &field) {
  if (isAtEnd())
    return false;
  uint64_t tag = readVarint();
  field = {.number = tag >> 3};
  if ((tag & 7) == Varint)
    field.value = readVarint();
  else if ((tag & 7) == Fixed64 || (tag & 7) == Fixed32)
    field.value = readFixed((tag & 7) == Fixed64 ? 8 : 4);
  else if ((tag & 7) == Delimited)
    field.bytes = readBytes(readVarint());
  else
    failed = true;
  return !failed;
}

char *WireWriter::extend(size_t count) {
  failed = failed || !bytes.grow(static_cast<int64_t>(count));
  return failed ? nullptr : bytes.end() - count;
}

void WireWriter::writeBytes(std::string_view text) {
  if (char *end = extend(text.size()))
    std::ranges::copy(text, end);
}

void WireWriter::write(const WireWriter &other) {
  failed |= other.failed;
  writeBytes(other.view());
}

void WireWriter::repeat(size_t distance, size_t count) {
  char *end = extend(count);
  for (size_t index = 0; end && index < count; ++index)
    end[index] = *(end + index - distance);
}

void WireWriter::writeFixed(uint64_t value, size_t width) {
  writeBytes({reinterpret_cast<const char *>(&value), width});
}

void WireWriter::writeVarint(uint64_t value) {
  for (; value >= 0x80; value >>= 7)
    writeFixed(value | 0x80, 1);
  writeFixed(value, 1);
}

void WireWriter::writeVarintField(uint64_t number, uint64_t value) {
  writeVarint(number << 3 | Varint);
  writeVarint(value);
}

void WireWriter::writeFixed32Field(uint64_t number, uint32_t value) {
  writeVarint(number << 3 | Fixed32);
  writeFixed(value, 4);
}

void WireWriter::writeMessageField(uint64_t number, const WireWriter &message) {
  writeVarint(number << 3 | Delimited);
  writeVarint(message.size());
  write(message);
}

} // namespace sluice::runtime
