#include "runtime/formats/Bundle.h"

#include "runtime/base/Error.h"
#include "runtime/formats/Crc32c.h"
#include "runtime/formats/Slices.h"

#include <algorithm>
#include <cinttypes>
#include <functional>
#include <span>

namespace sluice::runtime {

Path getIndexPath(const Path &prefix) { return Path("%s.index", prefix.text()); }

Path getDataPath(const Path &prefix, int64_t shard, int64_t shards) {
  return Path("%s.data-%05" PRId64 "-of-%05" PRId64, prefix.text(), shard, shards);
}

int64_t getSavedWidth(int32_t dtype) {
  enum : uint8_t { Complex64 = 8, Complex128 = 18 };
  if (dtype == Complex64 || dtype == Complex128)
    return dtype == Complex64 ? 8 : 16;
  return dtype == SLUICE_STRING ? 0 : getDTypeBytes(dtype);
}

/// The bytes sort as the numbers do: `n` bytes start with `n` ones if it is not negative, and with `n` zeros
/// if it is.
static void writeOrdered(int64_t number, WireWriter &key) {
  int significantBits = std::bit_width<uint64_t>(number < 0 ? ~number : number) + 1;
  int bytes = (significantBits + 6) / 7;
  __int128 bits = number ^ (((__int128{1} << bytes) - 1) << (7 * bytes));
  while (bytes-- > 0)
    key.writeFixed(static_cast<uint64_t>(bits >> (8 * bytes)), 1);
}

void writeSliceKey(std::string_view name, const int64_t *starts, const int64_t *lengths, int32_t rank,
                   WireWriter &key) {
  key.writeFixed(0, 1);
  for (uint8_t letter : name) {
    key.writeFixed(letter, 1);
    if (letter == 0 || letter == 0xff)
      key.writeFixed(~letter, 1);
  }
  key.writeBytes({"\0\1", 2});
  // The rank is its count of bytes, then those bytes.
  key.writeFixed(rank == 0 ? 0 : 1 | rank << 8, rank == 0 ? 1 : 2);
  for (int32_t axis = 0; axis < rank; ++axis) {
    writeOrdered(starts[axis], key);
    writeOrdered(lengths[axis], key);
  }
}

Bundle::~Bundle() {
  for (std::string_view mapping : mappings)
    unmapFile(mapping);
}

void Bundle::swap(Bundle &other) noexcept {
  memory.swap(other.memory);
  tensors.swap(other.tensors);
  mappings.swap(other.mappings);
}

bool Bundle::addCopy(sluice_saved_tensor tensor) {
  tensor.key = memory.copy(tensor.key);
  tensor.shape = memory.copy(tensor.shape, tensor.rank);
  tensor.data = memory.copy(tensor.data, tensor.bytes);
  return tensor.key && tensor.shape && tensor.data && tensors.push(tensor);
}

static std::string_view getKey(const sluice_saved_tensor &tensor) { return tensor.key; }

void Bundle::sort() { std::ranges::sort(tensors, std::less(), getKey); }

const sluice_saved_tensor *Bundle::find(const char *key) const {
  const auto *found = std::ranges::lower_bound(tensors, std::string_view(key), std::less(), getKey);
  return found != tensors.end() && getKey(*found) == key ? found : nullptr;
}

static sluice_status joinSlices(std::span<const sluice_saved_tensor> parts, Arena &memory,
                                sluice_saved_tensor &whole) {
  int64_t width = getSavedWidth(whole.dtype);
  if (width == 0)
    return fail(SLUICE_UNIMPLEMENTED, "the checkpoint's '%s' is partitioned, but does not hold numbers",
                whole.key);
  whole.bytes = 0;
  for (const sluice_saved_tensor &part : parts) {
    if (!part.slice || part.dtype != whole.dtype ||
        !std::ranges::equal(std::span(part.shape, part.rank), std::span(whole.shape, whole.rank)))
      return fail(SLUICE_DATA_LOSS, "the checkpoint is corrupt: the parts of '%s' do not agree", whole.key);
    whole.bytes += part.bytes;
  }
  if (whole.bytes != countElements(whole.shape, whole.rank) * width)
    return fail(SLUICE_DATA_LOSS, "the checkpoint holds only a part of '%s'", whole.key);
  char *data = memory.allocate(whole.bytes);
  if (!data)
    return SLUICE_RESOURCE_EXHAUSTED;
  std::fill_n(data, whole.bytes, 0);
  for (const sluice_saved_tensor &part : parts)
    Slice{part.shape, part.slice, part.slice + part.rank, part.rank}.copyIntoWhole(part.data, data, width);
  whole.slice = nullptr;
  whole.data = data;
  whole.crc = computeMaskedCrc32c({data, data + whole.bytes});
  return SLUICE_OK;
}

sluice_status Bundle::join() {
  sort();
  int64_t count = 0;
  for (std::span<const sluice_saved_tensor> rest = tensors; !rest.empty();) {
    sluice_saved_tensor whole = rest.front();
    size_t parts = std::ranges::equal_range(rest, getKey(whole), std::less(), getKey).size();
    if (whole.slice)
      if (sluice_status status = joinSlices(rest.first(parts), memory, whole))
        return status;
    tensors[count++] = whole;
    rest = rest.subspan(parts);
  }
  tensors.truncate(count);
  return SLUICE_OK;
}

} // namespace sluice::runtime
