// Launches the kernels of Scan.cu.
#include "runtime/cuda/GpuStream.h"
#include "runtime/cuda/kernels/Shapes.h"

using namespace sluice::runtime::cuda;

/// Rows are cut into pieces until there are this many blocks.
static constexpr int64_t kBlocksToFill = 1024;

void sluice_gpu_scan(sluice_context *context, const char *totals_kernel, const char *scan_kernel, void *data,
                     int64_t rows, int64_t length) {
  GpuStream &stream = GpuStream::of(*context);
  if (rows == 0 || length == 0)
    return;
  int64_t tiles = (length + kTileItems - 1) / kTileItems;
  int64_t mostPieces = std::max<int64_t>(kBlocksToFill / rows, 1);
  int64_t pieceLength = (tiles + mostPieces - 1) / mostPieces * kTileItems;
  int64_t pieces = (length + pieceLength - 1) / pieceLength;
  void *totals = stream.reserve(GpuStream::Scratch, kBlocksToFill * sizeof(int64_t));
  if (pieces > 1)
    stream.launch(totals_kernel, rows * pieces, kBlockThreads, {data, totals, length, pieceLength, pieces});
  stream.launch(scan_kernel, rows * pieces, kBlockThreads, {data, totals, length, pieceLength, pieces});
}
