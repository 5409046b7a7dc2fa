// The stand-in for libcuda.so.1. docs/internals/testing.md lists its settings.
#include "test/cuda-stand-in/Device.h"
#include "test/cuda-stand-in/ptx/Machine.h"

#include <algorithm>
#include <cstring>
#include <elf.h>
#include <memory>

using namespace stand_in;

namespace {
/// Each node is one task, and follows the one before it.
using Graph = std::vector<Task>;

/// The objects of one kind that have been made and not yet destroyed.
template <typename Object, typename Handle>
class Handles {
public:
  Handle add(Object object) {
    auto owned = std::make_unique<Object>(std::move(object));
    auto handle = reinterpret_cast<Handle>(owned.get());
    objects[handle] = std::move(owned);
    return handle;
  }
  Object &get(Handle handle) {
    require(objects.contains(handle), "a handle is not valid", CUDA_ERROR_INVALID_HANDLE);
    return *objects[handle];
  }
  void remove(Handle handle) {
    require(objects.erase(handle) == 1, "a handle is not valid", CUDA_ERROR_INVALID_HANDLE);
  }
  bool empty() const { return objects.empty(); }

private:
  std::map<Handle, std::unique_ptr<Object>> objects;
};

bool isStarted = false;
/// For each GPU. The address of the number serves as its context.
std::map<CUdevice, int> contextReferences;
std::map<const ptx::Kernel *, CUdevice> kernelDevices;
std::map<const char *, std::vector<char>> pinned;
Handles<ptx::Module, CUmodule> modules;
Handles<Graph, CUgraph> graphs;
Handles<Graph, CUgraphExec> executables;
} // namespace

static CUcontext getPrimaryContext(CUdevice device) {
  return reinterpret_cast<CUcontext>(&contextReferences[device]);
}

template <typename Body>
static CUresult afterStart(Body body) {
  auto check = [&] {
    require(isStarted, "cuInit has not been called", CUDA_ERROR_NOT_INITIALIZED);
    body();
  };
  return guard(check, [](CUresult result) { return result; });
}

template <typename Body>
static CUresult inContext(Body body) {
  return afterStart([&] {
    requireContext();
    body();
  });
}

static void requireDevice(CUdevice device) {
  require(device >= 0 && device < getSetting("GPUS", 1), "there is no such device",
          CUDA_ERROR_INVALID_DEVICE);
}

static bool isPinned(const void *memory, size_t bytes) {
  const auto *start = static_cast<const char *>(memory);
  auto after = pinned.upper_bound(start);
  return after != pinned.begin() &&
         start + bytes <= std::prev(after)->first + std::prev(after)->second.size();
}

static Task makeCopy(const CUDA_MEMCPY3D &copy) {
  bool uploads = copy.srcMemoryType == CU_MEMORYTYPE_HOST;
  bool downloads = copy.dstMemoryType == CU_MEMORYTYPE_HOST;
  size_t bytes = copy.WidthInBytes;
  require(uploads || downloads ||
              std::max(copy.srcDevice, copy.dstDevice) - std::min(copy.srcDevice, copy.dstDevice) >= bytes,
          "the two sides of a copy overlap");
  return [=] {
    if (uploads || downloads)
      logEvent((uploads ? "upload " : "download ") + std::to_string(bytes));
    std::memcpy(downloads ? copy.dstHost : resolve(copy.dstDevice, bytes),
                uploads ? copy.srcHost : resolve(copy.srcDevice, bytes), bytes);
  };
}

static bool usesPageableMemory(const CUDA_MEMCPY3D &copy) {
  return (copy.srcMemoryType == CU_MEMORYTYPE_HOST && !isPinned(copy.srcHost, copy.WidthInBytes)) ||
         (copy.dstMemoryType == CU_MEMORYTYPE_HOST && !isPinned(copy.dstHost, copy.WidthInBytes));
}

/// A copy with other memory than pinned is over when its function returns.
static CUresult startCopy(const CUDA_MEMCPY3D &copy, CUstream stream) {
  return inContext([&] {
    enqueue(stream, makeCopy(copy));
    if (usesPageableMemory(copy))
      synchronize(stream);
  });
}

static Task makeClear(CUdeviceptr target, int value, size_t bytes) {
  return [=] { std::memset(resolve(target, bytes), value, bytes); };
}

