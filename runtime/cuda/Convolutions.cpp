// Convolutions and the gradients of filters, with the graph API of cuDNN 9.
#include "runtime/base/Tensors.h"
#include "runtime/cuda/GpuStream.h"
#include "runtime/cuda/Plans.h"

#include <cudnn_graph.h>

// clang-format off
#define CUDNN_FUNCTIONS(X) \
  X(cudnnBackendCreateDescriptor) X(cudnnBackendDestroyDescriptor) X(cudnnBackendExecute) \
  X(cudnnBackendFinalize) X(cudnnBackendGetAttribute) X(cudnnBackendSetAttribute) X(cudnnCreate) \
  X(cudnnDestroy) X(cudnnGetErrorString) X(cudnnSetStream)
// clang-format on

namespace sluice::runtime::cuda {

static constexpr int64_t kMostWorkspaceBytes = int64_t{1} << 30;
/// Its lists have about 40 at most, and in float32 the first usable one may be among the last.
static constexpr int64_t kMostEngines = 256;
static constexpr int64_t kMostAxes = 2 + SLUICE_MOST_SPATIAL_AXES;
/// Of the input, the filter and the output.
static constexpr int64_t kTensorIds[] = {'x', 'w', 'y'};

namespace {

struct Cudnn {
  CUDNN_FUNCTIONS(SLUICE_DECLARE_FUNCTION)
};

constinit Cudnn table = {};
constinit Library library;

/// After a failure it does nothing more, so only the end needs a check.
class Descriptor {
public:
  Descriptor() = default;
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() { clear(); }

  Descriptor &create(cudnnBackendDescriptorType_t type) {
    clear();
    status = table.cudnnBackendCreateDescriptor(type, &raw);
    return *this;
  }

  Descriptor &set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const void *values,
                  int64_t count = 1) {
    if (isOk())
      status = table.cudnnBackendSetAttribute(raw, name, type, count, values);
    return *this;
  }
  Descriptor &set(cudnnBackendAttributeName_t name, int64_t number) {
    return set(name, CUDNN_TYPE_INT64, &number);
  }
  Descriptor &set(cudnnBackendAttributeName_t name, const Descriptor &other) {
    status = isOk() ? other.status : status;
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<const void *>(&other.raw));
  }

  bool finalize() {
    if (isOk())
      status = table.cudnnBackendFinalize(raw);
    return isOk();
  }

  /// Gives how many values there are, or -1.
  int64_t get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, void *values,
              int64_t room = 1) const {
    int64_t count = 0;
    return isOk() && table.cudnnBackendGetAttribute(raw, name, type, room, &count, values) ==
                         CUDNN_STATUS_SUCCESS
               ? std::min(count, room)
               : -1;
  }

  /// 0 after a failure.
  int64_t countValues(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type) const {
    int64_t count = 0;
    return isOk() &&
                   table.cudnnBackendGetAttribute(raw, name, type, 0, &count, nullptr) == CUDNN_STATUS_SUCCESS
               ? count
               : 0;
  }

  bool isOk() const { return status == CUDNN_STATUS_SUCCESS; }

  cudnnBackendDescriptor_t raw = nullptr;
  cudnnStatus_t status = CUDNN_STATUS_NOT_SUPPORTED;

private:
  void clear() {
    if (raw)
      table.cudnnBackendDestroyDescriptor(std::exchange(raw, nullptr));
  }
};

class Plan {
public:
  Plan(const sluice_convolution &key, cudnnHandle_t handle) : key(key), handle(handle) {}

  sluice_status prepare();

  sluice_convolution key;
  cudnnHandle_t handle;
  int64_t workspaceBytes = 0;

private:
  using Axis = std::remove_extent_t<decltype(sluice_convolution::axes)>;

  cudnnDataType_t getType() const {
    return key.dtype == SLUICE_FLOAT64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
  }
  void describeTensor(int index, int64_t outer, int64_t channels, int64_t Axis::*size);
  void describeWindow();
  void describeOperation();
  bool isAllowed(const Descriptor &configuration) const;
  bool choose(cudnnBackendHeurMode_t mode);

  // Each may refer to those before it, and is destroyed before them.
  Descriptor tensors[std::size(kTensorIds)];
  Descriptor window;
  Descriptor operation;
  Descriptor graph;
  Descriptor heuristic;
  Descriptor configurations[kMostEngines];

public:
  Descriptor execution;
};

