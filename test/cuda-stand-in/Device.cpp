#include "test/cuda-stand-in/Device.h"

#include <algorithm>
#include <cfenv>
#include <fstream>
#include <map>
#include <memory>
#include <optional>
#include <utility>

// NOLINTNEXTLINE(readability-identifier-naming): cuda.h names it.
struct CUstream_st {
  bool isBlocking = true;
  CUdevice device = 0;
  std::vector<stand_in::Task> pending;
  std::optional<std::vector<stand_in::Task>> captured;
};

namespace stand_in {

/// No address of the host is this high.
static constexpr uint64_t kFirstAddress = uint64_t{0x0d} << 56;
static constexpr uint64_t kAlignment = 256;

namespace {
struct State {
  std::map<uint64_t, std::vector<char>> memory;
  uint64_t nextAddress = kFirstAddress;
  /// By their size. The next such allocation gets the address again, if SLUICE_STAND_IN_REUSES is set.
  std::map<size_t, uint64_t> freed;
  /// No two allocations ever have the same number.
  std::map<uint64_t, uint64_t> numbers;
  std::map<uint64_t, CUdevice> devices;
  uint64_t allocations = 0;
  size_t bytesInUse = 0;
  std::vector<std::unique_ptr<CUstream_st>> streams;
  /// As on a GPU, it fails every later call.
  std::optional<Fault> fault;
};
} // namespace

static State &getState() {
  static State state;
  return state;
}

std::recursive_mutex &getLock() {
  static std::recursive_mutex lock;
  return lock;
}

int64_t getSetting(const char *name, int64_t otherwise) {
  const char *text = std::getenv((std::string("SLUICE_STAND_IN_") + name).c_str());
  return text ? std::stoll(text) : otherwise;
}

void logEvent(const std::string &event) {
  if (const char *path = std::getenv("SLUICE_STAND_IN_LOG"))
    std::ofstream(path, std::ios::app) << event << "\n";
}

std::vector<CUdevice> &getContexts() {
  thread_local std::vector<CUdevice> contexts;
  return contexts;
}

void requireContext() {
  require(!getContexts().empty(), "no context is current", CUDA_ERROR_INVALID_CONTEXT);
  if (const std::optional<Fault> &fault = getState().fault)
    throw Fault("earlier work has failed", fault->result);
}

uint64_t allocate(size_t bytes) {
  State &state = getState();
  require(bytes > 0, "an allocation is empty");
  require(std::cmp_less_equal(bytes, getSetting("MEMORY", int64_t{8} << 30) -
                                         static_cast<int64_t>(state.bytesInUse)),
          "the memory is full", CUDA_ERROR_OUT_OF_MEMORY);
  state.bytesInUse += bytes;
  auto freed = state.freed.extract(bytes);
  uint64_t address =
      freed && getSetting("REUSES", 0) != 0
          ? freed.mapped()
          : std::exchange(state.nextAddress, state.nextAddress + (bytes / kAlignment + 4096) * kAlignment);
  state.memory[address].assign(bytes, kPoison);
  state.numbers[address] = ++state.allocations;
  state.devices[address] = getContexts().back();
  return address;
}

void release(uint64_t address) {
  State &state = getState();
  require(state.memory.contains(address), "what is freed is not the start of an allocation");
  size_t bytes = state.memory.extract(address).mapped().size();
  state.bytesInUse -= bytes;
  state.freed[bytes] = address;
  state.numbers.erase(address);
  state.devices.erase(address);
}

size_t countAllocations(CUdevice device) {
  return std::ranges::count_if(getState().devices, [&](auto owner) { return owner.second == device; });
}

Allocation findAllocation(uint64_t address) {
  auto after = getState().memory.upper_bound(address);
  if (after == getState().memory.begin())
    return {};
  auto &[start, data] = *std::prev(after);
  return address - start < data.size() ? Allocation{start, data.size(), data.data(),
                                                    getState().numbers[start], getState().devices[start]}
                                       : Allocation();
}

char *resolve(uint64_t address, size_t bytes) {
  Allocation allocation = findAllocation(address);
  require(allocation.data && allocation.holds(address, bytes),
          "an access is out of bounds in the GPU's memory", CUDA_ERROR_ILLEGAL_ADDRESS);
  require(allocation.device == getContexts().back(), "a GPU uses another one's memory",
          CUDA_ERROR_ILLEGAL_ADDRESS);
  return allocation.data + (address - allocation.start);
}

static CUstream_st &getStream(CUstream stream) {
  auto &streams = getState().streams;
  require(std::ranges::find(streams, stream, &std::unique_ptr<CUstream_st>::get) != streams.end(),
          "a stream does not exist", CUDA_ERROR_INVALID_HANDLE);
  require(stream->device == getContexts().back(), "a stream is of another GPU", CUDA_ERROR_INVALID_HANDLE);
  return *stream;
}

/// A GPU does not follow the floating-point mode of the thread that waits for it.
static void run(const std::vector<Task> &tasks) {
  if (getSetting("IDLE", 0) != 0)
    return;
  std::fenv_t mode;
  std::fegetenv(&mode);
  std::fesetenv(FE_DFL_ENV);
  try {
    for (const Task &task : tasks)
      task();
    std::fesetenv(&mode);
  } catch (const Fault &fault) {
    std::fesetenv(&mode);
    getState().fault = fault;
    throw;
  }
}

void synchronize(CUstream stream) {
  if (stream) {
    require(!isCapturing(stream), "a stream that is being captured is waited for",
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return run(std::exchange(stream->pending, {}));
  }
  for (const auto &other : getState().streams)
    if (other->isBlocking && other->device == getContexts().back())
      synchronize(other.get());
}

void synchronizeAll() {
  for (const auto &stream : getState().streams)
    if (stream->device == getContexts().back())
      run(std::exchange(stream->pending, {}));
}

void enqueue(CUstream stream, Task task) {
  if (stream)
    return (isCapturing(stream) ? *stream->captured : stream->pending).push_back(std::move(task));
  synchronize(nullptr);
  run({std::move(task)});
}

CUstream createStream(bool isBlocking) {
  return getState()
      .streams.emplace_back(std::make_unique<CUstream_st>(CUstream_st{isBlocking, getContexts().back()}))
      .get();
}

void destroyStream(CUstream stream) {
  synchronize(&getStream(stream));
  std::erase_if(getState().streams, [&](const auto &owned) { return owned.get() == stream; });
}

size_t countStreams(CUdevice device) {
  return std::ranges::count(getState().streams, device, &CUstream_st::device);
}

bool isCapturing(CUstream stream) { return stream && getStream(stream).captured; }

void beginCapture(CUstream stream) {
  require(stream && !isCapturing(stream),
          "the default stream, or one that is being captured, cannot be captured",
          CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  logEvent("capture");
  stream->captured.emplace();
}

std::vector<Task> endCapture(CUstream stream) {
  require(isCapturing(stream), "a stream is not being captured", CUDA_ERROR_ILLEGAL_STATE);
  return *std::exchange(stream->captured, std::nullopt);
}

} // namespace stand_in
