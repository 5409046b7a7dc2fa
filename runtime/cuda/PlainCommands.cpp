#include "runtime/cuda/PlainCommands.h"

#include "runtime/base/Error.h"
#include <algorithm>

namespace sluice::runtime::cuda {

/// Gives `use` the launch in the driver's terms.
template <typename Use>
static CUresult describeLaunch(std::span<const int64_t> words, Use use) {
  auto [module, kernel, blocks, threads] = Commands::read<Launch>(words);
  if (blocks > INT32_MAX || words.size() > kMostArguments)
    return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  void *arguments[kMostArguments];
  std::ranges::transform(words, arguments, [](const int64_t &word) { return const_cast<int64_t *>(&word); });
  CUDA_KERNEL_NODE_PARAMS launch = {.gridDimX = static_cast<unsigned>(blocks),
                                    .gridDimY = 1,
                                    .gridDimZ = 1,
                                    .blockDimX = static_cast<unsigned>(threads),
                                    .blockDimY = 1,
                                    .blockDimZ = 1,
                                    .kernelParams = arguments};
  CUresult result = getDriver().cuModuleGetFunction(&launch.func, module, kernel);
  return result == CUDA_SUCCESS ? use(launch) : result;
}

static sluice_status issueLaunch(std::span<const int64_t> words, CUstream stream) {
  CUresult result = describeLaunch(words, [&](const CUDA_KERNEL_NODE_PARAMS &launch) {
    return getDriver().cuLaunchKernel(launch.func, launch.gridDimX, 1, 1, launch.blockDimX, 1, 1,
                                      /*sharedMemBytes=*/0, stream, launch.kernelParams, nullptr);
  });
  const char *kernel = Commands::read<Launch>(words).kernel;
  if (result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
    return fail(SLUICE_RESOURCE_EXHAUSTED, "the kernel %s is too large for a GPU", kernel);
  return result == CUDA_SUCCESS ? SLUICE_OK : check(result, Message().append("launch %s", kernel).text());
}

static CUresult addLaunch(std::span<const int64_t> words, const Commands::Chain &chain, CUgraphNode &node) {
  return describeLaunch(words, [&](const CUDA_KERNEL_NODE_PARAMS &launch) {
    return getDriver().cuGraphAddKernelNode(&node, chain.graph, &chain.last, chain.countDependencies(),
                                            &launch);
  });
}

static sluice_status issueCopy(std::span<const int64_t> words, CUstream stream) {
  auto [target, source, bytes, direction] = Commands::read<Copy>(words);
  return startCopy(target, source, bytes, static_cast<Direction>(direction), stream);
}

static CUresult addCopy(std::span<const int64_t> words, const Commands::Chain &chain, CUgraphNode &node) {
  auto [target, source, bytes, direction] = Commands::read<Copy>(words);
  bool uploads = static_cast<Direction>(direction) == Direction::Upload;
  bool downloads = static_cast<Direction>(direction) == Direction::Download;
  // Of each side's two addresses, the driver reads the one for its type of memory.
  CUDA_MEMCPY3D copy = {.srcMemoryType = uploads ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                        .srcHost = source,
                        .srcDevice = toDevice(source),
                        .dstMemoryType = downloads ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                        .dstHost = target,
                        .dstDevice = toDevice(target),
                        .WidthInBytes = static_cast<size_t>(bytes),
                        .Height = 1,
                        .Depth = 1};
  return getDriver().cuGraphAddMemcpyNode(&node, chain.graph, &chain.last, chain.countDependencies(), &copy,
                                          chain.context);
}

static sluice_status issueClear(std::span<const int64_t> words, CUstream stream) {
  auto [target, bytes] = Commands::read<Clear>(words);
  return check(getDriver().cuMemsetD8Async(toDevice(target), 0, bytes, stream), "clear memory on the GPU");
}

static CUresult addClear(std::span<const int64_t> words, const Commands::Chain &chain, CUgraphNode &node) {
  auto [target, bytes] = Commands::read<Clear>(words);
  CUDA_MEMSET_NODE_PARAMS clear = {.dst = toDevice(target),
                                   .value = 0,
                                   .elementSize = 1,
                                   .width = static_cast<size_t>(bytes),
                                   .height = 1};
  return getDriver().cuGraphAddMemsetNode(&node, chain.graph, &chain.last, chain.countDependencies(), &clear,
                                          chain.context);
}

constinit const Commands::Kind kLaunch = {issueLaunch, addLaunch};
constinit const Commands::Kind kCopy = {issueCopy, addCopy};
constinit const Commands::Kind kClear = {issueClear, addClear};

} // namespace sluice::runtime::cuda
