#include "runtime/formats/SortedTable.h"

#include "runtime/base/Error.h"
#include "runtime/formats/Crc32c.h"

#include <algorithm>
#include <cinttypes>

namespace sluice::runtime {

static constexpr uint64_t kMagic = 0xdb4775248b80fb57;
static constexpr size_t kFooterBytes = 48;
static constexpr size_t kBlockBytes = 4096;
static constexpr uint64_t kUncompressed = 0;
static constexpr uint64_t kSnappy = 1;
/// TensorFlow writes every 16th key in full, so its keys are at most 16 times as long as their block.
static constexpr uint64_t kMostKeyGrowth = 64;

/// Snappy's format: the length, then literals and copies of earlier output. Programs link no library for it.
static bool expandSnappy(std::string_view compressed, WireWriter &output) {
  WireReader reader(compressed);
  uint64_t total = reader.readVarint();
  while (!reader.isAtEnd() && !output.hasFailed() && output.size() <= total) {
    uint64_t tag = reader.readFixed(1);
    uint64_t kind = tag & 3;
    uint64_t length = tag >> 2;
    if (kind == 0) {
      output.writeBytes(reader.readBytes(1 + (length < 60 ? length : reader.readFixed(length - 59))));
      continue;
    }
    uint64_t distance = kind == 1 ? (tag >> 5 << 8 | reader.readFixed(1)) : reader.readFixed(2 * (kind - 1));
    if (distance == 0 || distance > output.size())
      return false;
    output.repeat(distance, kind == 1 ? 4 + (length & 7) : 1 + length);
  }
  return !reader.hasFailed() && output.size() == total;
}

namespace {
struct TableReader {
  sluice_status corrupt() const {
    return fail(SLUICE_DATA_LOSS, "cannot read %s: its table is corrupt", path);
  }
  sluice_status readRecords(std::string_view block, Vector<Record> &records) const;
  sluice_status readBlock(WireReader handle, Vector<Record> &records) const;

