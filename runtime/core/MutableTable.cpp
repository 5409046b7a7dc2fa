#include "runtime/core/MutableTable.h"

#include "runtime/base/Hash.h"
#include "runtime/base/Tensors.h"

#include <numeric>

namespace sluice::runtime {

static constexpr int64_t kWordBytes = sizeof(int64_t);

static int64_t countRecordWords(std::string_view text) {
  return 1 + (std::ssize(text) + kWordBytes - 1) / kWordBytes;
}

static int64_t countElements(const sluice_view &tensor) { return countElements(tensor.shape, tensor.rank); }

std::string_view Cells::operator[](int64_t index) const {
  if (tensor.dtype == SLUICE_STRING)
    return getString(model, static_cast<const StringHandle *>(tensor.data)[index]);
  size_t width = getDTypeBytes(tensor.dtype);
  return {static_cast<const char *>(tensor.data) + index * width, width};
}

MutableTable::MutableTable(const Layout &layout, int64_t capacity, int64_t textCapacity)
    : layout(layout), capacity(capacity), textCapacity(textCapacity) {
  for (Part part : {Key, Value})
    widths[part] = countElements(layout.types[part].shape, layout.types[part].rank);
}

int64_t MutableTable::countWords() const {
  int64_t entries[] = {capacity, 2 + widths[Key] + widths[Value]};
  return int64_t{sizeof *this} / kWordBytes + countElements(entries, 2) + textCapacity;
}

std::span<int64_t> MutableTable::getIndex() const {
  return {reinterpret_cast<int64_t *>(const_cast<MutableTable *>(this) + 1),
          static_cast<size_t>(2 * capacity)};
}

int64_t *MutableTable::getCells(int64_t entry, Part part) const {
  return getIndex().data() + 2 * capacity + entry * (widths[Key] + widths[Value]) +
         (part == Key ? 0 : widths[Key]);
}

std::string_view MutableTable::getCell(int64_t entry, Part part, int64_t column) const {
  const int64_t *cell = getCells(entry, part) + column;
  if (!holdsStrings(part))
    return {reinterpret_cast<const char *>(cell),
            static_cast<size_t>(getDTypeBytes(layout.types[part].dtype))};
  const int64_t *record = getText() + *cell;
  return {reinterpret_cast<const char *>(record + 1), static_cast<size_t>(*record)};
}

void MutableTable::setCell(int64_t entry, Part part, int64_t column, std::string_view bytes) {
  int64_t *place = getCells(entry, part) + column;
  if (holdsStrings(part)) {
    *place = std::exchange(textUsed, textUsed + countRecordWords(bytes));
    place = getText() + *place;
    *place++ = std::ssize(bytes);
  }
  std::ranges::copy(bytes, reinterpret_cast<char *>(place));
}

auto MutableTable::keyOf(int64_t entry) const {
  return [this, entry](int64_t column) { return getCell(entry, Key, column); };
}

auto MutableTable::keyOf(const Cells &keys, int64_t row) const {
  return [&keys, first = row * widths[Key]](int64_t column) { return keys[first + column]; };
}

template <typename GetKey>
size_t MutableTable::findHome(GetKey getKey) const {
  uint64_t hash = 0;
  for (int64_t column = 0; column < widths[Key]; ++column)
    hash = hash * 31 + hashBytes(getKey(column));
  return hash & (getIndex().size() - 1);
}

template <typename GetKey>
bool MutableTable::hasKey(int64_t entry, GetKey getKey) const {
  for (int64_t column = 0; column < widths[Key]; ++column)
    if (getCell(entry, Key, column) != getKey(column))
      return false;
  return true;
}

template <typename GetKey>
size_t MutableTable::probe(GetKey getKey) const {
  std::span<int64_t> index = getIndex();
  size_t slot = findHome(getKey);
  while (index[slot] >= 0 && !hasKey(index[slot], getKey))
    slot = (slot + 1) & (index.size() - 1);
  return slot;
}

int64_t MutableTable::find(const Cells &keys, int64_t row) const {
  return getIndex()[probe(keyOf(keys, row))];
}

bool MutableTable::isReserved(const Cells &keys, int64_t row) const {
  for (int64_t entry = 0; entry < countReserved(); ++entry)
    if (hasKey(entry, keyOf(keys, row)))
      return true;
  return false;
}

void MutableTable::append(const Cells &keys, int64_t row) {
  for (int64_t column = 0; column < widths[Key]; ++column)
    setCell(count, Key, column, keys[row * widths[Key] + column]);
  ++count;
}

void MutableTable::insert(const Cells &keys, const Cells &values, int64_t row) {
  int64_t &entry = getIndex()[probe(keyOf(keys, row))];
  if (entry < 0) {
    entry = count;
    append(keys, row);
  }
  for (int64_t column = 0; column < widths[Value]; ++column)
    setCell(entry, Value, column, values[row * widths[Value] + column]);
}

void MutableTable::remove(const Cells &keys, int64_t row) {
  std::span<int64_t> index = getIndex();
  size_t mask = index.size() - 1;
  size_t hole = probe(keyOf(keys, row));
  int64_t entry = index[hole];
  if (entry < 0)
    return;
  // Each later slot whose probe has passed the hole moves back into it, so no probe ends too early.
  for (size_t slot = (hole + 1) & mask; index[slot] >= 0; slot = (slot + 1) & mask)
    if (((slot - findHome(keyOf(index[slot]))) & mask) >= ((slot - hole) & mask))
      index[std::exchange(hole, slot)] = index[slot];
  index[hole] = -1;
  if (int64_t last = --count; entry != last) {
    index[probe(keyOf(last))] = entry;
    std::copy_n(getCells(last, Key), widths[Key] + widths[Value], getCells(entry, Key));
  }
}

MutableTable *MutableTable::create(BufferPool &pool, const Layout &layout) {
  return MutableTable(layout, 0, 0).copy(pool, 0, 0, 0);
}

/// Of the first `entries`. The room to spare is as large as the work of copying, so growing takes constant
/// time for each entry.
MutableTable *MutableTable::copy(BufferPool &pool, int64_t entries, int64_t moreEntries,
                                 int64_t moreText) const {
  auto forEachCell = [&](auto visit) {
    for (int64_t entry = 0; entry < entries; ++entry)
      for (Part part : {Key, Value})
        for (int64_t column = 0; column < widths[part] && (part == Key || entry >= countReserved()); ++column)
          visit(entry, part, column, getCell(entry, part, column));
  };
  int64_t text = moreText;
  forEachCell([&](int64_t, Part part, int64_t, std::string_view bytes) {
    text += holdsStrings(part) ? countRecordWords(bytes) : 0;
  });
  MutableTable header(
      layout, static_cast<int64_t>(std::bit_ceil<uint64_t>(entries + moreEntries + entries / 2)), 2 * text);
  void *buffer = pool.allocate(header.countWords() * kWordBytes);
  if (!buffer)
    return nullptr;
  auto *table = new (buffer) MutableTable(header);
  forEachCell([&](int64_t entry, Part part, int64_t column, std::string_view bytes) {
    table->setCell(entry, part, column, bytes);
  });
  table->count = entries;
  std::ranges::fill(table->getIndex(), -1);
  for (int64_t entry = countReserved(); entry < entries; ++entry)
    table->getIndex()[table->probe(keyOf(entry))] = entry;
  return table;
}

int64_t MutableTable::countTextWords(const Cells &cells) const {
  int64_t words = 0;
  for (int64_t index = cells.tensor.dtype == SLUICE_STRING ? countElements(cells.tensor) : 0; index-- > 0;)
    words += countRecordWords(cells[index]);
  return words;
}

int64_t MutableTable::countKeys(const sluice_view &keys) const { return countElements(keys) / widths[Key]; }

bool MutableTable::fit(const sluice_view &keys, const sluice_view &values) const {
  int64_t expected[] = {countKeys(keys), widths[Value]};
  return keys.dtype == layout.types[Key].dtype && values.dtype == layout.types[Value].dtype &&
         countElements(keys) % widths[Key] == 0 && countElements(values) == countElements(expected, 2);
}

MutableTable *MutableTable::makeRoom(BufferPool &pool, const Cells &keys, const Cells &values) {
  int64_t moreEntries = countKeys(keys.tensor);
  int64_t moreText = countTextWords(keys) + countTextWords(values);
  if (count + moreEntries > capacity || textUsed + moreText > textCapacity)
    return copy(pool, count, moreEntries, moreText);
  retainBuffer(this);
  return this;
}

MutableTable *MutableTable::import(BufferPool &pool, const Cells &keys, const Cells &values) const {
  int64_t rows = countKeys(keys.tensor);
  MutableTable *table = copy(pool, countReserved(), rows, countTextWords(keys) + countTextWords(values));
  for (int64_t row = 0; table && row < rows; ++row)
    if (!isReserved(keys, row))
      table->insert(keys, values, row);
  return table;
}

int64_t MutableTable::countBuckets() const {
  int64_t buckets = layout.leastBuckets;
  while (buckets<SLUICE_TOO_MANY_BYTES &&static_cast<double>(size())> static_cast<double>(buckets) *
         layout.mostLoad)
    buckets *= 2;
  return buckets;
}

/// Puts each entry where TensorFlow looks for it, since it takes imported buckets as they are.
void MutableTable::fillBuckets(std::span<int64_t> buckets) const {
  auto hashCell = [&](int64_t entry, int64_t column) -> uint64_t {
    int64_t cell = getCells(entry, Key)[column];
    if (holdsStrings(Key))
      return hashBytes(getCell(entry, Key, column));
    return layout.types[Key].dtype == SLUICE_INT32 ? static_cast<int32_t>(cell) : cell;
  };
  std::ranges::fill(buckets, 0);
  for (int64_t entry = countReserved(); entry < count; ++entry) {
    uint64_t hash = widths[Key] == 1 ? hashCell(entry, 0) : 0;
    for (int64_t column = 0; widths[Key] > 1 && column < widths[Key]; ++column)
      hash ^= hashCell(entry, column) + 0x9e3779b97f4a7800 + (hash << 10) + (hash >> 4);
    for (uint64_t step = 1; buckets[hash % buckets.size()] != 0; ++step)
      hash += step;
    buckets[hash % buckets.size()] = entry;
  }
}

void *MutableTable::exportPart(BufferPool &pool, Part part, Type &shape) const {
  bool isDense = layout.leastBuckets > 0;
  const Type &type = layout.types[part];
  int64_t rows = isDense ? countBuckets() : count;
  shape = {type.dtype, isDense ? 2 : type.rank + 1, {rows, widths[part]}};
  std::copy_n(type.shape, isDense ? 0 : type.rank, shape.shape + 1);
  auto *entries = static_cast<int64_t *>(pool.allocate(rows * kWordBytes));
  if (!entries)
    return nullptr;
  if (isDense)
    fillBuckets({entries, entries + rows});
  else
    std::iota(entries, entries + rows, 0);

  int64_t cellBytes = getDTypeBytes(type.dtype);
  auto *data = static_cast<char *>(pool.allocate(countBytes(type.dtype, shape.shape, shape.rank)));
  for (int64_t index = 0; data && index < rows * widths[part]; ++index) {
    int64_t entry = entries[index / widths[part]];
    int64_t cell = part == Value && entry < countReserved() ? 0 : getCells(entry, part)[index % widths[part]];
    if (holdsStrings(part) && (part == Key || entry >= countReserved()))
      cell = reinterpret_cast<int64_t>(getText() + cell);
    std::memcpy(data + index * cellBytes, &cell, cellBytes);
  }
  pool.release(entries);
  return data;
}

} // namespace sluice::runtime
