#include "runtime/formats/SavedStrings.h"

#include "runtime/base/Error.h"
#include "runtime/base/Tensors.h"
#include "runtime/formats/Crc32c.h"

namespace sluice::runtime {

/// The CRCs cover each length as a fixed number, not as it is stored.
static void addLength(Crc32c &crc, uint64_t length) {
  crc.add({reinterpret_cast<const char *>(&length), length <= UINT32_MAX ? sizeof(uint32_t) : sizeof length});
}

bool encodeStrings(std::span<const std::string_view> strings, const Allocator &allocator, Arena &memory,
                   sluice_saved_tensor &tensor) {
  WireWriter data(allocator);
  Crc32c crc;
  for (std::string_view text : strings) {
    data.writeVarint(text.size());
    addLength(crc, text.size());
  }
  size_t lengthBytes = data.size();
  data.writeFixed(crc.getMasked(), 4);
  for (std::string_view text : strings)
    data.writeBytes(text);
  tensor.data = data.hasFailed() ? nullptr : memory.copy(data.view());
  tensor.bytes = std::ssize(data);
  tensor.crc = crc.add({data.view().begin() + lengthBytes, data.view().end()}).getMasked();
  return tensor.data != nullptr;
}

sluice_status decodeStrings(const sluice_saved_tensor &tensor, Vector<std::string_view> &strings) {
  int64_t count = countElements(tensor.slice ? tensor.slice + tensor.rank : tensor.shape, tensor.rank);
  WireReader lengths({tensor.data, static_cast<size_t>(tensor.bytes)});
  WireReader bytes = lengths;
  Crc32c crc;
  for (int64_t index = 0; index < count && !bytes.hasFailed(); ++index)
    addLength(crc, bytes.readVarint());
  crc.add(bytes.getRest());
  bytes.readFixed(4);
  for (int64_t index = 0; index < count && !bytes.hasFailed(); ++index)
    if (!strings.push(bytes.readBytes(lengths.readVarint())))
      return SLUICE_RESOURCE_EXHAUSTED;
  if (bytes.hasFailed() || crc.getMasked() != tensor.crc)
    return fail(SLUICE_DATA_LOSS, "the checkpoint is corrupt: the strings of '%s' do not match their CRC",
                tensor.key);
  return SLUICE_OK;
}

} // namespace sluice::runtime
