// Launches the kernels of Random.cu. The ops are those of runtime/ops/Random.cpp, with their result on the
// GPU.
#include "runtime/cuda/GpuStream.h"
#include "runtime/ops/Call.h"

using namespace sluice::runtime;
using namespace sluice::runtime::cuda;

/// The counter differs in each call. It is copied and not a parameter, so that the commands stay the same.
static bool draw(Call &call, const char *kernel) {
  GpuStream &stream = GpuStream::of(call.context);
  const sluice_view &values = call.getOutput(0);
  uint64_t start[] = {call.input<uint64_t>(0)[0], call.input<uint64_t>(1)[0], call.input<uint64_t>(1)[1]};
  void *onGpu = stream.reserve(GpuStream::Scratch, sizeof start);
  stream.copy(onGpu, start, sizeof start, Direction::Upload);
  int64_t count = countElements(values.shape, values.rank);
  int64_t groupSize = getDTypeBytes(values.dtype) == 8 ? 2 : 4;
  stream.launchForEach(kernel, (count + groupSize - 1) / groupSize, {values.data, count, onGpu});
  return call.context.isOk();
}

static bool isWide(const Call &call) { return getDTypeBytes(call.getOutput(0).dtype) == 8; }

SLUICE_OP(gpu_random_bits) { return draw(call, isWide(call) ? "random_bits_uint64" : "random_bits_uint32"); }

SLUICE_OP(gpu_random_uniform) {
  if (int32_t dtype = call.getOutput(0).dtype; dtype == SLUICE_FLOAT16 || dtype == SLUICE_BFLOAT16)
    return draw(call, dtype == SLUICE_FLOAT16 ? "random_uniform_float16" : "random_uniform_bfloat16");
  return draw(call, isWide(call) ? "random_uniform_float64" : "random_uniform_float32");
}

SLUICE_OP(gpu_random_normal) {
  return draw(call, isWide(call) ? "random_normal_float64" : "random_normal_float32");
}

SLUICE_OP(gpu_truncated_normal) {
  return draw(call, isWide(call) ? "truncated_normal_float64" : "truncated_normal_float32");
}
