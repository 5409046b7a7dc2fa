// The stand-in for libcuda.so.1. docs/internals/testing.md lists its settings.
#include "test/cuda-stand-in/Device.h"
#include "test/cuda-stand-in/ptx/Machine.h"

#include <cstring>
#include <memory>

using namespace stand_in;

namespace {
using Graph = std::shared_ptr<const std::vector<Task>>;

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
int contextReferences = 0;
std::map<const char *, std::vector<char>> pinned;
Handles<ptx::Module, CUmodule> modules;
Handles<Graph, CUgraph> graphs;
Handles<Graph, CUgraphExec> executables;
} // namespace

static CUcontext getPrimaryContext() { return reinterpret_cast<CUcontext>(&contextReferences); }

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
  require(device == 0, "there is no such device", CUDA_ERROR_INVALID_DEVICE);
}

static bool isPinned(const void *memory, size_t bytes) {
  const auto *start = static_cast<const char *>(memory);
  auto after = pinned.upper_bound(start);
  return after != pinned.begin() &&
         start + bytes <= std::prev(after)->first + std::prev(after)->second.size();
}

/// A copy with other memory than pinned is over when its function returns.
static void copyWithHost(const char *event, const void *host, size_t bytes, CUstream stream,
                         const Task &copy) {
  require(isPinned(host, bytes) || !isCapturing(stream), "a copy with pageable memory is captured",
          CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  enqueue(stream, [=] {
    logEvent(event + (" " + std::to_string(bytes)));
    copy();
  });
  if (!isPinned(host, bytes))
    synchronize(stream);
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
  return afterStart([&] { *count = 1; });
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
    ++contextReferences;
    *context = getPrimaryContext();
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return afterStart([&] {
    requireDevice(device);
    require(contextReferences > 0, "the context is released too often", CUDA_ERROR_INVALID_CONTEXT);
    bool isClean = countAllocations() + countStreams() == 0 && pinned.empty() && modules.empty() &&
                   graphs.empty() && executables.empty();
    require(--contextReferences > 0 || isClean, "the context ends with memory or objects that have leaked");
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return afterStart([&] {
    require(context == getPrimaryContext() && contextReferences > 0, "a context does not exist",
            CUDA_ERROR_INVALID_CONTEXT);
    getContexts().push_back(context);
  });
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return afterStart([&] {
    require(!getContexts().empty(), "no context is current", CUDA_ERROR_INVALID_CONTEXT);
    *context = getContexts().back();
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
        *static_cast<int *>(values[index]) = isKnown ? 0 : CU_DEVICE_INVALID;
      else if (attributes[index] == CU_POINTER_ATTRIBUTE_BUFFER_ID)
        *static_cast<uint64_t *>(values[index]) = findAllocation(address).number;
      else
        throw Fault("an attribute of a pointer is not known");
    }
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t bytes, CUstream stream) {
  return inContext([&] {
    copyWithHost("upload", source, bytes, stream,
                 [=] { std::memcpy(resolve(target, bytes), source, bytes); });
  });
}

CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return inContext([&] {
    copyWithHost("download", target, bytes, stream,
                 [=] { std::memcpy(target, resolve(source, bytes), bytes); });
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return inContext([&] {
    require(std::max(target, source) - std::min(target, source) >= bytes, "the two sides of a copy overlap");
    enqueue(stream, [=] { std::memcpy(resolve(target, bytes), resolve(source, bytes), bytes); });
  });
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t bytes, CUstream stream) {
  return inContext([&] { enqueue(stream, [=] { std::memset(resolve(target, bytes), value, bytes); }); });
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
  return inContext([&] { *graph = graphs.add(std::make_shared<std::vector<Task>>(endCapture(stream))); });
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
    for (const Task &task : *executables.get(executable))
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
    const auto *kernel = reinterpret_cast<const ptx::Kernel *>(function);
    require(gridY == 1 && gridZ == 1 && blockY == 1 && blockZ == 1 && sharedBytes == 0 && !extra,
            "only plain launches along one axis are known");
    require(gridX >= 1 && gridX <= INT32_MAX && blockX >= 1 && blockX <= 1024,
            "a grid or a block is empty or too large");
    require(kernel->requiredThreads == 0 || kernel->requiredThreads == blockX,
            "a block has other threads than its kernel requires");
    std::vector<char> arguments(kernel->parameterBytes);
    for (auto [offset, bytes] : kernel->parameters)
      std::memcpy(&arguments[offset], *parameters++, bytes);
    logEvent("launch " + kernel->name);
    enqueue(stream, [=] { ptx::run(*kernel, gridX, blockX, arguments); });
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
