#include "runtime/cuda/GpuStream.h"

#include "runtime/core/Instance.h"
#include "runtime/cuda/PlainCommands.h"
#include "runtime/cuda/kernels/Shapes.h"

namespace sluice::runtime::cuda {

static constexpr int64_t kLeastPinnedBytes = 64 << 10;
/// A larger copy goes in pieces.
static constexpr int64_t kMostPinnedBytes = 64 << 20;
static constexpr int64_t kBytesWorthAThread = 256 << 10;

GpuStream::GpuStream(Gpu &gpu, sluice_context &context)
    : gpu(gpu), context(context), allocator(context.instance.allocator),
      commands(gpu, allocator, context.instance.allowsCapture), arrivals(allocator) {}

GpuStream::~GpuStream() {
  CurrentContext current(gpu.context);
  commands.close();
  for (Attachment *library : {cublas, cudnn})
    if (library)
      library->destroy();
  for (const Memory &region : regions)
    gpu.release(region.data);
  if (pinned.data)
    getDriver().cuMemFreeHost(pinned.data);
}

bool GpuStream::report(sluice_status status) {
  if (status != SLUICE_OK)
    context.setStatus(status);
  return context.isOk();
}

void GpuStream::start() { report(check(getDriver().cuCtxPushCurrent(gpu.context), "use the GPU's context")); }

void GpuStream::borrow(const void *address) {
  uint64_t allocation = 0;
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_BUFFER_ID;
  void *value = &allocation;
  if (address && report(check(getDriver().cuPointerGetAttributes(1, &attribute, &value, toDevice(address)),
                              "identify a tensor's memory")))
    commands.borrow(allocation);
}

void GpuStream::finish() {
  wait();
  commands.endBorrowing();
  CUcontext popped = nullptr;
  getDriver().cuCtxPopCurrent(&popped);
}

void GpuStream::wait() {
  if (report(commands.wait()))
    for (auto [target, staged, bytes] : arrivals)
      copyOnHost(target, staged, bytes);
  arrivals.truncate(0);
  pinnedInUse = 0;
}

void GpuStream::trim() {
  for (int region = 0; region < RegionCount; ++region)
    if (demands[region].isFarBelow(regions[region].bytes) && regions[region].data)
      gpu.release(std::exchange(regions[region], {}).data);
}

void *GpuStream::reserve(Region region, int64_t bytes) {
  demands[region].note(std::min(bytes, SLUICE_TOO_MANY_BYTES));
  Memory &memory = regions[region];
  if (memory.data && bytes <= memory.bytes)
    return memory.data;
  if (memory.data) {
    wait();
    gpu.release(std::exchange(memory, {}).data);
  }
  if (!context.isOk())
    return nullptr;
  void *larger = gpu.allocate(bytes);
  if (!larger) {
    wait();
    context.buffers.freeIdleOnDevice();
    larger = gpu.allocate(bytes);
  }
  memory = {static_cast<char *>(larger), bytes};
  return larger ? larger : context.outOfMemory();
}

/// One thread cannot keep up with the bus.
void GpuStream::copyOnHost(void *target, const void *source, int64_t bytes) {
  Copy whole{target, source, bytes};
  auto copyPieces = [](const void *arguments, int64_t begin, int64_t end, void *) {
    const auto &copy = *static_cast<const Copy *>(arguments);
    int64_t offset = begin * kBytesWorthAThread;
    std::memcpy(static_cast<char *>(copy.target) + offset, static_cast<const char *>(copy.source) + offset,
                std::min(end * kBytesWorthAThread, copy.bytes) - offset);
  };
  context.launch(copyPieces, &whole, (bytes + kBytesWorthAThread - 1) / kBytesWorthAThread, 2, 0);
}

/// Pinned memory that lasts until the next wait. Equal calls get equal addresses.
char *GpuStream::stage(int64_t bytes) {
  bytes = alignUp(bytes);
  if (int64_t needed = pinnedInUse + bytes; needed > pinned.bytes) {
    wait();
    int64_t larger =
        std::clamp<int64_t>(std::bit_ceil<uint64_t>(needed), kLeastPinnedBytes, kMostPinnedBytes);
    if (larger > pinned.bytes) {
      commands.forgetGraphs();
      if (pinned.data)
        getDriver().cuMemFreeHost(std::exchange(pinned, {}).data);
      void *memory = nullptr;
      report(check(getDriver().cuMemHostAlloc(&memory, larger, 0), "pin memory for copies"));
      if (!memory)
        return nullptr;
      pinned = {static_cast<char *>(memory), larger};
    }
  }
  return pinned.data + std::exchange(pinnedInUse, pinnedInUse + bytes);
}

void GpuStream::copy(void *target, const void *source, int64_t bytes, Direction direction) {
  auto kind = static_cast<int64_t>(direction);
  if (direction == Direction::Within) {
    if (bytes > 0)
      record(kCopy, Copy{target, source, bytes, kind});
    return;
  }
  for (int64_t done = 0; done < bytes && context.isOk(); done += kMostPinnedBytes) {
    int64_t length = std::min(bytes - done, kMostPinnedBytes);
    char *to = static_cast<char *>(target) + done;
    const char *from = static_cast<const char *>(source) + done;
    char *staged = stage(length);
    if (!staged)
      return;
    if (direction == Direction::Upload) {
      copyOnHost(staged, from, length);
      record(kCopy, Copy{to, staged, length, kind});
    } else if (arrivals.push({to, staged, length})) {
      record(kCopy, Copy{staged, from, length, kind});
    } else {
      context.outOfMemory();
    }
  }
}

void GpuStream::clear(void *target, int64_t bytes) {
  if (bytes > 0)
    record(kClear, Clear{target, bytes});
}

void GpuStream::add(void *sum, const void *a, const void *b, int64_t count, int32_t dtype) {
  const char *kernel = dtype == SLUICE_FLOAT64 ? "add_float64" : "add_float32";
  if (dtype == SLUICE_FLOAT16 || dtype == SLUICE_BFLOAT16)
    kernel = dtype == SLUICE_FLOAT16 ? "add_float16" : "add_bfloat16";
  launchForEach(kernel, count, {sum, a, b, count});
}

void GpuStream::launch(const char *kernel, int64_t blocks, int64_t threads,
                       std::span<const int64_t> arguments) {
  if (blocks > 0)
    record(kLaunch, Launch{gpu.module, kernel, blocks, threads}, arguments);
}

void GpuStream::launch(const char *kernel, int64_t blocks, int64_t threads,
                       std::initializer_list<Word> arguments) {
  int64_t words[kMostArguments];
  launch(kernel, blocks, threads,
         std::span<const int64_t>(words, std::ranges::transform(arguments, words, &Word::value).out));
}

void GpuStream::launchForEach(const char *kernel, int64_t count, std::initializer_list<Word> arguments) {
  launch(kernel, (count + kBlockThreads - 1) / kBlockThreads, kBlockThreads, arguments);
}

} // namespace sluice::runtime::cuda