static Task makeLaunch(const CUDA_KERNEL_NODE_PARAMS &launch) {
  const auto *kernel = reinterpret_cast<const ptx::Kernel *>(launch.func);
  unsigned blocks = launch.gridDimX;
  unsigned threads = launch.blockDimX;
  require(kernelDevices.at(kernel) == getContexts().back(), "a kernel is of another GPU",
          CUDA_ERROR_INVALID_HANDLE);
  require(launch.gridDimY == 1 && launch.gridDimZ == 1 && launch.blockDimY == 1 && launch.blockDimZ == 1 &&
              launch.sharedMemBytes == 0 && !launch.extra,
          "only plain launches along one axis are known");
  require(blocks >= 1 && blocks <= INT32_MAX && threads >= 1 && threads <= 1024,
          "a grid or a block is empty or too large");
  require(kernel->requiredThreads == 0 || kernel->requiredThreads == threads,
          "a block has other threads than its kernel requires");
  std::vector<char> arguments(kernel->parameterBytes);
  for (void **parameter = launch.kernelParams; auto [offset, bytes] : kernel->parameters)
    std::memcpy(&arguments[offset], *parameter++, bytes);
  logEvent("launch " + kernel->name);
  return [=] { ptx::run(*kernel, blocks, threads, arguments); };
}

