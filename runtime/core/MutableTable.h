// A lookup table that changes. It is one counted buffer without pointers, which a variable holds: this
// header, an index with open addressing, the entries side by side, and the records of their strings.
#pragma once

#include "runtime/core/Strings.h"

#include <span>

namespace sluice::runtime {

/// The elements of a tensor, each as its bytes.
struct Cells {
  std::string_view operator[](int64_t index) const;

  const sluice_model &model;
  const sluice_view &tensor;
};

class MutableTable {
public:
  /// The two sides of an entry.
  enum Part : uint8_t { Key, Value };

  struct Type {
    int32_t dtype = 0;
    int32_t rank = 0;
    int64_t shape[SLUICE_MAX_RANK] = {};
  };

  struct Layout {
    Type types[2];
    /// Above 0 for a dense table, whose first two entries hold its empty and its deleted key. It is exported
    /// as TensorFlow's buckets.
    int64_t leastBuckets = 0;
    double mostLoad = 0;
  };

  /// A function that takes a pool gives a buffer with one reference, or null if memory ran out.
  static MutableTable *create(BufferPool &pool, const Layout &layout);
  /// This table with another reference, if it has room for these keys and values. Else a larger copy.
  MutableTable *makeRoom(BufferPool &pool, const Cells &keys, const Cells &values);
  /// A table like this one with these entries. The tensors must `fit`.
  MutableTable *import(BufferPool &pool, const Cells &keys, const Cells &values) const;
  /// A row for each entry, whose strings point into the table. `shape` gets the sizes.
  void *exportPart(BufferPool &pool, Part part, Type &shape) const;

  /// Whether the tensors have the table's types, and the same whole number of keys and values.
  bool fit(const sluice_view &keys, const sluice_view &values) const;
  int64_t countKeys(const sluice_view &keys) const;
  /// Whether a key is a dense table's empty or deleted one.
  bool isReserved(const Cells &keys, int64_t row) const;

  /// The number of the entry, or -1.
  int64_t find(const Cells &keys, int64_t row) const;
  std::string_view getCell(int64_t entry, Part part, int64_t column) const;
  /// These need room. A dense table starts with two calls of `append`, which leaves the index alone.
  void insert(const Cells &keys, const Cells &values, int64_t row);
  void append(const Cells &keys, int64_t row);
  void remove(const Cells &keys, int64_t row);

  int64_t size() const { return count - countReserved(); }
  int64_t getWidth(Part part) const { return widths[part]; }
  /// The length of the buffer, in units of eight bytes.
  int64_t countWords() const;

private:
  MutableTable(const Layout &layout, int64_t capacity, int64_t textCapacity);

  MutableTable *copy(BufferPool &pool, int64_t entries, int64_t moreEntries, int64_t moreText) const;
  int64_t countReserved() const { return layout.leastBuckets > 0 ? 2 : 0; }
  bool holdsStrings(Part part) const { return layout.types[part].dtype == SLUICE_STRING; }
  int64_t countTextWords(const Cells &cells) const;

  std::span<int64_t> getIndex() const;
  /// A cell is the bytes of a number, or the offset of a string's record in the text.
  int64_t *getCells(int64_t entry, Part part) const;
  int64_t *getText() const { return getCells(capacity, Key); }
  void setCell(int64_t entry, Part part, int64_t column, std::string_view bytes);

  /// `getKey` gives the bytes of each column of a key.
  template <typename GetKey>
  size_t findHome(GetKey getKey) const;
  template <typename GetKey>
  bool hasKey(int64_t entry, GetKey getKey) const;
  /// The slot of the index that has the key's entry, or else an empty one.
  template <typename GetKey>
  size_t probe(GetKey getKey) const;
  auto keyOf(int64_t entry) const;
  auto keyOf(const Cells &keys, int64_t row) const;

  int64_t countBuckets() const;
  void fillBuckets(std::span<int64_t> buckets) const;

  Layout layout;
  int64_t widths[2];
  int64_t count = 0;
  /// A power of two, and half the length of the index.
  int64_t capacity;
  /// In words. A string that is replaced or removed keeps its record until the table is copied.
  int64_t textUsed = 0;
  int64_t textCapacity;
};

} // namespace sluice::runtime
