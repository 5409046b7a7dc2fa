// Scans of long rows. Each piece of a row has a block. A first launch finds the pieces' totals, and in the
// second a block starts from those before its own. The order of a sum thus depends only on the sizes.
#include "Shapes.h"

#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

namespace scans {

using namespace sluice::runtime::cuda;

using float32 = float;
using float64 = double;
using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long;

struct add {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct mul {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return a * b;
  }
};

/// Both pass a NaN on.
struct max {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return b > a || b != b ? b : a;
  }
};

struct min {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return b < a || b != b ? b : a;
  }
};

/// Valid in the first thread. `count` is at least 1.
template <typename Combine, typename T>
__device__ T reduce(const T *values, long count) {
  using Reduce = cub::BlockReduce<T, kBlockThreads>;
  __shared__ typename Reduce::TempStorage memory;
  T total = values[::min(long{threadIdx.x}, count - 1)];
  for (long index = threadIdx.x + kBlockThreads; index < count; index += kBlockThreads)
    total = Combine()(total, values[index]);
  return Reduce(memory).Reduce(total, Combine(), static_cast<int>(::min(count, long{kBlockThreads})));
}

struct Piece {
  __device__ Piece(long length, long pieceLength, long pieces)
      : number(blockIdx.x % pieces), start(blockIdx.x / pieces * length + number * pieceLength),
        count(::min(pieceLength, length - number * pieceLength)) {}

  long number;
  long start;
  long count;
};

template <typename Combine, typename T>
__device__ void findTotal(const T *data, T *totals, Piece piece) {
  T total = reduce<Combine>(data + piece.start, piece.count);
  if (threadIdx.x == 0)
    totals[blockIdx.x] = total;
}

template <typename Combine, typename T>
__device__ void scan(T *data, const T *totals, Piece piece) {
  using Load = cub::BlockLoad<T, kBlockThreads, kItemsInThread, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Store = cub::BlockStore<T, kBlockThreads, kItemsInThread, cub::BLOCK_STORE_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<T, kBlockThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ union {
    typename Load::TempStorage load;
    typename Store::TempStorage store;
    typename Scan::TempStorage scan;
  } memory;
  // The first thread adds what has come before to its first item.
  T before = piece.number > 0 ? reduce<Combine>(totals + blockIdx.x - piece.number, piece.number) : T();
  for (long done = 0; done < piece.count; done += kTileItems) {
    int count = static_cast<int>(::min(piece.count - done, long{kTileItems}));
    T items[kItemsInThread];
    Load(memory.load).Load(data + piece.start + done, items, count, T());
    if (threadIdx.x == 0 && (piece.number > 0 || done > 0))
      items[0] = Combine()(before, items[0]);
    __syncthreads();
    Scan(memory.scan).InclusiveScan(items, items, Combine(), before);
    __syncthreads();
    Store(memory.store).Store(data + piece.start + done, items, count);
    __syncthreads();
  }
}

} // namespace scans

#define SCAN(combiner, type)                                                                                 \
  extern "C" __global__ void total_##combiner##_##type(scans::type *data, scans::type *totals, long length,  \
                                                       long pieceLength, long pieces) {                      \
    scans::findTotal<scans::combiner>(data, totals, {length, pieceLength, pieces});                          \
  }                                                                                                          \
  extern "C" __global__ void scan_##combiner##_##type(scans::type *data, scans::type *totals, long length,   \
                                                      long pieceLength, long pieces) {                       \
    scans::scan<scans::combiner>(data, totals, {length, pieceLength, pieces});                               \
  }
