#include "runtime/cuda/CudnnPlan.h"

#include "runtime/base/Device.h"

namespace sluice::runtime::cuda {

static constexpr int64_t kMostWorkspaceBytes = int64_t{1} << 30;

static cudnnDataType_t getDataType(int64_t dtype) {
  switch (dtype) {
  case SLUICE_FLOAT16:
    return CUDNN_DATA_HALF;
  case SLUICE_BFLOAT16:
    return CUDNN_DATA_BFLOAT16;
  case SLUICE_FLOAT64:
    return CUDNN_DATA_DOUBLE;
  default:
    return CUDNN_DATA_FLOAT;
  }
}

static cudnnPointwiseMode_t getPointwiseMode(int64_t function) {
  static constexpr std::pair<int64_t, cudnnPointwiseMode_t> kModes[] = {
      {SLUICE_GRAPH_ADD, CUDNN_POINTWISE_ADD},       {SLUICE_GRAPH_SUB, CUDNN_POINTWISE_SUB},
      {SLUICE_GRAPH_MUL, CUDNN_POINTWISE_MUL},       {SLUICE_GRAPH_DIV, CUDNN_POINTWISE_DIV},
      {SLUICE_GRAPH_MAX, CUDNN_POINTWISE_MAX},       {SLUICE_GRAPH_MIN, CUDNN_POINTWISE_MIN},
      {SLUICE_GRAPH_NEG, CUDNN_POINTWISE_NEG},       {SLUICE_GRAPH_ABS, CUDNN_POINTWISE_ABS},
      {SLUICE_GRAPH_EXP, CUDNN_POINTWISE_EXP},       {SLUICE_GRAPH_LOG, CUDNN_POINTWISE_LOG},
      {SLUICE_GRAPH_ERF, CUDNN_POINTWISE_ERF},       {SLUICE_GRAPH_TANH, CUDNN_POINTWISE_TANH_FWD},
      {SLUICE_GRAPH_RELU, CUDNN_POINTWISE_RELU_FWD}, {SLUICE_GRAPH_RECIPROCAL, CUDNN_POINTWISE_RECIPROCAL},
  };
  return std::ranges::find(kModes, function, [](const auto &mode) { return mode.first; })->second;
}

/// cuDNN takes 0 for no tensor.
static int64_t getId(int64_t number) { return number + 1; }

CudnnPlan::CudnnPlan(std::string_view key, cudnnHandle_t handle) : handle(handle) {
  std::ranges::copy(key, copy);
}

cudnnDataType_t CudnnPlan::getComputeType() const {
  return getTensors(getGraph()).front().dtype == SLUICE_FLOAT64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

void CudnnPlan::describe(const sluice_graph_tensor &tensor, int64_t number) {
  tensors[number]
      .create(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .choose(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, getDataType(tensor.dtype))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, tensor.sizes, getGraph().rank)
      .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, tensor.strides, getGraph().rank)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, getId(number))
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, kDeviceAlignment)
      .choose(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, tensor.storage == SLUICE_GRAPH_VIRTUAL)
      .choose(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, tensor.storage == SLUICE_GRAPH_SCALAR)
      .finalize();
}

void CudnnPlan::describeConvolution(const sluice_graph_step &step, Operation &operation) {
  using Axis = std::remove_extent_t<decltype(sluice_graph::window)>;
  Descriptor &window = operation.settings;
  Descriptor &whole = operation.whole;
  int64_t spatialAxes = getGraph().rank - 2;
  window.create(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .choose(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, getComputeType())
      .choose(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, spatialAxes);
  auto setForEachAxis = [&](cudnnBackendAttributeName_t name, int64_t Axis::*field) {
    int64_t values[SLUICE_MOST_SPATIAL_AXES];
    std::ranges::transform(getGraph().window, values, field);
    window.set(name, CUDNN_TYPE_INT64, values, spatialAxes);
  };
  setForEachAxis(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &Axis::padding);
  setForEachAxis(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &Axis::padding);
  setForEachAxis(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &Axis::stride);
  setForEachAxis(CUDNN_ATTR_CONVOLUTION_DILATIONS, &Axis::dilation);
  window.finalize();

  auto setFactor = [&](cudnnBackendAttributeName_t name, double value) {
    if (getComputeType() == CUDNN_DATA_DOUBLE)
      whole.choose(name, CUDNN_TYPE_DOUBLE, value);
    else
      whole.choose(name, CUDNN_TYPE_FLOAT, static_cast<float>(value));
  };
  if (step.function == SLUICE_GRAPH_FILTER_GRADIENT) {
    whole.create(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, tensors[step.left])
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, tensors[step.right])
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, tensors[step.result])
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, window);
    setFactor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, 1);
    setFactor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, 0);
  } else {
    whole.create(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensors[step.left])
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensors[step.right])
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, tensors[step.result])
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window);
    setFactor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1);
    setFactor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0);
  }
}

