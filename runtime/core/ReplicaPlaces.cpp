#include "runtime/core/ReplicaPlaces.h"

#include "runtime/base/Error.h"
#include "runtime/base/Tensors.h"
#include "runtime/core/Instance.h"
#include "runtime/formats/Crc32c.h"

namespace sluice::runtime {

static constexpr const char *kPrefix = "_sluice/data/replicas/";

/// Replicas are the processes that have no functions of their own.
static int32_t countPipelines(const sluice_instance &instance) {
  const sluice_model &model = instance.model;
  return instance.job && !model.entries->others && countRunners(model) > 0 ? model.job->process_count : 1;
}

static Message getKey(int32_t process, int32_t count) {
  return Message().append("%s%d-of-%d", kPrefix, process, count);
}

static bool isPacked(const sluice_saved_tensor &tensor) {
  return std::string_view(tensor.key).starts_with(kPrefix);
}

bool mayDifferOnReplicas(std::string_view key) {
  return key.starts_with(kDataPrefix) || key.starts_with("_sluice/random/");
}

static void pack(const sluice_saved_tensor &tensor, WireWriter &packed) {
  for (std::string_view bytes : {std::string_view(tensor.key), std::string_view(tensor.data, tensor.bytes)}) {
    packed.writeVarint(bytes.size());
    packed.writeBytes(bytes);
  }
  packed.writeVarint(tensor.dtype);
  packed.writeVarint(tensor.rank);
  for (int64_t size : std::span(tensor.shape, tensor.rank))
    packed.writeVarint(size);
}

sluice_status gatherReplicaPlaces(const sluice_instance &instance, Bundle &bundle) {
  int32_t count = countPipelines(instance);
  if (count == 1)
    return SLUICE_OK;
  if (instance.getRank() > 0) {
    WireWriter packed(instance.allocator);
    for (const sluice_saved_tensor &tensor : bundle.tensors)
      pack(tensor, packed);
    const char *kept = packed.hasFailed() ? nullptr : bundle.memory.copy(packed.view());
    return kept ? instance.job->sendToFirst({kept, packed.size()}) : SLUICE_RESOURCE_EXHAUSTED;
  }
  for (int32_t process = 1; process < count; ++process) {
    std::string_view packed;
    if (sluice_status status = instance.job->receiveFrom(process, bundle.memory, packed))
      return status;
    int64_t size = std::ssize(packed);
    if (!bundle.addCopy({.key = getKey(process, count).text(),
                         .shape = &size,
                         .data = packed.data(),
                         .bytes = size,
                         .rank = 1,
                         .dtype = SLUICE_UINT8,
                         .crc = computeMaskedCrc32c(packed)}))
      return SLUICE_RESOURCE_EXHAUSTED;
  }
  return SLUICE_OK;
}

bool fitsReplicas(const sluice_instance &instance, const Bundle &bundle) {
  int32_t count = countPipelines(instance);
  if (count > 1)
    return bundle.find(getKey(1, count).text()) != nullptr;
  return countRunners(instance.model) == 0 || std::ranges::none_of(bundle.tensors, isPacked);
}

/// Process 0 has saved a tensor under each of the keys, since all replicas have the same pipeline.
static sluice_status unpackOne(WireReader &packed, Bundle &bundle) {
  const char *key = bundle.memory.copy(packed.readBytes(packed.readVarint()));
  std::string_view data = packed.readBytes(packed.readVarint());
  auto dtype = static_cast<int32_t>(packed.readVarint());
  auto rank = static_cast<int32_t>(std::min<uint64_t>(packed.readVarint(), SLUICE_MAX_RANK));
  int64_t sizes[SLUICE_MAX_RANK];
  for (int64_t &size : std::span(sizes, rank))
    size = static_cast<int64_t>(std::min<uint64_t>(packed.readVarint(), SLUICE_TOO_MANY_BYTES));
  const int64_t *shape = bundle.memory.copy(sizes, rank);
  if (!key || !shape)
    return SLUICE_RESOURCE_EXHAUSTED;
  if (packed.hasFailed() || dtype == SLUICE_STRING || countBytes(dtype, shape, rank) != std::ssize(data))
    return fail(SLUICE_DATA_LOSS, "the checkpoint's place of a replica is damaged");
  if (const sluice_saved_tensor *first = bundle.find(key))
    bundle.tensors[first - bundle.tensors.begin()] = {
        key, shape, nullptr, data.data(), std::ssize(data), rank, dtype, computeMaskedCrc32c(data)};
  return SLUICE_OK;
}

sluice_status adoptReplicaPlace(const sluice_instance &instance, Bundle &bundle) {
  const sluice_saved_tensor *own = bundle.find(getKey(instance.getRank(), countPipelines(instance)).text());
  for (WireReader packed(own ? std::string_view(own->data, own->bytes) : ""); !packed.isAtEnd();)
    if (sluice_status status = unpackOne(packed, bundle))
      return status;
  bundle.tensors.truncate(std::ranges::remove_if(bundle.tensors, isPacked).begin() - bundle.tensors.begin());
  return SLUICE_OK;
}

} // namespace sluice::runtime
