#include "runtime/base/Error.h"
#include "runtime/formats/Bundle.h"
#include "runtime/formats/SortedTable.h"

#include <algorithm>
#include <functional>
#include <unistd.h>

namespace sluice::runtime {

namespace {
class IndexWriter {
public:
  explicit IndexWriter(Bundle &bundle) : bundle(bundle), records(bundle.allocator) {}

  void addHeader(int64_t shards);
  /// A whole tensor, or all the slices of one. Their data follows that of the tensors before.
  void addTensor(std::span<const sluice_saved_tensor> parts);
  /// False if memory ran out at any point.
  bool finish(WireWriter &table);

private:
  void add(std::string_view key, const WireWriter &value);
  void describe(const sluice_saved_tensor &tensor, const int64_t *sizes, WireWriter &entry) const;
  void locate(const sluice_saved_tensor &tensor, WireWriter &entry);

  Bundle &bundle;
  Vector<Record> records;
  int64_t offset = 0;
  bool failed = false;
};
} // namespace

void IndexWriter::add(std::string_view key, const WireWriter &value) {
  const char *keptKey = bundle.memory.copy(key);
  const char *keptValue = bundle.memory.copy(value.view());
  failed = failed || value.hasFailed() || !keptKey || !keptValue ||
           !records.push({{keptKey, key.size()}, {keptValue, value.size()}});
}

void IndexWriter::addHeader(int64_t shards) {
  WireWriter version(bundle.allocator);
  version.writeVarintField(field::Producer, 1);
  WireWriter header(bundle.allocator);
  header.writeVarintField(field::Shards, shards);
  header.writeMessageField(field::Version, version);
  add("", header);
}

void IndexWriter::describe(const sluice_saved_tensor &tensor, const int64_t *sizes, WireWriter &entry) const {
  WireWriter shape(bundle.allocator);
  for (int64_t size : std::span(sizes, tensor.rank)) {
    WireWriter dim(bundle.allocator);
    dim.writeVarintField(field::DimSize, size);
    shape.writeMessageField(field::Dim, dim);
  }
  entry.writeVarintField(field::DType, tensor.dtype);
  entry.writeMessageField(field::Shape, shape);
}

void IndexWriter::locate(const sluice_saved_tensor &tensor, WireWriter &entry) {
  entry.writeVarintField(field::Offset, std::exchange(offset, offset + tensor.bytes));
  entry.writeVarintField(field::Bytes, tensor.bytes);
  entry.writeFixed32Field(field::Crc, tensor.crc);
}

void IndexWriter::addTensor(std::span<const sluice_saved_tensor> parts) {
  WireWriter entry(bundle.allocator);
  describe(parts.front(), parts.front().shape, entry);
  for (const sluice_saved_tensor &part : parts) {
    if (!part.slice) {
      locate(part, entry);
      continue;
    }
    const int64_t *sizes = part.slice + part.rank;
    WireWriter slice(bundle.allocator);
    for (int32_t axis = 0; axis < part.rank; ++axis) {
      WireWriter extent(bundle.allocator);
      extent.writeVarintField(field::Start, part.slice[axis]);
      extent.writeVarintField(field::Length, sizes[axis]);
      slice.writeMessageField(field::Extent, extent);
    }
    entry.writeMessageField(field::Slices, slice);

    WireWriter key(bundle.allocator);
    WireWriter partEntry(bundle.allocator);
    writeSliceKey(part.key, part.slice, sizes, part.rank, key);
    describe(part, sizes, partEntry);
    locate(part, partEntry);
    failed |= key.hasFailed();
    add(key.view(), partEntry);
  }
  add(parts.front().key, entry);
}

bool IndexWriter::finish(WireWriter &table) {
  std::ranges::sort(records, std::less(), &Record::key);
  writeSortedTable(records, bundle.allocator, table);
  return !failed && !table.hasFailed();
}

static sluice_status makeIndex(Bundle &bundle, int64_t shards, WireWriter &table) {
  IndexWriter index(bundle);
  index.addHeader(shards);
  for (std::span<const sluice_saved_tensor> rest = bundle.tensors; !rest.empty();) {
    const char *key = rest.front().key;
    auto isOther = [&](const sluice_saved_tensor &tensor) { return std::strcmp(tensor.key, key) != 0; };
    std::span parts(rest.begin(), std::ranges::find_if(rest, isOther));
    if (!*key || (parts.size() > 1 && !std::ranges::all_of(parts, &sluice_saved_tensor::slice)))
      return fail(SLUICE_INVALID_ARGUMENT, "the key '%s' is empty, or is saved twice", key);
    index.addTensor(parts);
    rest = rest.subspan(parts.size());
  }
  return index.finish(table) ? SLUICE_OK : SLUICE_RESOURCE_EXHAUSTED;
}

/// A data file's name holds the number of shards. Claiming another number than the old index does keeps the
/// old files untouched until the new index has replaced it.
sluice_status Bundle::write(const Path &prefix) {
  makeFolders(prefix.getFolder());
  // Two writers would each remove the other's data.
  FolderLock lock(prefix.getFolder());
  int64_t oldShards = 0;
  if (sluice_status status = countShards(prefix, allocator, oldShards))
    return status;
  int64_t newShards = oldShards == 1 ? 2 : 1;
  sort();
  WireWriter table(allocator);
  if (sluice_status status = makeIndex(*this, newShards, table))
    return status;

  sluice_status status = SLUICE_OK;
  for (int64_t shard = 0; shard < newShards && status == SLUICE_OK; ++shard) {
    NewFile data(getDataPath(prefix, shard, newShards));
    for (const sluice_saved_tensor &tensor : std::span(tensors).first(shard == 0 ? tensors.size() : 0))
      data.write({tensor.data, static_cast<size_t>(tensor.bytes)});
    status = data.commit();
  }
  if (status == SLUICE_OK) {
    NewFile index(getIndexPath(prefix));
    index.write(table.view());
    status = index.commit();
  }
  int64_t unusedShards = status == SLUICE_OK ? oldShards : newShards;
  for (int64_t shard = 0; shard < unusedShards; ++shard)
    unlink(getDataPath(prefix, shard, unusedShards).text());
  return status;
}

} // namespace sluice::runtime
