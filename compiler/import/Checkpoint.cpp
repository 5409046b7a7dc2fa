#include "compiler/import/Checkpoint.h"

#include "compiler/import/Attributes.h"
#include "compiler/import/Crc32c.h"
#include "compiler/import/Files.h"
#include "compiler/import/SortedTable.h"
#include "dialects/common/Box.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"

#include <map>

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace sluice {

namespace {

struct Part {
  Box box;
  StringRef bytes;
  std::shared_ptr<const void> owner;
};

struct SavedTensor {
  RankedTensorType type;
  std::vector<Part> parts;
};

using SavedTensors = std::map<std::string, SavedTensor>;

} // namespace

/// A slice without extents is the whole tensor.
static Box getBox(const schema::Slice &slice, ArrayRef<int64_t> shape) {
  if (slice.extent().empty())
    return {SmallVector<int64_t>(shape.size()), llvm::to_vector(shape)};
  Box box;
  for (auto [axis, extent] : llvm::enumerate(slice.extent())) {
    box.starts.push_back(extent.start());
    box.sizes.push_back(extent.has_length() || axis >= shape.size() ? extent.length() : shape[axis]);
  }
  return box;
}

static Expected<ElementsAttr> joinParts(StringRef key, const SavedTensor &tensor) {
  int64_t width = getElementBytes(tensor.type.getElementType());
  int64_t covered = 0;
  for (const Part &part : tensor.parts) {
    if (!part.box.isInside(tensor.type.getShape()) ||
        std::ssize(part.bytes) != part.box.countElements() * width)
      return makeError("the checkpoint is corrupt: the data of '{0}' does not fit its shape", key);
    covered += part.box.countElements();
  }
  if (covered != tensor.type.getNumElements())
    return makeError("the checkpoint holds only a part of '{0}'", key);
  if (tensor.parts.size() == 1) {
    const Part &whole = tensor.parts.front();
    return makeConstant(tensor.type, {whole.bytes.data(), whole.bytes.size()}, whole.owner, key);
  }
  auto joined = std::make_shared<std::vector<char>>(covered * width);
  for (const Part &part : tensor.parts)
    part.box.forEachRun(tensor.type.getShape(), [&](int64_t inWhole, int64_t inBox, int64_t length) {
      std::memcpy(joined->data() + inWhole * width, part.bytes.data() + inBox * width, length * width);
    });
  return makeConstant(tensor.type, *joined, joined, key);
}

static Error readTable(const std::string &path, RecordVisitor visit) {
  Expected<MappedFile> file = mapFile(path);
  if (!file)
    return file.takeError();
  if (Error error = readSortedTable((*file)->getBuffer(), visit))
    return makeError("cannot read {0}: {1}", path, toString(std::move(error)));
  return Error::success();
}

static Error readV1Shard(const std::string &path, MLIRContext *context, SavedTensors &tensors) {
  return readTable(path, [&](StringRef, StringRef value) -> Error {
    schema::SavedSlices record;
    if (!parseBinary(value, record) || (!record.has_meta() && !record.has_data()))
      return makeError("it is not a V1 checkpoint");
    for (const schema::SavedSlices::TensorMeta &meta : record.meta().tensor()) {
      RankedTensorType type = importStaticType(meta.type(), meta.shape(), context);
      if (type && isNumeric(type.getElementType()))
        tensors[meta.name()].type = type;
    }
    auto found = tensors.find(record.data().name());
    if (!record.has_data() || found == tensors.end())
      return Error::success();
    SavedTensor &tensor = found->second;
    auto bytes = std::make_shared<std::string>(
        takeListedBytes(*record.mutable_data()->mutable_data(), tensor.type.getElementType()));
    tensor.parts.push_back({getBox(record.data().slice(), tensor.type.getShape()), *bytes, bytes});
    return Error::success();
  });
}

/// Appends a number so that the bytes sort as the numbers do: `n` bytes start with `n` ones if it is not
/// negative, and with `n` zeros if it is.
static void appendOrdered(std::string &key, int64_t number) {
  constexpr unsigned kWidth = 80;
  APInt bits(kWidth, number, /*isSigned=*/true);
  unsigned bytes = llvm::divideCeil(bits.getSignificantBits(), 7U);
  bits ^= APInt::getBitsSet(kWidth, 7 * bytes, 8 * bytes);
  while (bytes-- > 0)
    key += static_cast<char>(bits.extractBitsAsZExtValue(8, 8 * bytes));
}

/// The key under which a V2 index holds one part of a partitioned variable.
static std::string getSliceKey(StringRef name, const schema::Slice &slice) {
  std::string key(1, '\0');
  for (char letter : name) {
    key += letter;
    if (letter == '\0' || letter == '\xff')
      key += static_cast<char>(~letter);
  }
  key += {'\0', '\1'};
  // The rank is its count of bytes, then those bytes.
  key += slice.extent().empty() ? std::string(1, '\0')
                                : std::string{'\1', static_cast<char>(slice.extent_size())};
  for (const schema::Slice::Extent &extent : slice.extent()) {
    appendOrdered(key, extent.start());
    appendOrdered(key, extent.has_length() ? extent.length() : -1);
  }
  return key;
}

namespace {
class BundleReader {
public:
  BundleReader(StringRef prefix, std::vector<std::string> &read) : prefix(prefix), read(read) {}

  Error readInto(SavedTensors &tensors, MLIRContext *context) {
    if (Error error = readIndex())
      return error;
    for (const auto &[key, entry] : entries) {
      RankedTensorType type = importStaticType(entry.dtype(), entry.shape(), context);
      bool isSlice = key.front() == '\0';
      if (isSlice || !type || !isNumeric(type.getElementType()))
        continue;
      tensors[key].type = type;
      if (Error error = readParts(key, entry, tensors[key]))
        return error;
    }
    return Error::success();
  }

private:
  Error readIndex() {
    read.push_back(prefix + ".index");
    return readTable(read.back(), [&](StringRef key, StringRef value) -> Error {
      if (!(key.empty() ? parseBinary(value, header) : parseBinary(value, entries[key.str()])))
        return makeError("its record for '{0}' is corrupt", key);
      return header.endianness() == 0 ? Error::success() : makeError("a big-endian machine wrote it");
    });
  }

  Error readParts(StringRef key, const schema::BundleEntry &entry, SavedTensor &tensor) {
    if (entry.slices().empty())
      return readPart(key, entry, getBox({}, tensor.type.getShape()), tensor);
    for (const schema::Slice &slice : entry.slices()) {
      auto stored = entries.find(getSliceKey(key, slice));
      if (stored == entries.end())
        return makeError("{0}.index lacks a part of '{1}'", prefix, key);
      if (Error error = readPart(key, stored->second, getBox(slice, tensor.type.getShape()), tensor))
        return error;
    }
    return Error::success();
  }

  Error readPart(StringRef key, const schema::BundleEntry &entry, Box box, SavedTensor &tensor) {
    std::string path = prefix + ".data" + getShardSuffix(entry.shard_id(), header.num_shards());
    MappedFile &shard = shards[entry.shard_id()];
    if (!shard) {
      read.push_back(path);
      if (Error error = mapFile(path).moveInto(shard))
        return error;
    }
    StringRef bytes = shard->getBuffer().substr(entry.offset(), entry.size());
    if (std::ssize(bytes) != entry.size())
      return makeError("{0} is cut short: it ends before the data of '{1}' does", path, key);
    if (computeMaskedCrc32c(bytes) != entry.crc32c())
      return makeError("{0} is corrupt: the data of '{1}' does not match its CRC", path, key);
    tensor.parts.push_back({std::move(box), bytes, shard});
    return Error::success();
  }

  std::string prefix;
  std::vector<std::string> &read;
  schema::BundleHeader header;
  std::map<std::string, schema::BundleEntry> entries;
  std::map<int32_t, MappedFile> shards;
};
} // namespace

Expected<DictionaryAttr> readCheckpoint(const CheckpointFiles &files, MLIRContext *context,
                                        std::vector<std::string> &read) {
  SavedTensors tensors;
  if (files.tables.empty())
    if (Error error = BundleReader(files.prefix, read).readInto(tensors, context))
      return error;
  for (const std::string &table : files.tables) {
    read.push_back(table);
    if (Error error = readV1Shard(table, context, tensors))
      return error;
  }
  SmallVector<NamedAttribute> values;
  for (const auto &[key, tensor] : tensors) {
    Expected<ElementsAttr> value = joinParts(key, tensor);
    if (!value)
      return value.takeError();
    if (!key.empty())
      values.emplace_back(StringAttr::get(context, key), *value);
  }
  return DictionaryAttr::get(context, values);
}

} // namespace sluice
