// Reads a file from front to back, with only a window of it in memory. It may be a pipe.
#pragma once

#include "runtime/base/Files.h"
#include "runtime/base/Memory.h"

#include <span>

namespace sluice::runtime {

class FileStream;

/// Turns a file's bytes into others. Only a program that makes one links zlib.
class Decoder {
public:
  /// Fills some of `room`, and cuts it to that. Nothing at the end.
  virtual sluice_status read(FileStream &file, std::span<char> &room) = 0;
  virtual void destroy() = 0;

protected:
  ~Decoder() = default;
};

/// Null if memory ran out.
using DecoderFactory = Decoder *(const Allocator &);

class FileStream {
public:
  explicit FileStream(const Allocator &allocator) : allocator(allocator), buffer(allocator) {}
  ~FileStream() { close(); }

  /// `makeDecoder` may be null.
  sluice_status open(std::string_view name, DecoderFactory *makeDecoder);
  void close();
  bool isOpen() const { return descriptor >= 0; }

  /// Makes the window hold `count` bytes, or all that are left. Memory grows only with what the file really
  /// has.
  sluice_status fill(uint64_t count);
  std::string_view getWindow() const { return {buffer.data() + begin, buffer.data() + end}; }
  /// Also past the window, and past the end.
  sluice_status skip(int64_t count);
  /// Of the window, after decoding.
  int64_t getOffset() const { return offset; }

  /// As `Decoder::read`, of the file's own bytes.
  sluice_status readRaw(std::span<char> &room);
  /// Leaves DATA_LOSS as this thread's error, with the file and the offset.
  sluice_status reportDamage(const char *problem) const;

private:
  const Allocator &allocator;
  Path path{"%s", ""};
  int descriptor = -1;
  Decoder *decoder = nullptr;
  Block<char> buffer;
  int64_t capacity = 0;
  int64_t begin = 0;
  int64_t end = 0;
  int64_t offset = 0;
};

} // namespace sluice::runtime
