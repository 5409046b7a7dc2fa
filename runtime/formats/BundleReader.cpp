#include "runtime/base/Error.h"
#include "runtime/formats/Bundle.h"
#include "runtime/formats/Crc32c.h"
#include "runtime/formats/SavedStrings.h"
#include "runtime/formats/Slices.h"
#include "runtime/formats/SortedTable.h"

#include <algorithm>
#include <fcntl.h>
#include <functional>
#include <unistd.h>

namespace sluice::runtime {

/// Shards are numbered with five digits.
static constexpr uint64_t kMostShards = 99'999;
/// TensorFlow's own limit. Only a tensor that a program uses must have a lower rank.
static constexpr int32_t kMostSavedRank = 255;

/// The last value of a field of a message, or `otherwise`.
static uint64_t findNumber(std::string_view message, uint64_t number, uint64_t otherwise = 0) {
  WireReader reader(message);
  for (WireReader::Field next; reader.readField(next);)
    if (next.number == number)
      otherwise = next.value;
  return otherwise;
}

/// Visits the bytes of each field with this number. False if the message is malformed or `visit` says so.
template <typename Visitor>
static bool forEachField(std::string_view message, uint64_t number, Visitor visit) {
  WireReader reader(message);
  for (WireReader::Field next; reader.readField(next);)
    if (next.number == number && !visit(next.bytes))
      return false;
  return !reader.hasFailed();
}

namespace {
class Index {
public:
  Index(const Path &prefix, const Allocator &allocator, Arena &memory)
      : path(getIndexPath(prefix)), records(allocator), allocator(allocator), memory(memory) {}
  ~Index() { unmapFile(content); }

  sluice_status read() {
    if (sluice_status status = mapFile(path, content))
      return status;
    if (sluice_status status = readSortedTable(content, path.text(), allocator, memory, records))
      return status;
    // The header has the empty key.
    if (records.empty() || !records[0].key.empty() ||
        findNumber(records[0].value, field::Shards) > kMostShards)
      return fail(SLUICE_DATA_LOSS, "cannot read %s: it is not the index of a checkpoint", path.text());
    if (findNumber(records[0].value, field::Endianness) != 0)
      return fail(SLUICE_UNIMPLEMENTED, "cannot read %s: a big-endian machine wrote it", path.text());
    shards = static_cast<int64_t>(findNumber(records[0].value, field::Shards));
    return SLUICE_OK;
  }

  Path path;
  Vector<Record> records;
  int64_t shards = 0;

private:
  const Allocator &allocator;
  Arena &memory;
  std::string_view content;
};

struct TensorReader {
  sluice_status corrupt(const char *key) const {
    return fail(SLUICE_DATA_LOSS, "cannot read %s: its record for '%s' is corrupt", index.path.text(), key);
  }

  sluice_status readTensor(const Record &record);
  sluice_status readSlice(std::string_view message, sluice_saved_tensor tensor);
  sluice_status readData(std::string_view entry, sluice_saved_tensor tensor);

