// Varints, little-endian numbers and the fields of protocol buffers.
#pragma once

#include "runtime/base/Memory.h"

#include <string_view>

namespace sluice::runtime {

/// Past the end it gives zeros and remembers the fault.
class WireReader {
public:
  struct Field {
    uint64_t number = 0;
    uint64_t value = 0;
    /// Of a field that has a length.
    std::string_view bytes;
  };

  explicit WireReader(std::string_view bytes) : rest(bytes) {}

  uint64_t readVarint();
  uint64_t readFixed(size_t width);
  std::string_view readBytes(uint64_t count);
  /// False at the end, and after a fault.
  bool readField(Field &field);

  bool isAtEnd() const { return rest.empty(); }
  bool hasFailed() const { return failed; }
  std::string_view getRest() const { return rest; }

private:
  std::string_view rest;
  bool failed = false;
};

/// When memory runs out it stops growing and remembers the fault.
class WireWriter {
public:
  explicit WireWriter(const Allocator &allocator) : bytes(allocator) {}

  void writeVarint(uint64_t value);
  void writeFixed(uint64_t value, size_t width);
  void writeBytes(std::string_view text);
  void write(const WireWriter &other);
  /// Appends `count` bytes that lie `distance` before the end, which they may overlap.
  void repeat(size_t distance, size_t count);

  void writeVarintField(uint64_t number, uint64_t value);
  void writeFixed32Field(uint64_t number, uint32_t value);
  void writeMessageField(uint64_t number, const WireWriter &message);

  void truncate(size_t size) { bytes.truncate(static_cast<int64_t>(size)); }
  std::string_view view() const { return {bytes.begin(), bytes.end()}; }
  size_t size() const { return bytes.size(); }
  bool hasFailed() const { return failed; }

private:
  char *extend(size_t count);

  Vector<char> bytes;
  bool failed = false;
};

} // namespace sluice::runtime
