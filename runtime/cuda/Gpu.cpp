#include "runtime/cuda/Gpu.h"

#include "runtime/core/Instance.h"
#include "runtime/cuda/GpuStream.h"

#include <cinttypes>

namespace sluice::runtime::cuda {

Gpu::~Gpu() {
  if (!context)
    return;
  release(weights);
  if (CurrentContext current(context); module)
    getDriver().cuModuleUnload(module);
  getDriver().cuDevicePrimaryCtxRelease(device);
}

int Gpu::getAttribute(CUdevice_attribute attribute) const {
  int value = 0;
  getDriver().cuDeviceGetAttribute(&value, attribute, device);
  return value;
}

int Gpu::getCapability() const {
  return 10 * getAttribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         getAttribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

sluice_status Gpu::choose(int32_t capability) {
  const Driver &driver = getDriver();
  CUresult started = driver.cuInit(0);
  if (started == CUDA_ERROR_NO_DEVICE)
    return fail(SLUICE_FAILED_PRECONDITION,
                "NVIDIA's driver finds no GPU; look at nvidia-smi and CUDA_VISIBLE_DEVICES");
  int count = 0;
  if (check(started, "start NVIDIA's driver") || check(driver.cuDeviceGetCount(&count), "count the GPUs"))
    return fail(SLUICE_FAILED_PRECONDITION, Message().append("%s", getLastReason()));
  if (number < 0 || number >= count)
    return fail(SLUICE_INVALID_ARGUMENT, "there is no GPU number %d; the driver finds %d", number, count);
  if (sluice_status status = check(driver.cuDeviceGet(&device, number), "get the GPU"))
    return status;
  if (getCapability() >= capability)
    return check(driver.cuDevicePrimaryCtxRetain(&context, device), "make a context on the GPU");
  char name[128] = {};
  driver.cuDeviceGetName(name, sizeof name - 1, device);
  return fail(
      SLUICE_FAILED_PRECONDITION,
      "the program needs sm_%d, but the GPU (%s) is sm_%d; compile for it with --gpu, if Sluice knows it",
      capability, name, getCapability());
}

/// A cubin needs neither time nor a driver that knows the version of the PTX.
sluice_status Gpu::load(const sluice_gpu_program &program) {
  for (const sluice_cubin *cubin = program.cubins; cubin->image; ++cubin)
    if (cubin->capability / 10 == getCapability() / 10 && cubin->capability <= getCapability() &&
        getDriver().cuModuleLoadDataEx(&module, cubin->image, 0, nullptr, nullptr) == CUDA_SUCCESS)
      return SLUICE_OK;
  char log[512] = {};
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, std::bit_cast<void *>(sizeof log - 1)};
  CUresult result = getDriver().cuModuleLoadDataEx(&module, program.ptx, std::size(options), options, values);
  if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    return fail(SLUICE_FAILED_PRECONDITION,
                "NVIDIA's driver is older than the toolkit that compiled the program; update it, or compile "
                "with --gpu sm_%d",
                getCapability());
  sluice_status status = check(result, "load the kernels");
  return status && log[0] ? fail(status, Message().append("%s: %s", getLastReason(), log)) : status;
}

sluice_status Gpu::open(const sluice_gpu_program &program) {
  if (sluice_status status = openDriver())
    return status;
  if (sluice_status status = choose(program.capability))
    return status;
  if (sluice_status status = program.uses_cublas ? openCublas() : SLUICE_OK)
    return status;
  if (sluice_status status = program.uses_cudnn ? openCudnn() : SLUICE_OK)
    return status;
  CurrentContext current(context);
  if (sluice_status status = load(program))
    return status;
  weights = allocate(program.weight_bytes);
  return weights ? copy(weights, program.weights, program.weight_bytes, Direction::Upload)
                 : SLUICE_RESOURCE_EXHAUSTED;
}

void *Gpu::allocate(int64_t bytes) {
  CurrentContext current(context);
  CUdeviceptr memory = 0;
  CUresult result = bytes < 0 || bytes >= SLUICE_TOO_MANY_BYTES
                        ? CUDA_ERROR_OUT_OF_MEMORY
                        : getDriver().cuMemAlloc(&memory, std::max(bytes, kAlignment));
  if (result == CUDA_SUCCESS)
    return std::bit_cast<void *>(memory);
  check(result, Message().append("allocate %" PRId64 " bytes on the GPU", bytes).text());
  return nullptr;
}

void Gpu::release(void *memory) {
  if (!memory)
    return;
  CurrentContext current(context);
  ++releases;
  getDriver().cuMemFree(toDevice(memory));
}

/// A gift keeps the context alive.
static void releaseGift(const sluice_device::Gift &gift) {
  const Driver &driver = getDriver();
  CUcontext context = nullptr;
  if (driver.cuDevicePrimaryCtxRetain(&context, gift.device) == CUDA_SUCCESS) {
    {
      CurrentContext current(context);
      driver.cuMemFree(toDevice(gift.memory));
    }
    driver.cuDevicePrimaryCtxRelease(gift.device);
  }
  driver.cuDevicePrimaryCtxRelease(gift.device);
}

sluice_device::Gift Gpu::give(int64_t bytes) {
  void *memory = allocate(bytes);
  CUcontext same = nullptr;
  if (memory &&
      check(getDriver().cuDevicePrimaryCtxRetain(&same, device), "keep the GPU's context") == SLUICE_OK)
    return {memory, releaseGift, device};
  release(memory);
  return {};
}

sluice_status startCopy(void *target, const void *source, int64_t bytes, Direction direction,
                        CUstream stream) {
  const Driver &driver = getDriver();
  if (direction == Direction::Upload)
    return check(driver.cuMemcpyHtoDAsync(toDevice(target), source, bytes, stream), "copy to the GPU");
  if (direction == Direction::Download)
    return check(driver.cuMemcpyDtoHAsync(target, toDevice(source), bytes, stream), "copy from the GPU");
  return check(driver.cuMemcpyDtoDAsync(toDevice(target), toDevice(source), bytes, stream),
               "copy on the GPU");
}

sluice_status Gpu::copy(void *target, const void *source, int64_t bytes, Direction direction) {
  if (bytes == 0)
    return SLUICE_OK;
  CurrentContext current(context);
  if (sluice_status status = startCopy(target, source, bytes, direction, nullptr))
    return status;
  return check(getDriver().cuStreamSynchronize(nullptr), "finish a copy");
}

bool Gpu::holds(const void *address) {
  CurrentContext current(context);
  unsigned type = 0;
  int ordinal = -1;
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void *values[] = {&type, &ordinal};
  return getDriver().cuPointerGetAttributes(std::size(attributes), attributes, values, toDevice(address)) ==
             CUDA_SUCCESS &&
         type == CU_MEMORYTYPE_DEVICE && ordinal == number;
}

void Gpu::getPeak(double &operations, double &bytes) const {
  int lanes = getCapability() <= 80 ? 64 : 128;
  // Clocks are in kilohertz. A multiply-add is two operations, and memory transfers twice in a cycle.
  operations = 2e3 * getAttribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) *
               getAttribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) * lanes;
  bytes = 2e3 * getAttribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
          getAttribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
}

Stream *Gpu::createStream(sluice_context &call) { return allocator.create<GpuStream>(*this, call); }

/// The processes of a machine take its GPUs in turn. `Gpu::open` reports what fails here.
static int32_t shareGpus(int32_t localProcess) {
  int count = 0;
  bool isCounted = openDriver() == SLUICE_OK && getDriver().cuInit(0) == CUDA_SUCCESS &&
                   getDriver().cuDeviceGetCount(&count) == CUDA_SUCCESS;
  return isCounted && count > 0 ? localProcess % count : 0;
}

} // namespace sluice::runtime::cuda

sluice_status sluice_gpu_open(sluice_instance *instance, int32_t number) {
  if (instance->job && number == 0)
    number = sluice::runtime::cuda::shareGpus(instance->job->localProcess);
  auto *gpu = instance->allocator.create<sluice::runtime::cuda::Gpu>(instance->allocator, number);
  instance->device = gpu;
  return gpu ? gpu->open(*instance->model.gpu) : SLUICE_RESOURCE_EXHAUSTED;
}
