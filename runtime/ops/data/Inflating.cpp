// Strings, and the records of files, in the gzip and the zlib format.
#include "runtime/ops/data/Reader.h"
#include "runtime/ops/text/Text.h"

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

/// False if memory has run out.
static bool startInflating(z_stream &state, const Allocator &allocator) {
  constexpr int kEitherFormat = MAX_WBITS + 32;
  state.opaque = const_cast<Allocator *>(&allocator);
  state.zalloc = [](void *owner, uInt count, uInt size) {
    return static_cast<const Allocator *>(owner)->allocate(int64_t{count} * size);
  };
  state.zfree = [](void *owner, void *memory) { static_cast<const Allocator *>(owner)->release(memory); };
  return inflateInit2(&state, kEitherFormat) == Z_OK;
}

Decoder *Inflater::create(const Allocator &allocator) {
  auto *inflater = allocator.create<Inflater>(allocator);
  if (!inflater || startInflating(inflater->state, inflater->allocator))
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

static int inflateWhole(z_stream &state, std::string_view packed, TextBuilder &text) {
  state.next_in = reinterpret_cast<Bytef *>(const_cast<char *>(packed.data()));
  state.avail_in = static_cast<uInt>(std::min<size_t>(packed.size(), UINT_MAX));
  int outcome = Z_OK;
  while (state.total_in > 0 || state.avail_in > 0) {
    char piece[16 << 10];
    state.next_out = reinterpret_cast<Bytef *>(piece);
    state.avail_out = sizeof piece;
    outcome = inflate(&state, Z_NO_FLUSH);
    text.writeBytes({piece, sizeof piece - state.avail_out});
    if (outcome == Z_STREAM_END)
      outcome = inflateReset(&state);
    if (outcome != Z_OK || text.hasFailed())
      break;
  }
  return outcome;
}

SLUICE_OP(inflate) {
  z_stream state = {};
  if (!startInflating(state, call.context.instance.allocator))
    return call.check(SLUICE_RESOURCE_EXHAUSTED);
  bool isDone = buildStrings(call, [&](int64_t index, TextBuilder &text) {
    return inflateWhole(state, call.text(0, index), text) == Z_OK ||
           call.fail(SLUICE_DATA_LOSS, "%s is damaged, cut short or not compressed",
                     quote(call.text(0, index)).text());
  });
  inflateEnd(&state);
  return isDone;
}