  Bundle &bundle;
  const Path &prefix;
  const Index &index;
  /// By shard. Each is mapped when it is first needed.
  std::string_view *files;
};
} // namespace

sluice_status TensorReader::readData(std::string_view entry, sluice_saved_tensor tensor) {
  uint64_t shard = findNumber(entry, field::Shard);
  if (std::cmp_greater_equal(shard, index.shards))
    return corrupt(tensor.key);
  Path path = getDataPath(prefix, static_cast<int64_t>(shard), index.shards);
  if (files[shard].empty())
    if (sluice_status status = mapFile(path, files[shard]))
      return status;
  WireReader file(files[shard]);
  file.readBytes(findNumber(entry, field::Offset));
  std::string_view data = file.readBytes(findNumber(entry, field::Bytes));
  if (file.hasFailed())
    return fail(SLUICE_DATA_LOSS, "%s is cut short: it ends before the data of '%s' does", path.text(),
                tensor.key);
  tensor.data = data.data();
  tensor.bytes = std::ssize(data);
  tensor.crc = static_cast<uint32_t>(findNumber(entry, field::Crc));

  if (int64_t width = getSavedWidth(tensor.dtype)) {
    if (tensor.bytes !=
        width * countElements(tensor.slice ? tensor.slice + tensor.rank : tensor.shape, tensor.rank))
      return fail(SLUICE_DATA_LOSS, "the checkpoint is corrupt: the data of '%s' does not fit its shape",
                  tensor.key);
    if (computeMaskedCrc32c(data) != tensor.crc)
      return fail(SLUICE_DATA_LOSS, "%s is corrupt: the data of '%s' does not match its CRC", path.text(),
                  tensor.key);
  } else if (Vector<std::string_view> strings(bundle.allocator); tensor.dtype == SLUICE_STRING) {
    if (sluice_status status = decodeStrings(tensor, strings))
      return status;
  }
  return bundle.tensors.push(tensor) ? SLUICE_OK : SLUICE_RESOURCE_EXHAUSTED;
}

sluice_status TensorReader::readSlice(std::string_view message, sluice_saved_tensor tensor) {
  auto *starts =
      reinterpret_cast<int64_t *>(bundle.memory.allocate(int64_t{2 * sizeof(int64_t)} * tensor.rank));
  if (!starts)
    return SLUICE_RESOURCE_EXHAUSTED;
  int64_t *sizes = starts + tensor.rank;
  int32_t axes = 0;
  auto readExtent = [&](std::string_view extent) {
    if (axes == tensor.rank)
      return false;
    starts[axes] = static_cast<int64_t>(findNumber(extent, field::Start));
    sizes[axes++] = static_cast<int64_t>(findNumber(extent, field::Length, -1));
    return true;
  };
  if (!forEachField(message, field::Extent, readExtent) || axes != tensor.rank)
    return corrupt(tensor.key);

  WireWriter key(bundle.allocator);
  writeSliceKey(tensor.key, starts, sizes, tensor.rank, key);
  if (key.hasFailed())
    return SLUICE_RESOURCE_EXHAUSTED;
  const Record *record = std::ranges::lower_bound(index.records, key.view(), std::less(), &Record::key);
  if (record == index.records.end() || record->key != key.view())
    return fail(SLUICE_DATA_LOSS, "%s lacks a part of '%s'", index.path.text(), tensor.key);
  for (int32_t axis = 0; axis < tensor.rank; ++axis)
    if (sizes[axis] == -1)
      sizes[axis] = tensor.shape[axis];
  tensor.slice = starts;
  return Slice{tensor.shape, starts, sizes, tensor.rank}.isInside() ? readData(record->value, tensor)
                                                                    : corrupt(tensor.key);
}

sluice_status TensorReader::readTensor(const Record &record) {
  sluice_saved_tensor tensor = {.key = record.key.data(),
                                .dtype = static_cast<int32_t>(findNumber(record.value, field::DType))};
  int64_t shape[kMostSavedRank];
  auto readDim = [&](std::string_view dim) {
    if (tensor.rank == kMostSavedRank)
      return false;
    shape[tensor.rank] = static_cast<int64_t>(findNumber(dim, field::DimSize));
    return shape[tensor.rank++] >= 0;
  };
  if (!forEachField(record.value, field::Shape,
                    [&](std::string_view dims) { return forEachField(dims, field::Dim, readDim); }))
    return corrupt(tensor.key);
  tensor.shape = bundle.memory.copy(shape, tensor.rank);
  if (!tensor.shape)
    return SLUICE_RESOURCE_EXHAUSTED;

  bool isSliced = false;
  sluice_status status = SLUICE_OK;
  forEachField(record.value, field::Slices, [&](std::string_view slice) {
    isSliced = true;
    status = readSlice(slice, tensor);
    return status == SLUICE_OK;
  });
  return isSliced ? status : readData(record.value, tensor);
}

sluice_status Bundle::readOnce(const Path &prefix) {
  Index index(prefix, allocator, memory);
  if (sluice_status status = index.read())
    return status;
  shards = index.shards;
  if (!mappings.grow(shards))
    return SLUICE_RESOURCE_EXHAUSTED;
  TensorReader reader{*this, prefix, index, mappings.end() - shards};
  std::fill_n(reader.files, shards, std::string_view());
  for (const Record &record : index.records)
    if (!record.key.empty() && record.key.front() != '\0')
      if (sluice_status status = reader.readTensor(record))
        return status;
  return SLUICE_OK;
}

/// A save removes the old data once its index is in place. So a failure counts only if the index is still the
/// one that was there at the start, which is kept open lest another file get its number.
sluice_status Bundle::read(const Path &prefix) {
  Path index = getIndexPath(prefix);
  for (int64_t count = tensors.size();; tensors.truncate(count)) {
    int descriptor = open(index.text(), O_PATH | O_CLOEXEC);
    sluice_status status = readOnce(prefix);
    if (descriptor < 0)
      return status;
    bool isReplaced = index.isFile() && !index.isSameFile(descriptor);
    close(descriptor);
    if (status == SLUICE_OK || !isReplaced)
      return status;
  }
}

sluice_status countShards(const Path &prefix, const Allocator &allocator, int64_t &shards) {
  Arena memory(allocator);
  Index index(prefix, allocator, memory);
  sluice_status status = index.path.isFile() ? index.read() : SLUICE_OK;
  shards = index.shards;
  return status == SLUICE_DATA_LOSS ? SLUICE_OK : status;
}

} // namespace sluice::runtime