struct Convolve {
  Plan *plan;
  void *tensors[std::size(kTensorIds)];
  void *workspace;
};

struct Convolutions final : Attachment {
  explicit Convolutions(const Allocator &allocator) : allocator(allocator), plans(allocator) {}

  void destroy() override {
    plans.clear();
    if (handle)
      table.cudnnDestroy(handle);
    allocator.destroy(this);
  }

  const Allocator &allocator;
  cudnnHandle_t handle = nullptr;
  Plans<Plan> plans;
};

} // namespace

sluice_status openCudnn() {
  const Library::Symbol symbols[] = {CUDNN_FUNCTIONS(SLUICE_LIST_FUNCTION)};
  return openToolkitLibrary(library, "libcudnn.so.9", "nvidia-cudnn-cu13", symbols);
}

static sluice_status check(cudnnStatus_t result, const char *action) {
  if (result == CUDNN_STATUS_SUCCESS)
    return SLUICE_OK;
  bool lacksMemory = result == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                     result == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  return fail(lacksMemory ? SLUICE_RESOURCE_EXHAUSTED : SLUICE_INTERNAL,
              "cuDNN cannot %s: %s; --cuda-libraries=off does without it", action,
              table.cudnnGetErrorString(result));
}

/// cuDNN lists the channels second, wherever they are in memory.
void Plan::describeTensor(int index, int64_t outer, int64_t channels, int64_t Axis::*size) {
  int64_t sizes[kMostAxes] = {outer, channels};
  int64_t strides[kMostAxes] = {channels, 1};
  for (int64_t axis = key.spatial_axes; axis-- > 0;) {
    sizes[2 + axis] = key.axes[axis].*size;
    strides[2 + axis] = std::exchange(strides[0], strides[0] * sizes[2 + axis]);
  }
  cudnnDataType_t type = getType();
  tensors[index]
      .create(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, sizes, 2 + key.spatial_axes)
      .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides, 2 + key.spatial_axes)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, kTensorIds[index])
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, kDeviceAlignment)
      .finalize();
}

void Plan::describeWindow() {
  cudnnDataType_t type = getType();
  cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  window.create(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &type)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, key.spatial_axes);
  auto setForEachAxis = [&](cudnnBackendAttributeName_t name, int64_t Axis::*field) {
    int64_t values[SLUICE_MOST_SPATIAL_AXES];
    std::ranges::transform(key.axes, values, field);
    window.set(name, CUDNN_TYPE_INT64, values, key.spatial_axes);
  };
  setForEachAxis(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &Axis::padding);
  setForEachAxis(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &Axis::padding);
  setForEachAxis(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &Axis::stride);
  setForEachAxis(CUDNN_ATTR_CONVOLUTION_DILATIONS, &Axis::dilation);
  window.finalize();
}

void Plan::describeOperation() {
  auto setFactor = [&](cudnnBackendAttributeName_t name, double value) {
    auto narrow = static_cast<float>(value);
    if (key.dtype == SLUICE_FLOAT64)
      operation.set(name, CUDNN_TYPE_DOUBLE, &value);
    else
      operation.set(name, CUDNN_TYPE_FLOAT, &narrow);
  };
  if (key.gives_filter) {
    operation.create(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, tensors[0])
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, tensors[1])
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, tensors[2])
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, window);
    setFactor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, 1);
    setFactor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, 0);
  } else {
    operation.create(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensors[0])
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensors[1])
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, tensors[2])
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window);
    setFactor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1);
    setFactor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0);
  }
  operation.finalize();
}

/// Results must repeat and keep their precision, and a NaN must reach only the windows that hold it.
bool Plan::isAllowed(const Descriptor &configuration) const {
  Descriptor engine;
  engine.create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  if (configuration.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                        static_cast<void *>(&engine.raw)) != 1)
    return false;
  cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  int64_t count =
      engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, notes, std::size(notes));
  bool allowsTensorCores = key.allows_tf32 || key.dtype == SLUICE_FLOAT64;
  return count >= 0 && std::all_of(notes, notes + count, [&](cudnnBackendNumericalNote_t note) {
           return note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP ||
                  (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && allowsTensorCores);
         });
}

