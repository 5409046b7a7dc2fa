// A V2 checkpoint in memory. `PREFIX.index` is a sorted table that says where in the files
// `PREFIX.data-00000-of-00001` each tensor is.
#pragma once

#include "runtime/base/Arena.h"
#include "runtime/base/Files.h"
#include "runtime/formats/Wire.h"
#include "sluice_rt.h"

namespace sluice::runtime {

class Bundle {
public:
  explicit Bundle(const Allocator &allocator)
      : allocator(allocator), memory(allocator), tensors(allocator), mappings(allocator) {}
  ~Bundle();

  /// Adds the tensors and slices of a checkpoint, whose files it maps, and checks their CRCs. Another
  /// process may be replacing it.
  sluice_status read(const Path &prefix);
  /// Sorts the tensors, and makes a whole one of the slices of each.
  sluice_status join();
  /// Replaces the checkpoint under `prefix`, which stays whole if this fails or is killed.
  sluice_status write(const Path &prefix);

  /// Adds a tensor that points to nothing outside the bundle. False if memory ran out.
  [[nodiscard]] bool addCopy(sluice_saved_tensor tensor);
  void sort();
  /// The tensors must be sorted. Null if there is no such key.
  const sluice_saved_tensor *find(const char *key) const;
  void swap(Bundle &other) noexcept;

  const Allocator &allocator;
  Arena memory;
  Vector<sluice_saved_tensor> tensors;
  /// The number of data files of the checkpoint that was read last.
  int64_t shards = 0;

private:
  sluice_status readOnce(const Path &prefix);

  Vector<std::string_view> mappings;
};

Path getIndexPath(const Path &prefix);
Path getDataPath(const Path &prefix, int64_t shard, int64_t shards);
/// `shards` is 0 if there is no intact index.
sluice_status countShards(const Path &prefix, const Allocator &allocator, int64_t &shards);

/// The bytes of an element of any of TensorFlow's types; 0 if its elements have no fixed size.
int64_t getSavedWidth(int32_t dtype);

/// The key under which an index holds a slice. A length of -1 is the whole axis.
void writeSliceKey(std::string_view name, const int64_t *starts, const int64_t *lengths, int32_t rank,
                   WireWriter &key);

/// The numbers of the fields of TensorFlow's messages.
namespace field {
enum Header : uint8_t { Shards = 1, Endianness = 2, Version = 3 };
enum Entry : uint8_t { DType = 1, Shape = 2, Shard = 3, Offset = 4, Bytes = 5, Crc = 6, Slices = 7 };
enum Nested : uint8_t { Producer = 1, Dim = 2, DimSize = 1, Extent = 1, Start = 1, Length = 2 };
} // namespace field

} // namespace sluice::runtime