using sluice::runtime::Direction;
using sluice::runtime::cuda::GpuStream;

void *sluice_gpu_arena(sluice_context *context, int64_t index, int64_t bytes) {
  return GpuStream::of(*context).reserve(index == 0 ? GpuStream::StaticArena : GpuStream::DynamicArena,
                                         bytes);
}

void *sluice_gpu_allocate(sluice_context *context, int64_t bytes) {
  return context->allocate(bytes, /*onGpu=*/true);
}

void *sluice_gpu_weights(sluice_context *context) { return GpuStream::of(*context).gpu.weights; }

void *sluice_gpu_scratch(sluice_context *context, int64_t bytes) {
  return GpuStream::of(*context).reserve(GpuStream::Scratch, bytes);
}

bool sluice_gpu_upload(sluice_context *context, void *target, const void *source, int64_t bytes) {
  context->stream->copy(target, source, bytes, Direction::Upload);
  return context->isOk();
}

bool sluice_gpu_download(sluice_context *context, void *target, const void *source, int64_t bytes) {
  context->stream->copy(target, source, bytes, Direction::Download);
  return context->isOk();
}

bool sluice_gpu_wait(sluice_context *context) {
  context->stream->wait();
  return context->isOk();
}

bool sluice_gpu_is_ok(sluice_context *context) { return context->isOk(); }

void sluice_gpu_launch(sluice_context *context, const char *kernel, int64_t blocks, int64_t threads,
                       const int64_t *arguments, int64_t count) {
  GpuStream::of(*context).launch(kernel, blocks, threads, std::span(arguments, count));
}
