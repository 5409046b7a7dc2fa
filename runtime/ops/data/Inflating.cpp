// Reads records from files in the gzip and the zlib format.
#include "runtime/ops/data/Reader.h"

#include <zlib.h>

using namespace sluice::runtime;

namespace {
class Inflater final : public Decoder {
public:
  static Decoder *create(const Allocator &allocator);
  explicit Inflater(const Allocator &allocator) : allocator(allocator) {}

  sluice_status read(FileStream &file, std::span<char> &room) override;
  void destroy() override {
    inflateEnd(&state);
    allocator.destroy(this);
  }

private:
  Allocator allocator;
  z_stream state = {};
  /// A gzip file may be several, one after another.
  bool isWithinMember = false;
  char input[64 << 10] = {};
};
} // namespace

Decoder *Inflater::create(const Allocator &allocator) {
  constexpr int kEitherFormat = MAX_WBITS + 32;
  auto *inflater = allocator.create<Inflater>(allocator);
  if (!inflater)
    return nullptr;
  z_stream &state = inflater->state;
  state.opaque = &inflater->allocator;
  state.zalloc = [](void *owner, uInt count, uInt size) {
    return static_cast<Allocator *>(owner)->allocate(int64_t{count} * size);
  };
  state.zfree = [](void *owner, void *memory) { static_cast<Allocator *>(owner)->release(memory); };
  if (inflateInit2(&state, kEitherFormat) == Z_OK)
    return inflater;
  inflater->destroy();
  return nullptr;
}

/// What comes before a fault is given first, and the next read meets the fault again.
sluice_status Inflater::read(FileStream &file, std::span<char> &room) {
  auto size = static_cast<uInt>(std::min<size_t>(room.size(), UINT_MAX));
  state.next_out = reinterpret_cast<Bytef *>(room.data());
  state.avail_out = size;
  while (state.avail_out == size) {
    std::span<char> raw(input);
    if (state.avail_in == 0) {
      if (sluice_status status = file.readRaw(raw))
        return status;
      state.next_in = reinterpret_cast<Bytef *>(raw.data());
      state.avail_in = static_cast<uInt>(raw.size());
    }
    if (raw.empty() && !isWithinMember)
      break;
    int outcome = inflate(&state, Z_NO_FLUSH);
    isWithinMember = outcome != Z_STREAM_END || inflateReset(&state) != Z_OK;
    if (outcome == Z_MEM_ERROR)
      return SLUICE_RESOURCE_EXHAUSTED;
    if (outcome != Z_OK && outcome != Z_STREAM_END && state.avail_out == size)
      return file.reportDamage(outcome == Z_BUF_ERROR ? "the compressed data is cut short"
                                                      : "the data is damaged, or is not compressed");
  }
  room = room.first(size - state.avail_out);
  return SLUICE_OK;
}

/// As `reader_read`.
SLUICE_OP(zlib_reader_read) { return readRecords(call, Inflater::create); }
