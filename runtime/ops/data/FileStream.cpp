#include "runtime/ops/data/FileStream.h"

#include "runtime/base/Error.h"

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <fcntl.h>
#include <unistd.h>

namespace sluice::runtime {

static constexpr int64_t kLeastCapacity = 256 << 10;

sluice_status FileStream::open(std::string_view name, DecoderFactory *makeDecoder) {
  close();
  path = Path("%.*s", static_cast<int>(std::min<size_t>(name.size(), PATH_MAX)), name.data());
  if (sluice_status status = approveRead ? approveRead(path) : SLUICE_OK)
    return status;
  if (makeDecoder)
    decoder = makeDecoder(allocator);
  if (makeDecoder && !decoder)
    return SLUICE_RESOURCE_EXHAUSTED;
  descriptor = ::open(path.text(), O_RDONLY | O_CLOEXEC);
  return isOpen() ? SLUICE_OK : failOnFile("read", path);
}

void FileStream::close() {
  if (isOpen())
    ::close(std::exchange(descriptor, -1));
  if (decoder)
    std::exchange(decoder, nullptr)->destroy();
  begin = end = offset = 0;
}

sluice_status FileStream::readRaw(std::span<char> &room) {
  ssize_t count = ::read(descriptor, room.data(), room.size());
  while (count < 0 && errno == EINTR)
    count = ::read(descriptor, room.data(), room.size());
  if (count < 0)
    return failOnFile("read", path);
  room = room.first(count);
  return SLUICE_OK;
}

sluice_status FileStream::fill(uint64_t count) {
  while (std::cmp_less(end - begin, count)) {
    if (begin > 0)
      std::copy(buffer.data() + begin, buffer.data() + end, buffer.data());
    end -= std::exchange(begin, 0);
    if (end == capacity) {
      int64_t larger = std::max(2 * capacity, kLeastCapacity);
      if (!buffer.reserve(larger, end))
        return SLUICE_RESOURCE_EXHAUSTED;
      capacity = larger;
    }
    std::span<char> room(buffer.data() + end, buffer.data() + capacity);
    if (sluice_status status = decoder ? decoder->read(*this, room) : readRaw(room))
      return status;
    if (room.empty())
      break;
    end += std::ssize(room);
  }
  return SLUICE_OK;
}

sluice_status FileStream::skip(int64_t count) {
  offset += count;
  while (count > end - begin) {
    count -= end - begin;
    begin = end;
    if (!decoder && lseek(descriptor, count, SEEK_CUR) >= 0)
      return SLUICE_OK;
    if (sluice_status status = fill(1); status != SLUICE_OK || begin == end)
      return status;
  }
  begin += count;
  return SLUICE_OK;
}

sluice_status FileStream::reportDamage(const char *problem) const {
  return fail(SLUICE_DATA_LOSS, "%s, at offset %" PRId64 "%s: %s", path.text(), offset,
              decoder ? " of its decompressed bytes" : "", problem);
}

} // namespace sluice::runtime
