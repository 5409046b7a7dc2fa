// The ops of a graph that read and write files.
#include "runtime/core/Instance.h"
#include "runtime/formats/Crc32c.h"
#include "runtime/formats/SavedStrings.h"
#include "runtime/formats/Slices.h"
#include "runtime/ops/FileAccess.h"

#include <unistd.h>

using namespace sluice::runtime;

/// The inputs of `save` and `restore` that follow the prefix, the keys and the slices.
static constexpr int64_t kFolders = 3;
static constexpr int64_t kFirstSaved = 4;

static Path getPath(const Call &call, int64_t input, int64_t position = 0) {
  std::string_view text = call.text(input, position);
  return Path("%.*s", static_cast<int>(std::min<size_t>(text.size(), PATH_MAX)), text.data());
}

/// Takes a file's name, the names and the contents of the model's assets, which stand in for files, and the
/// folders that it may read.
SLUICE_OP(read_file) {
  StringHandle &result = call.output<StringHandle>(0).front();
  std::span<const StringHandle> assets = call.input<StringHandle>(2);
  for (int64_t index = 0; index < std::ssize(assets); ++index) {
    if (call.text(1, index) == call.text(0)) {
      result = assets[index];
      return true;
    }
  }
  std::string_view content;
  Path path = getPath(call, 0);
  bool succeeded =
      checkMayRead(call, 3, path) && call.check(mapFile(path, content)) && call.makeString(content, result);
  unmapFile(content);
  return succeeded;
}

/// An empty text leaves `isWhole` set.
static bool parseSpec(Call &call, int64_t position, SliceSpec &spec, bool &isWhole) {
  std::string_view text = call.text(2, position);
  isWhole = text.empty();
  return isWhole || spec.parse(text) ||
         call.fail(SLUICE_INVALID_ARGUMENT, "'%.*s' is not a slice", static_cast<int>(text.size()),
                   text.data());
}

static bool addInput(Call &call, int64_t position, Bundle &bundle) {
  const sluice_view &view = call.getInput(kFirstSaved + position);
  sluice_saved_tensor tensor = {.key = bundle.memory.copy(call.text(1, position)),
                                .shape = view.shape,
                                .data = static_cast<const char *>(view.data),
                                .bytes = countBytes(view.dtype, view.shape, view.rank),
                                .rank = view.rank,
                                .dtype = view.dtype};
  SliceSpec spec;
  bool isWhole = true;
  if (!parseSpec(call, position, spec, isWhole))
    return false;
  bool hasMemory = tensor.key != nullptr;
  if (!isWhole) {
    if (!std::ranges::equal(std::span(spec.sizes, spec.rank), getShape(view)))
      return call.fail(SLUICE_INVALID_ARGUMENT, "the slice of '%s' does not have its tensor's shape",
                       getPath(call, 1, position).text());
    int64_t slice[2 * SLUICE_MAX_RANK];
    std::copy_n(spec.sizes, spec.rank, std::copy_n(spec.starts, spec.rank, slice));
    tensor.shape = bundle.memory.copy(spec.wholeShape, spec.rank);
    tensor.slice = bundle.memory.copy(slice, 2 * int64_t{spec.rank});
    hasMemory = hasMemory && tensor.shape && tensor.slice;
  }
  if (view.dtype == SLUICE_STRING) {
    Vector<std::string_view> strings(bundle.allocator);
    for (int64_t index = 0; index < countElements(view.shape, view.rank); ++index)
      hasMemory = hasMemory && strings.push(call.text(kFirstSaved + position, index));
    hasMemory = hasMemory && encodeStrings(strings, bundle.allocator, bundle.memory, tensor);
  } else {
    tensor.crc = computeMaskedCrc32c({tensor.data, tensor.data + tensor.bytes});
  }
  return (hasMemory && bundle.tensors.push(tensor)) || call.check(SLUICE_RESOURCE_EXHAUSTED);
}

/// Takes a prefix, the keys, the slices, the folders that it may write, and then a tensor for each key.
SLUICE_OP(save) {
  if (!checkMayWrite(call, kFolders, getPath(call, 0)))
    return false;
  if (!call.writesForAll())
    return true;
  Bundle bundle(call.context.instance.allocator);
  for (int64_t position = 0; kFirstSaved + position < call.getInputCount(); ++position)
    if (!addInput(call, position, bundle))
      return false;
  return call.check(bundle.write(getPath(call, 0)));
}

