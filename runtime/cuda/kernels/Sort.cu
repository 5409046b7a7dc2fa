// A stable sort of rows: CUB sorts tiles, and then each launch merges pairs of sorted runs. Top-k, the sort
// of a sparse tensor's indices and scatters are built on it.
#include "Shapes.h"

#include <cub/block/block_merge_sort.cuh>

namespace sorts {

using namespace sluice::runtime::cuda;

using Key = unsigned long;
constexpr Key kSignBit = Key{1} << 63;

/// A sluice_sorted_item.
struct alignas(16) Item {
  Key key;
  long index;
};

__device__ long getThread() { return long{blockIdx.x} * kBlockThreads + threadIdx.x; }

/// `target` may be `source`.
template <int Threads>
__device__ void sortTile(Item *target, const Item *source, long length, long tiles) {
  using Sort = cub::BlockMergeSort<Key, Threads, kItemsInThread, long>;
  __shared__ typename Sort::TempStorage memory;
  long row = blockIdx.x / tiles * length;
  long first = (blockIdx.x % tiles * Threads + threadIdx.x) * kItemsInThread;
  Key keys[kItemsInThread];
  long indices[kItemsInThread];
  for (int item = 0; item < kItemsInThread; ++item) {
    Item loaded = first + item < length ? source[row + first + item] : Item{~Key{0}, 0};
    keys[item] = loaded.key;
    indices[item] = loaded.index;
  }
  Sort(memory).StableSort(keys, indices, [](Key a, Key b) { return a < b; });
  for (int item = 0; item < kItemsInThread; ++item)
    if (first + item < length)
      target[row + first + item] = {keys[item], indices[item]};
}

/// Keys that ascend as the values do. A NaN is the largest, and the two zeros are equal.
__device__ Key toKey(unsigned long value) { return value; }
__device__ Key toKey(long value) { return value ^ kSignBit; }
__device__ Key toKey(double value) {
  Key bits = __double_as_longlong(value == 0 ? 0.0 : value);
  if (isnan(value))
    return ~Key{0};
  return bits & kSignBit ? ~bits : bits | kSignBit;
}

} // namespace sorts

extern "C" __global__ void sort_tiles(sorts::Item *target, const sorts::Item *source, long length,
                                      long tiles) {
  sorts::sortTile<sorts::kBlockThreads>(target, source, length, tiles);
}

extern "C" __global__ void sort_small_tiles(sorts::Item *target, const sorts::Item *source, long length,
                                            long tiles) {
  sorts::sortTile<sorts::kSmallTileThreads>(target, source, length, tiles);
}

/// Runs start `run` apart, and the first `kept` items of each count. An item finds its place by a search in
/// the other run of its pair.
extern "C" __global__ void merge_runs(sorts::Item *target, const sorts::Item *source, long rows, long length,
                                      long run, long kept) {
  long used = min(run, kept);
  long runs = (length + run - 1) / run;
  long row = sorts::getThread() / used / runs;
  long own = sorts::getThread() / used % runs;
  long offset = sorts::getThread() % used;
  if (row >= rows || own * run + offset >= length)
    return;
  source += row * length;
  sorts::Item item = source[own * run + offset];
  long other = (own ^ 1) * run;
  long before = 0;
  for (long end = min(used, length - other); before < end;) {
    long middle = (before + end) / 2;
    sorts::Key key = source[other + middle].key;
    if (key < item.key || (key == item.key && own % 2 == 1))
      before = middle + 1;
    else
      end = middle;
  }
  if (offset + before < kept)
    target[row * length + own / 2 * 2 * run + offset + before] = item;
}

#define DESCENDING_KEYS(type, T)                                                                             \
  extern "C" __global__ void descending_keys_##type(sorts::Item *items, const T *values, long count,         \
                                                    long length) {                                           \
    if (long index = sorts::getThread(); index < count)                                                      \
      items[index] = {~sorts::toKey(values[index]), index % length};                                         \
  }

DESCENDING_KEYS(float32, float)
DESCENDING_KEYS(float64, double)
DESCENDING_KEYS(int64, long)
DESCENDING_KEYS(uint64, unsigned long)

/// Keeps the order that the items have, unless this is the first column to be sorted by.
extern "C" __global__ void column_keys(sorts::Item *items, const long *column, long count, long stride,
                                       long isFirst) {
  if (long position = sorts::getThread(); position < count) {
    long index = isFirst ? position : items[position].index;
    items[position] = {sorts::toKey(column[index * stride]), index};
  }
}

extern "C" __global__ void take_indices(long *indices, const sorts::Item *items, long count, long length,
                                        long kept) {
  if (long position = sorts::getThread(); position < count)
    indices[position] = items[position / kept * length + position % kept].index;
}

/// Marks the rows of a matrix that differ from the one before them in `order`. Earlier marks stay.
extern "C" __global__ void mark_new_rows(bool *isNew, const long *order, const long *matrix, long count,
                                         long width) {
  long position = sorts::getThread();
  if (position == 0)
    isNew[0] = true;
  for (long column = 0; position > 0 && position < count && column < width; ++column)
    if (matrix[order[position - 1] * width + column] != matrix[order[position] * width + column])
      isNew[position] = true;
}
