#include "compiler/import/SortedTable.h"

#include "compiler/import/Crc32c.h"
#include "dialects/common/Errors.h"

#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/Endian.h"

#include <snappy.h>

using namespace llvm;
using support::endian::read32le;

namespace sluice {

static constexpr uint64_t kMagic = 0xdb4775248b80fb57;
static constexpr size_t kFooterBytes = 48;
/// After each block: a byte for its compression, then its CRC.
static constexpr size_t kTrailerBytes = 5;
static constexpr char kUncompressed = 0;
static constexpr char kSnappy = 1;

static Error makeCorrupt() { return makeError("its table is corrupt"); }

namespace {
/// Reads varints and bytes. Past the end it gives zeros and remembers the fault.
class Reader {
public:
  explicit Reader(StringRef bytes) : data(bytes, /*IsLittleEndian=*/true, /*AddressSize=*/8) {}
  ~Reader() { consumeError(cursor.takeError()); }

  uint64_t readVarint() { return data.getULEB128(cursor); }
  StringRef readBytes(uint64_t count) { return data.getBytes(cursor, count); }
  bool isAtEnd() const { return data.eof(cursor); }
  bool hasFailed() { return !cursor; }

private:
  DataExtractor data;
  DataExtractor::Cursor cursor{0};
};
} // namespace

/// Each key is stored as the length that it shares with the one before, and the rest.
static Error visitRecords(StringRef block, RecordVisitor visit) {
  if (block.size() < 4)
    return makeCorrupt();
  // The block ends with a list of restart points, which only a search needs, and their count.
  uint64_t restartBytes = 4 * (uint64_t{read32le(block.end() - 4)} + 1);
  if (restartBytes > block.size())
    return makeCorrupt();
  Reader reader(block.drop_back(restartBytes));
  std::string key;
  while (!reader.isAtEnd()) {
    uint64_t shared = reader.readVarint();
    uint64_t unshared = reader.readVarint();
    uint64_t valueBytes = reader.readVarint();
    StringRef suffix = reader.readBytes(unshared);
    StringRef value = reader.readBytes(valueBytes);
    if (reader.hasFailed() || shared > key.size())
      return makeCorrupt();
    key.resize(shared);
    key += suffix;
    if (Error error = visit(key, value))
      return error;
  }
  return Error::success();
}

/// `handle` is at the block's offset and size.
static Error visitBlock(StringRef content, Reader &handle, RecordVisitor visit) {
  uint64_t offset = handle.readVarint();
  uint64_t size = handle.readVarint();
  StringRef rest = content.substr(offset);
  if (handle.hasFailed() || rest.size() < kTrailerBytes || size > rest.size() - kTrailerBytes)
    return makeCorrupt();
  if (computeMaskedCrc32c(rest.take_front(size + 1)) != read32le(rest.data() + size + 1))
    return makeError("it is corrupt: the block at byte {0} does not match its CRC", offset);
  if (rest[size] == kUncompressed)
    return visitRecords(rest.take_front(size), visit);
  std::string expanded;
  if (rest[size] != kSnappy || !snappy::IsValidCompressedBuffer(rest.data(), size) ||
      !snappy::Uncompress(rest.data(), size, &expanded))
    return makeCorrupt();
  return visitRecords(expanded, visit);
}

Error readSortedTable(StringRef content, RecordVisitor visit) {
  if (content.size() < kFooterBytes || support::endian::read64le(content.end() - 8) != kMagic)
    return makeError("it is cut short, or is not a checkpoint");
  Reader footer(content.take_back(kFooterBytes));
  // The first handle is that of a block of filters, which checkpoints leave empty.
  footer.readVarint();
  footer.readVarint();
  return visitBlock(content, footer, [&](StringRef, StringRef encodedHandle) {
    Reader handle(encodedHandle);
    return visitBlock(content, handle, visit);
  });
}

} // namespace sluice