/// A node's handle is its number, from 1.
static void addNode(CUgraphNode *node, CUgraph handle, const CUgraphNode *before, size_t count, Task task) {
  Graph &graph = graphs.get(handle);
  require(count == std::min<size_t>(graph.size(), 1) &&
              (count == 0 || std::bit_cast<size_t>(*before) == graph.size()),
          "only chains of nodes are known");
  graph.push_back(std::move(task));
  *node = std::bit_cast<CUgraphNode>(graph.size());
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUresult cuGetErrorString(CUresult error, const char **text) {
  *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "the stand-in has found a fault";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  if (getSetting("GPUS", 1) == 0)
    return CUDA_ERROR_NO_DEVICE;
  std::scoped_lock lock(getLock());
  isStarted |= flags == 0;
  return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) {
  return afterStart([&] { *count = static_cast<int>(getSetting("GPUS", 1)); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return afterStart([&] {
    requireDevice(ordinal);
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  return afterStart([&] {
    requireDevice(device);
    std::snprintf(name, length, "stand-in");
  });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return afterStart([&] {
    requireDevice(device);
    auto capability = static_cast<int>(getSetting("CAPABILITY", 90));
    const std::map<CUdevice_attribute, int> values = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability % 10},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 10'000},
        {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 10'000},
        {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 256}};
    require(values.contains(attribute), "an attribute of the device is not known");
    *value = values.at(attribute);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return afterStart([&] {
    requireDevice(device);
    if (++contextReferences[device] == 1)
      logEvent("use GPU " + std::to_string(device));
    *context = getPrimaryContext(device);
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return afterStart([&] {
    requireDevice(device);
    require(contextReferences[device] > 0, "the context is released too often", CUDA_ERROR_INVALID_CONTEXT);
    bool hasEnded = --contextReferences[device] == 0;
    bool isLast = std::ranges::all_of(contextReferences, [](auto gpu) { return gpu.second == 0; });
    bool isClean = pinned.empty() && modules.empty() && graphs.empty() && executables.empty();
    require((!hasEnded || countAllocations(device) + countStreams(device) == 0) && (!isLast || isClean),
            "the context ends with memory or objects that have leaked");
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return afterStart([&] {
    auto found =
        std::ranges::find(contextReferences, context, [](auto gpu) { return getPrimaryContext(gpu.first); });
    require(found != contextReferences.end() && found->second > 0, "a context does not exist",
            CUDA_ERROR_INVALID_CONTEXT);
    getContexts().push_back(found->first);
  });
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return afterStart([&] {
    require(!getContexts().empty(), "no context is current", CUDA_ERROR_INVALID_CONTEXT);
    *context = getPrimaryContext(getContexts().back());
    getContexts().pop_back();
  });
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return inContext([&] {
    *address = allocate(bytes);
    logEvent("allocate " + std::to_string(bytes));
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return inContext([&] {
    synchronizeAll();
    release(address);
  });
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
  return inContext([&] {
    require(bytes > 0 && flags == 0, "pinned memory is empty, or has flags that are not known");
    std::vector<char> data(bytes, kPoison);
    *memory = data.data();
    pinned[static_cast<char *>(*memory)] = std::move(data);
  });
}

CUresult cuMemFreeHost(void *memory) {
  return inContext([&] {
    synchronizeAll();
    require(pinned.erase(static_cast<char *>(memory)) == 1, "what is freed is not pinned memory");
  });
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is the driver's.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
  return inContext([&] {
    bool isKnown = findAllocation(address).data != nullptr;
    for (unsigned index = 0; index < count; ++index) {
      if (attributes[index] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *static_cast<unsigned *>(values[index]) = isKnown ? CU_MEMORYTYPE_DEVICE : 0;
      else if (attributes[index] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *static_cast<int *>(values[index]) = isKnown ? findAllocation(address).device : CU_DEVICE_INVALID;
      else if (attributes[index] == CU_POINTER_ATTRIBUTE_BUFFER_ID)
        *static_cast<uint64_t *>(values[index]) = findAllocation(address).number;
      else
        throw Fault("an attribute of a pointer is not known");
    }
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t bytes, CUstream stream) {
  return startCopy({.srcMemoryType = CU_MEMORYTYPE_HOST,
                    .srcHost = source,
                    .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                    .dstDevice = target,
                    .WidthInBytes = bytes},
                   stream);
}

CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return startCopy({.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                    .srcDevice = source,
                    .dstMemoryType = CU_MEMORYTYPE_HOST,
                    .dstHost = target,
                    .WidthInBytes = bytes},
                   stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return startCopy({.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                    .srcDevice = source,
                    .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                    .dstDevice = target,
                    .WidthInBytes = bytes},
                   stream);
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t bytes, CUstream stream) {
  return inContext([&] { enqueue(stream, makeClear(target, value, bytes)); });
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return inContext([&] {
    require(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING,
            "a stream has flags that are not known");
    *stream = createStream(flags == CU_STREAM_DEFAULT);
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return inContext([&] { destroyStream(stream); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return inContext([&] {
    synchronize(stream);
    logEvent("wait");
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return inContext([&] { beginCapture(stream); });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  return inContext([&] { *graph = graphs.add(endCapture(stream)); });
}

CUresult cuGraphCreate(CUgraph *graph, unsigned) {
  return inContext([&] { *graph = graphs.add({}); });
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS *launch) {
  return inContext([&] { addNode(node, graph, before, count, makeLaunch(*launch)); });
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                              const CUDA_MEMCPY3D *copy, CUcontext context) {
  return inContext([&] {
    require(context == getPrimaryContext(getContexts().back()) && copy->Height == 1 && copy->Depth == 1 &&
                !usesPageableMemory(*copy),
            "only copies of one row, in the current context and without pageable memory, are known");
    addNode(node, graph, before, count, makeCopy(*copy));
  });
}

CUresult cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                              const CUDA_MEMSET_NODE_PARAMS *clear, CUcontext context) {
  return inContext([&] {
    require(context == getPrimaryContext(getContexts().back()) && clear->elementSize == 1 &&
                clear->height == 1,
            "only the setting of a row of bytes, in the current context, is known");
    addNode(node, graph, before, count, makeClear(clear->dst, static_cast<int>(clear->value), clear->width));
  });
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                                  CUgraph child) {
  return inContext([&] {
    addNode(node, graph, before, count, [tasks = graphs.get(child)] {
      for (const Task &task : tasks)
        task();
    });
  });
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  return inContext([&] {
    require(flags == 0, "a graph has flags that are not known");
    *executable = executables.add(graphs.get(graph));
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return inContext([&] {
    logEvent("graph");
    for (const Task &task : executables.get(executable))
      enqueue(stream, task);
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return inContext([&] { graphs.remove(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return inContext([&] { executables.remove(executable); });
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is the driver's.
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options,
                            void **values) {
  // It can run only PTX. The second byte of a cubin's flags is the capability.
  if (const auto *bytes = static_cast<const unsigned char *>(image); bytes[0] == ELFMAG0) {
    logEvent("cubin sm_" + std::to_string(bytes[offsetof(Elf64_Ehdr, e_flags) + 1]));
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  return inContext([&] {
    char *log = nullptr;
    size_t logBytes = 0;
    for (unsigned index = 0; index < count; ++index) {
      if (options[index] == CU_JIT_ERROR_LOG_BUFFER)
        log = static_cast<char *>(values[index]);
      else if (options[index] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
        logBytes = reinterpret_cast<size_t>(values[index]);
      else
        throw Fault("an option is not known");
    }
    try {
      ptx::Module parsed = ptx::parse(static_cast<const char *>(image));
      require(parsed.capability <= getSetting("CAPABILITY", 90), "the PTX is for a later GPU",
              CUDA_ERROR_INVALID_PTX);
      *module = modules.add(std::move(parsed));
      for (const auto &[name, kernel] : modules.get(*module).kernels)
        kernelDevices[&kernel] = getContexts().back();
    } catch (const Fault &fault) {
      std::snprintf(log, log ? logBytes : 0, "%s", fault.what());
      throw;
    }
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return inContext([&] {
    synchronizeAll();
    for (uint64_t address : modules.get(module).globals)
      release(address);
    modules.remove(module);
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return inContext([&] {
    std::map<std::string, ptx::Kernel> &kernels = modules.get(module).kernels;
    if (!kernels.contains(name))
      throw Fault(std::string("there is no kernel ") + name, CUDA_ERROR_NOT_FOUND);
    *function = reinterpret_cast<CUfunction>(&kernels[name]);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                        unsigned blockY, unsigned blockZ, unsigned sharedBytes, CUstream stream,
                        void **parameters, void **extra) {
  return inContext([&] {
    enqueue(stream, makeLaunch({function, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes,
                                parameters, extra}));
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