void CudnnPlan::describeProduct(const sluice_graph_step &step, Operation &operation) {
  operation.settings.create(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
      .choose(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, getComputeType())
      .finalize();
  operation.whole.create(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, tensors[step.left])
      .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, tensors[step.right])
      .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, tensors[step.result])
      .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, operation.settings);
}

void CudnnPlan::describeReduction(const sluice_graph_step &step, Operation &operation) {
  operation.settings.create(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
      .choose(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE,
              step.function == SLUICE_GRAPH_REDUCE_MAX ? CUDNN_REDUCE_TENSOR_MAX : CUDNN_REDUCE_TENSOR_ADD)
      .choose(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, getComputeType())
      .finalize();
  operation.whole.create(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, tensors[step.left])
      .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, tensors[step.result])
      .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, operation.settings);
}

void CudnnPlan::describePointwise(const sluice_graph_step &step, Operation &operation) {
  operation.settings.create(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
      .choose(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, getPointwiseMode(step.function))
      .choose(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, getComputeType())
      .finalize();
  operation.whole.create(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, operation.settings)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, tensors[step.left])
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, tensors[step.result]);
  if (step.right >= 0)
    operation.whole.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, tensors[step.right]);
}

void CudnnPlan::describe(const sluice_graph_step &step, Operation &operation) {
  switch (step.function) {
  case SLUICE_GRAPH_CONVOLVE:
  case SLUICE_GRAPH_FILTER_GRADIENT:
    return describeConvolution(step, operation);
  case SLUICE_GRAPH_MATMUL:
    return describeProduct(step, operation);
  case SLUICE_GRAPH_REDUCE_MAX:
  case SLUICE_GRAPH_REDUCE_SUM:
    return describeReduction(step, operation);
  default:
    return describePointwise(step, operation);
  }
}

bool CudnnPlan::describeGraph() {
  for (int64_t number = 0; const sluice_graph_tensor &tensor : getTensors(getGraph()))
    describe(tensor, number++);
  cudnnBackendDescriptor_t list[SLUICE_MOST_GRAPH_STEPS];
  for (int64_t number = 0; const sluice_graph_step &step : getSteps(getGraph())) {
    Descriptor &whole = operations[number].whole;
    describe(step, operations[number]);
    if (!whole.finalize()) {
      graph.status = whole.status;
      return false;
    }
    list[number++] = whole.raw;
  }
  return graph.create(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, static_cast<void *>(&handle))
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<void *>(list),
           getGraph().step_count)
      .finalize();
}

/// Results must repeat and keep their precision, and a NaN must reach only the windows that hold it.
bool CudnnPlan::isAllowed(const Descriptor &configuration) const {
  Descriptor engine;
  engine.create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  if (configuration.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                        static_cast<void *>(&engine.raw)) != 1)
    return false;
  cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  int64_t count =
      engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, notes, std::size(notes));
  return count >= 0 && std::all_of(notes, notes + count, [&](cudnnBackendNumericalNote_t note) {
           return note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP ||
                  (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && getGraph().allows_tensor_cores);
         });
}

/// By the library's heuristic and not by trials, which could choose another order of sums in each run.
bool CudnnPlan::choose(cudnnBackendHeurMode_t mode) {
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

sluice_status CudnnPlan::prepare() {
  bool isDescribed = describeGraph();
  isChosen = isDescribed && choose(CUDNN_HEUR_MODE_A);
  if (isChosen || getGraph().is_optional)
    return SLUICE_OK;
  if (!isDescribed)
    return check(graph.status, "describe a convolution");
  isChosen = choose(CUDNN_HEUR_MODE_FALLBACK);
  return isChosen ? SLUICE_OK
                  : check(CUDNN_STATUS_NOT_SUPPORTED, "find a deterministic engine for a convolution");
}

sluice_status CudnnPlan::run(std::span<const int64_t> memories, void *workspace, CUstream stream) const {
  int64_t ids[SLUICE_MOST_GRAPH_TENSORS];
  const void *addresses[SLUICE_MOST_GRAPH_TENSORS];
  int64_t count = 0;
  for (int64_t number = 0; number < std::ssize(memories); ++number) {
    const sluice_graph_tensor &tensor = getTensors(getGraph())[number];
    if (tensor.storage == SLUICE_GRAPH_VIRTUAL)
      continue;
    ids[count] = getId(number);
    addresses[count++] = tensor.storage == SLUICE_GRAPH_SCALAR
                             ? &tensor.scalar
                             : std::bit_cast<const void *>(memories[number]);
  }
  Descriptor pack;
  pack.create(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids, count)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, static_cast<void *>(addresses), count)
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, static_cast<void *>(&workspace));
  cudnnStatus_t status = pack.finalize() ? getCudnn().cudnnSetStream(handle, stream) : pack.status;
  if (status == CUDNN_STATUS_SUCCESS)
    status = getCudnn().cudnnBackendExecute(handle, execution.raw, pack.raw);
  return check(status, "run its plan");
}

} // namespace sluice::runtime::cuda