/// By the library's heuristic and not by trials, which could choose another order of sums in each run.
bool Plan::choose(cudnnBackendHeurMode_t mode) {
  heuristic.create(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
      .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode)
      .finalize();
  int64_t offered = std::min(
      heuristic.countValues(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR), kMostEngines);
  if (offered == 0)
    return false;
  cudnnBackendDescriptor_t results[kMostEngines];
  for (int64_t index = 0; index < offered; ++index) {
    if (!configurations[index].create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).isOk())
      return false;
    results[index] = configurations[index].raw;
  }
  int64_t count = heuristic.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                static_cast<void *>(results), offered);
  for (int64_t index = 0; index < count; ++index) {
    if (!isAllowed(configurations[index]))
      continue;
    execution.create(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, static_cast<void *>(&handle))
        .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configurations[index])
        .finalize();
    if (execution.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &workspaceBytes) == 1 &&
        workspaceBytes <= kMostWorkspaceBytes)
      return true;
  }
  return false;
}

sluice_status Plan::prepare() {
  describeTensor(0, key.batch, key.inputs, &Axis::input);
  describeTensor(1, key.outputs, key.inputs / key.groups, &Axis::taps);
  describeTensor(2, key.batch, key.outputs, &Axis::output);
  describeWindow();
  describeOperation();
  graph.create(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, static_cast<void *>(&handle))
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
  if (!graph.finalize())
    return check(graph.status, "describe a convolution");
  return choose(CUDNN_HEUR_MODE_A) || choose(CUDNN_HEUR_MODE_FALLBACK)
             ? SLUICE_OK
             : check(CUDNN_STATUS_NOT_SUPPORTED, "find a deterministic engine for a convolution");
}

static sluice_status issueConvolve(std::span<const int64_t> words, CUstream stream) {
  auto command = Commands::read<Convolve>(words);
  Descriptor memory;
  memory.create(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, kTensorIds, std::size(kTensorIds))
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, static_cast<void *>(command.tensors),
           std::size(kTensorIds))
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, static_cast<void *>(&command.workspace));
  cudnnStatus_t status =
      memory.finalize() ? table.cudnnSetStream(command.plan->handle, stream) : memory.status;
  if (status == CUDNN_STATUS_SUCCESS)
    status = table.cudnnBackendExecute(command.plan->handle, command.plan->execution.raw, memory.raw);
  return check(status, "convolve");
}

static Convolutions *getConvolutions(GpuStream &stream) {
  if (!stream.cudnn)
    stream.cudnn = stream.allocator.create<Convolutions>(stream.allocator);
  auto *convolutions = static_cast<Convolutions *>(stream.cudnn);
  if (!convolutions)
    return stream.context.outOfMemory();
  return convolutions->handle || stream.report(check(table.cudnnCreate(&convolutions->handle), "start"))
             ? convolutions
             : nullptr;
}

} // namespace sluice::runtime::cuda

void sluice_gpu_convolve(sluice_context *context, const sluice_convolution *convolution, void *input,
                         void *filter, void *output) {
  using namespace sluice::runtime::cuda;
  GpuStream &stream = GpuStream::of(*context);
  int64_t elementBytes = sluice::runtime::getDTypeBytes(static_cast<int32_t>(convolution->dtype));
  int64_t inputBytes = elementBytes * convolution->batch * convolution->inputs;
  int64_t filterBytes = elementBytes * convolution->outputs * convolution->inputs / convolution->groups;
  int64_t outputBytes = elementBytes * convolution->batch * convolution->outputs;
  for (const auto &axis : std::span(convolution->axes, convolution->spatial_axes)) {
    inputBytes *= axis.input;
    filterBytes *= axis.taps;
    outputBytes *= axis.output;
  }
  // cuDNN has no empty tensors.
  if (inputBytes == 0 || filterBytes == 0 || outputBytes == 0)
    return convolution->gives_filter ? stream.clear(filter, filterBytes) : stream.clear(output, outputBytes);
  Convolutions *convolutions = context->isOk() ? getConvolutions(stream) : nullptr;
  if (Plan *plan = convolutions
                       ? stream.getPlan<Plan>(convolutions->plans, *convolution, convolutions->handle)
                       : nullptr)
    stream.record(
        issueConvolve,
        Convolve{plan, {input, filter, output}, stream.reserve(GpuStream::Workspace, plan->workspaceBytes)});
}
