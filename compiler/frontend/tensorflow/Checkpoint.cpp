#include "compiler/frontend/tensorflow/Checkpoint.h"

#include "compiler/frontend/tensorflow/Attributes.h"
#include "compiler/frontend/tensorflow/OtherFiles.h"
#include "compiler/frontend/tensorflow/Protobuf.h"
#include "compiler/support/Files.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/graph/DataTypes.h"
#include "runtime/base/Error.h"
#include "runtime/formats/Bundle.h"
#include "runtime/formats/Crc32c.h"
#include "runtime/formats/SavedStrings.h"
#include "runtime/formats/Slices.h"
#include "runtime/formats/SortedTable.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;
using sluice::runtime::Bundle;

namespace sluice {

static const runtime::Allocator kAllocator;

static Error toError(sluice_status status) {
  return status == SLUICE_OK ? Error::success() : makeError("{0}", runtime::getLastReason());
}

static Error checkMemory(bool succeeded) {
  return toError(succeeded ? SLUICE_OK : SLUICE_RESOURCE_EXHAUSTED);
}

/// Adds the slice that a record of a V1 checkpoint holds. A slice without extents is the whole tensor.
static Error addV1Slice(schema::SavedSlices::Data &data, schema::DataType dtype, RankedTensorType type,
                        Bundle &bundle) {
  auto rank = static_cast<int32_t>(type.getRank());
  SmallVector<int64_t> slice(rank, 0);
  llvm::append_range(slice, type.getShape());
  for (auto [axis, extent] : llvm::zip(llvm::seq(rank), data.slice().extent())) {
    slice[axis] = extent.start();
    slice[rank + axis] = extent.has_length() ? extent.length() : type.getDimSize(axis);
  }
  runtime::Slice box{type.getShape().data(), slice.data(), slice.data() + rank, rank};
  sluice_saved_tensor tensor = {.key = bundle.memory.copy(data.name()),
                                .shape = bundle.memory.copy(type.getShape().data(), rank),
                                .rank = rank,
                                .dtype = dtype};
  if (box.countElements() != type.getNumElements())
    tensor.slice = bundle.memory.copy(slice.data(), std::ssize(slice));
  auto corrupt = [&] {
    return makeError("the checkpoint is corrupt: the data of '{0}' does not fit its shape", data.name());
  };
  if (!box.isInside())
    return corrupt();

  if (dtype == schema::DT_STRING) {
    std::vector<std::string_view> strings(data.data().string_val().begin(), data.data().string_val().end());
    if (std::ssize(strings) != box.countElements())
      return corrupt();
    return checkMemory(runtime::encodeStrings(strings, kAllocator, bundle.memory, tensor) &&
                       bundle.tensors.push(tensor));
  }
  std::string bytes = takeListedBytes(*data.mutable_data(), type.getElementType());
  if (std::ssize(bytes) != box.countElements() * getElementBytes(type.getElementType()))
    return corrupt();
  tensor.data = bundle.memory.copy(bytes);
  tensor.bytes = std::ssize(bytes);
  tensor.crc = runtime::computeMaskedCrc32c(bytes);
  return checkMemory(tensor.data && bundle.tensors.push(tensor));
}

static Error readV1Shard(const std::string &path, MLIRContext *context, Bundle &bundle) {
  Expected<MappedFile> file = mapFile(path);
  if (!file)
    return file.takeError();
  runtime::Arena memory(kAllocator);
  runtime::Vector<runtime::Record> records(kAllocator);
  if (Error error = toError(readSortedTable((*file)->getBuffer(), path.c_str(), kAllocator, memory, records)))
    return error;
  llvm::StringMap<std::pair<schema::DataType, RankedTensorType>> types;
  for (const runtime::Record &encoded : records) {
    schema::SavedSlices record;
    if (!parseBinary(encoded.value, record) || (!record.has_meta() && !record.has_data()))
      return makeError("cannot read {0}: it is not a V1 checkpoint", path);
    for (const schema::SavedSlices::TensorMeta &meta : record.meta().tensor())
      if (runtime::getSavedWidth(meta.type()) > 0 || meta.type() == schema::DT_STRING)
        types[meta.name()] = {meta.type(), importStaticType(meta.type(), meta.shape(), context)};
    if (auto [dtype, type] = types.lookup(record.data().name()); record.has_data() && type)
      if (Error error = addV1Slice(*record.mutable_data(), dtype, type, bundle))
        return error;
  }
  return Error::success();
}

/// Null for a type that is neither a number nor a string.
static ElementsAttr decode(const sluice_saved_tensor &tensor, const std::shared_ptr<Bundle> &owner,
                           MLIRContext *context) {
  auto type = RankedTensorType::get(ArrayRef(tensor.shape, tensor.rank),
                                    graph::getElementType(context, tensor.dtype));
  if (runtime::getSavedWidth(tensor.dtype) > 0)
    return makeConstant(type, ArrayRef(tensor.data, tensor.bytes), owner, tensor.key);
  runtime::Vector<std::string_view> strings(kAllocator);
  if (tensor.dtype != SLUICE_STRING || runtime::decodeStrings(tensor, strings) != SLUICE_OK)
    return nullptr;
  return DenseStringElementsAttr::get(type, llvm::to_vector_of<StringRef>(strings));
}

/// A file that stands in for the real one is a better reason than the damage that it causes.
static Error explain(Error error, ArrayRef<std::string> paths) {
  for (const std::string &path : paths) {
    if (Error reason = refuseStandIn(path)) {
      consumeError(std::move(error));
      return reason;
    }
  }
  return error;
}

Expected<Checkpoint> readCheckpoint(const CheckpointFiles &files, MLIRContext *context,
                                    std::vector<std::string> &read) {
  auto bundle = std::make_shared<Bundle>(kAllocator);
  if (files.tables.empty()) {
    runtime::Path prefix("%s", files.prefix.c_str());
    Error error = toError(bundle->read(prefix));
    size_t first = read.size();
    read.emplace_back(runtime::getIndexPath(prefix).text());
    for (int64_t shard = 0; shard < bundle->shards; ++shard)
      if (runtime::Path data = runtime::getDataPath(prefix, shard, bundle->shards); data.isFile())
        read.emplace_back(data.text());
      else if (error)
        break; // The number of shards may be absurd.
    if (error)
      return explain(std::move(error), ArrayRef(read).drop_front(first));
  }
  for (const std::string &table : files.tables) {
    read.push_back(table);
    if (Error error = readV1Shard(table, context, *bundle))
      return explain(std::move(error), table);
  }
  if (Error error = toError(bundle->join()))
    return error;

  Checkpoint checkpoint;
  NamedAttrList values;
  for (const sluice_saved_tensor &tensor : bundle->tensors) {
    if (!*tensor.key)
      continue;
    if (ElementsAttr value = decode(tensor, bundle, context))
      values.append(tensor.key, value);
    checkpoint.saved.push_back(
        {tensor.key, llvm::to_vector(ArrayRef(tensor.shape, tensor.rank)), tensor.dtype, tensor.crc,
         makeByteConstant(context, StringRef(tensor.data, tensor.bytes), bundle, "saved")});
  }
  if (values.findDuplicate())
    return makeError("the checkpoint is corrupt: it holds a key twice");
  checkpoint.values = values.getDictionary(context);
  return checkpoint;
}

} // namespace sluice