static bool giveTensor(Call &call, int64_t position, const Bundle &bundle) {
  Path key = getPath(call, 1, position);
  const sluice_saved_tensor *tensor = bundle.find(key.text());
  if (!tensor)
    return call.fail(SLUICE_NOT_FOUND, "the checkpoint lacks the key '%s'", key.text());
  SliceSpec spec;
  bool isWhole = true;
  if (!parseSpec(call, position, spec, isWhole))
    return false;
  std::span<const int64_t> shape(tensor->shape, tensor->rank);
  bool hasStrings = tensor->dtype == SLUICE_STRING;
  if (tensor->dtype != call.getOutput(position).dtype ||
      (!isWhole && (hasStrings || !std::ranges::equal(std::span(spec.wholeShape, spec.rank), shape))))
    return call.fail(SLUICE_INVALID_ARGUMENT, "the checkpoint's '%s' is %s%s, which does not fit", key.text(),
                     getDTypeName(tensor->dtype), Message().appendShape(tensor->shape, tensor->rank).text());

  void *data = call.allocate(position, isWhole ? shape : std::span(spec.sizes, spec.rank));
  if (!data)
    return false;
  if (hasStrings) {
    Vector<std::string_view> strings(bundle.allocator);
    auto *handle = static_cast<StringHandle *>(data);
    return call.check(decodeStrings(*tensor, strings)) &&
           std::ranges::all_of(strings,
                               [&](std::string_view text) { return call.makeString(text, *handle++); });
  }
  if (isWhole)
    std::copy_n(tensor->data, tensor->bytes, static_cast<char *>(data));
  else
    spec.getSlice().copyFromWhole(tensor->data, static_cast<char *>(data), getDTypeBytes(tensor->dtype));
  return true;
}

/// Any of a checkpoint's files may be a link.
static bool checkMayRestore(Call &call, const Path &prefix) {
  int64_t shards = 0;
  if (!checkMayRead(call, kFolders, getIndexPath(prefix)) ||
      !call.check(countShards(prefix, call.context.instance.allocator, shards)))
    return false;
  for (int64_t shard = 0; shard < shards; ++shard)
    if (!checkMayRead(call, kFolders, getDataPath(prefix, shard, shards)))
      return false;
  return true;
}

/// Takes a prefix, the keys, the slices and the folders that it may read. Gives a tensor for each key.
SLUICE_OP(restore) {
  if (!checkMayRestore(call, getPath(call, 0)))
    return false;
  Bundle bundle(call.context.instance.allocator);
  if (!call.check(bundle.read(getPath(call, 0))) || !call.check(bundle.join()))
    return false;
  for (int64_t position = 0; position < call.getOutputCount(); ++position)
    if (!giveTensor(call, position, bundle))
      return false;
  return true;
}

/// Takes the prefixes of checkpoints, which it removes, the prefix of their union, whether to remove their
/// folders if those are then empty, whether one may be missing, and the folders that it may write.
SLUICE_OP(merge_checkpoints) {
  int64_t count = std::ssize(call.input<StringHandle>(0));
  for (int64_t position = 0; position < count; ++position)
    if (!checkMayWrite(call, 4, getPath(call, 0, position)))
      return false;
  if (!checkMayWrite(call, 4, getPath(call, 1)))
    return false;
  if (!call.writesForAll())
    return true;
  Bundle bundle(call.context.instance.allocator);
  for (int64_t position = 0; position < count; ++position) {
    Path part = getPath(call, 0, position);
    if ((call.integer(3) == 0 || getIndexPath(part).isFile()) && !call.check(bundle.read(part)))
      return false;
  }
  if (!call.check(bundle.write(getPath(call, 1))))
    return false;
  for (int64_t position = 0; position < count; ++position) {
    if (call.text(0, position) == call.text(1))
      continue;
    Path part = getPath(call, 0, position);
    int64_t shards = 0;
    if (!call.check(countShards(part, bundle.allocator, shards)))
      return false;
    unlink(getIndexPath(part).text());
    for (int64_t shard = 0; shard < shards; ++shard)
      unlink(getDataPath(part, shard, shards).text());
    if (call.integer(2) != 0)
      rmdir(part.getFolder().text());
  }
  return true;
}