  std::string_view content;
  const char *path;
  const Allocator &allocator;
  Arena &memory;
};
} // namespace

/// Each key is stored as the length that it shares with the one before, and the rest.
sluice_status TableReader::readRecords(std::string_view block, Vector<Record> &records) const {
  if (block.size() < 4)
    return corrupt();
  // The block ends with a list of restart points, which only a search needs, and their count.
  uint64_t restartBytes = 4 * (WireReader({block.end() - 4, 4}).readFixed(4) + 1);
  if (restartBytes > block.size())
    return corrupt();
  block.remove_suffix(restartBytes);
  std::string_view previous;
  uint64_t keyBytes = 0;
  for (WireReader reader(block); !reader.isAtEnd();) {
    uint64_t shared = reader.readVarint();
    uint64_t unshared = reader.readVarint();
    uint64_t valueBytes = reader.readVarint();
    std::string_view suffix = reader.readBytes(unshared);
    std::string_view value = reader.readBytes(valueBytes);
    keyBytes += shared + unshared;
    if (reader.hasFailed() || shared > previous.size() || keyBytes > kMostKeyGrowth * block.size())
      return corrupt();
    char *key = memory.allocate(static_cast<int64_t>(shared + unshared + 1));
    if (!key)
      return SLUICE_RESOURCE_EXHAUSTED;
    *std::ranges::copy(suffix, std::copy_n(previous.data(), shared, key)).out = '\0';
    previous = {key, shared + unshared};
    if (!records.push({previous, value}))
      return SLUICE_RESOURCE_EXHAUSTED;
  }
  return SLUICE_OK;
}

/// `handle` is at the block's offset and size. After the block come a byte for its compression, and its CRC.
sluice_status TableReader::readBlock(WireReader handle, Vector<Record> &records) const {
  uint64_t offset = handle.readVarint();
  WireReader file(content);
  file.readBytes(offset);
  std::string_view block = file.readBytes(handle.readVarint());
  uint64_t compression = file.readFixed(1);
  uint64_t crc = file.readFixed(4);
  if (handle.hasFailed() || file.hasFailed())
    return corrupt();
  if (computeMaskedCrc32c({block.data(), block.size() + 1}) != crc)
    return fail(SLUICE_DATA_LOSS,
                "cannot read %s: it is corrupt: the block at byte %" PRIu64 " does not match its CRC", path,
                offset);
  if (compression == kUncompressed)
    return readRecords(block, records);
  WireWriter expanded(allocator);
  if (compression != kSnappy || !expandSnappy(block, expanded))
    return expanded.hasFailed() ? SLUICE_RESOURCE_EXHAUSTED : corrupt();
  const char *kept = memory.copy(expanded.view());
  return kept ? readRecords({kept, expanded.size()}, records) : SLUICE_RESOURCE_EXHAUSTED;
}

sluice_status readSortedTable(std::string_view content, const char *path, const Allocator &allocator,
                              Arena &memory, Vector<Record> &records) {
  if (content.size() < kFooterBytes || WireReader({content.end() - 8, 8}).readFixed(8) != kMagic)
    return fail(SLUICE_DATA_LOSS, "cannot read %s: it is cut short, or is not a checkpoint", path);
  WireReader footer({content.end() - kFooterBytes, kFooterBytes});
  // The first handle is that of a block of filters, which checkpoints leave empty.
  footer.readVarint();
  footer.readVarint();
  TableReader reader{content, path, allocator, memory};
  Vector<Record> blocks(allocator);
  if (sluice_status status = reader.readBlock(footer, blocks))
    return status;
  // Blocks that overlapped would let a small file take any time and memory.
  uint64_t end = 0;
  for (const Record &block : blocks) {
    WireReader handle(block.value);
    uint64_t offset = handle.readVarint();
    if (offset < end)
      return reader.corrupt();
    end = offset + handle.readVarint() + 1;
    if (sluice_status status = reader.readBlock(WireReader(block.value), records))
      return status;
  }
  return SLUICE_OK;
}

namespace {
/// Keys share nothing, so every record is a restart point.
class BlockWriter {
public:
  explicit BlockWriter(const Allocator &allocator) : records(allocator), restarts(allocator) {}

  void add(Record record) {
    restarts.writeFixed(records.size(), 4);
    records.writeVarint(0);
    records.writeVarint(record.key.size());
    records.writeVarint(record.value.size());
    records.writeBytes(record.key);
    records.writeBytes(record.value);
  }

  /// Appends the block to `table` and its place to `handle`, and starts another.
  void finish(WireWriter &table, WireWriter &handle) {
    size_t start = table.size();
    if (restarts.size() == 0)
      restarts.writeFixed(0, 4);
    table.write(records);
    table.write(restarts);
    table.writeFixed(restarts.size() / 4, 4);
    handle.writeVarint(start);
    handle.writeVarint(table.size() - start);
    table.writeFixed(kUncompressed, 1);
    table.writeFixed(computeMaskedCrc32c({table.view().begin() + start, table.view().end()}), 4);
    records.truncate(0);
    restarts.truncate(0);
  }

  size_t size() const { return records.size(); }

private:
  WireWriter records;
  WireWriter restarts;
};
} // namespace

void writeSortedTable(std::span<const Record> records, const Allocator &allocator, WireWriter &table) {
  BlockWriter block(allocator);
  BlockWriter index(allocator);
  WireWriter handles(allocator);
  for (const Record &record : records) {
    block.add(record);
    if (block.size() < kBlockBytes && &record != &records.back())
      continue;
    block.finish(table, handles);
    index.add({record.key, handles.view()});
    handles.truncate(0);
  }
  block.finish(table, handles);
  index.finish(table, handles);
  table.write(handles);
  for (size_t length = handles.size(); length < kFooterBytes - sizeof kMagic; ++length)
    table.writeFixed(0, 1);
  table.writeFixed(kMagic, sizeof kMagic);
}

} // namespace sluice::runtime
