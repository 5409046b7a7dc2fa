// Launches the kernels of Sort.cu. The ops are those of runtime/ops, for tensors on the GPU.
#include "runtime/cuda/GpuStream.h"
#include "runtime/cuda/kernels/Shapes.h"
#include "runtime/ops/Call.h"

using namespace sluice::runtime;
using namespace sluice::runtime::cuda;

void sluice_gpu_sort(sluice_context *context, sluice_sorted_item *items, int64_t rows, int64_t length,
                     int64_t kept) {
  GpuStream &stream = GpuStream::of(*context);
  if (!context->isOk())
    return;
  int64_t tiles = (length + kTileItems - 1) / kTileItems;
  // Each merge changes halves, and the last has to end in the first.
  sluice_sorted_item *sorted = items;
  sluice_sorted_item *other = items + rows * length;
  for (int64_t run = kTileItems; run < length; run *= 2)
    std::swap(sorted, other);
  bool isShort = length <= kSmallTileItems;
  stream.launch(isShort ? "sort_small_tiles" : "sort_tiles", rows * tiles,
                isShort ? kSmallTileThreads : kBlockThreads, {sorted, items, length, tiles});
  for (int64_t run = kTileItems; run < length; run *= 2) {
    int64_t runs = (length + run - 1) / run;
    stream.launchForEach("merge_runs", rows * runs * std::min(run, kept),
                         {other, sorted, rows, length, run, kept});
    std::swap(sorted, other);
  }
}

static sluice_sorted_item *reserveItems(GpuStream &stream, int64_t count) {
  return static_cast<sluice_sorted_item *>(
      stream.reserve(GpuStream::Scratch, 2 * count * int64_t{sizeof(sluice_sorted_item)}));
}

static const char *getKeyKernel(int32_t dtype) {
  if (dtype == SLUICE_FLOAT32 || dtype == SLUICE_FLOAT64)
    return dtype == SLUICE_FLOAT32 ? "descending_keys_float32" : "descending_keys_float64";
  return dtype == SLUICE_INT64 ? "descending_keys_int64" : "descending_keys_uint64";
}

SLUICE_OP(gpu_top_k) {
  GpuStream &stream = GpuStream::of(call.context);
  const sluice_view &values = call.getInput(0);
  const sluice_view &indices = call.getOutput(0);
  int64_t results = countElements(indices.shape, indices.rank);
  if (results == 0)
    return true;
  int64_t length = getShape(values).back();
  int64_t kept = getShape(indices).back();
  int64_t rows = results / kept;
  sluice_sorted_item *items = reserveItems(stream, rows * length);
  stream.launchForEach(getKeyKernel(values.dtype), rows * length,
                       {items, values.data, rows * length, length});
  sluice_gpu_sort(&call.context, items, rows, length, kept);
  stream.launchForEach("take_indices", results, {indices.data, items, results, length, kept});
  return call.context.isOk();
}

/// It sorts by each column in turn, from the last.
SLUICE_OP(gpu_sort_rows) {
  GpuStream &stream = GpuStream::of(call.context);
  void *order = call.getOutput(0).data;
  void *isNew = call.getOutput(1).data;
  int64_t rows = call.getOutput(0).shape[0];
  auto getWidth = [&](int64_t input) {
    return call.getInput(input).rank == 1 ? 1 : call.getInput(input).shape[1];
  };
  sluice_sorted_item *items = reserveItems(stream, rows);
  int64_t isFirst = 1;
  for (int64_t input = call.getInputCount(); input-- > 0;) {
    for (int64_t column = getWidth(input); column-- > 0;) {
      const int64_t *keys = static_cast<const int64_t *>(call.getInput(input).data) + column;
      stream.launchForEach("column_keys", rows,
                           {items, keys, rows, getWidth(input), std::exchange(isFirst, 0)});
      sluice_gpu_sort(&call.context, items, 1, rows, rows);
    }
  }
  // Rows without columns only need their numbers, and any memory does for their keys.
  if (isFirst)
    stream.launchForEach("column_keys", rows, {items, order, rows, int64_t{0}, isFirst});
  stream.launchForEach("take_indices", rows, {order, items, rows, rows, rows});
  stream.clear(isNew, rows);
  for (int64_t input = 0; input < call.getInputCount(); ++input)
    stream.launchForEach("mark_new_rows", rows,
                         {isNew, order, call.getInput(input).data, rows, getWidth(input)});
  return call.context.isOk();
}
