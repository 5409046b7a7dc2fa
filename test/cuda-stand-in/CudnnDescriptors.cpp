#include "test/cuda-stand-in/CudnnDescriptors.h"

#include <algorithm>

namespace stand_in {

namespace {
/// The attributes from `first` to `last` belong to one kind of descriptor, and have one type.
struct Rule {
  cudnnBackendDescriptorType_t owner;
  cudnnBackendAttributeType_t type;
  cudnnBackendAttributeName_t first;
  cudnnBackendAttributeName_t last = first;
};
} // namespace

static constexpr auto kForward = CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR;
static constexpr auto kBackward = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR;

static constexpr Rule kRules[] = {
    {CUDNN_BACKEND_TENSOR_DESCRIPTOR, CUDNN_TYPE_DATA_TYPE, CUDNN_ATTR_TENSOR_DATA_TYPE},
    {CUDNN_BACKEND_TENSOR_DESCRIPTOR, CUDNN_TYPE_INT64, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT},
    {CUDNN_BACKEND_TENSOR_DESCRIPTOR, CUDNN_TYPE_INT64, CUDNN_ATTR_TENSOR_DIMENSIONS,
     CUDNN_ATTR_TENSOR_STRIDES},
    {CUDNN_BACKEND_TENSOR_DESCRIPTOR, CUDNN_TYPE_INT64, CUDNN_ATTR_TENSOR_UNIQUE_ID},
    {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, CUDNN_TYPE_DATA_TYPE, CUDNN_ATTR_CONVOLUTION_COMP_TYPE},
    {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_ATTR_CONVOLUTION_CONV_MODE},
    {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, CUDNN_TYPE_INT64, CUDNN_ATTR_CONVOLUTION_DILATIONS,
     CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS},
    {kForward, CUDNN_TYPE_FLOAT, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {kForward, CUDNN_TYPE_DOUBLE, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {kForward, CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
    {kBackward, CUDNN_TYPE_FLOAT, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
    {kBackward, CUDNN_TYPE_DOUBLE, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
    {kBackward, CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
    {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, CUDNN_TYPE_HANDLE, CUDNN_ATTR_OPERATIONGRAPH_HANDLE},
    {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_ATTR_OPERATIONGRAPH_OPS},
    {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_TYPE_HEUR_MODE, CUDNN_ATTR_ENGINEHEUR_MODE},
    {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR,
     CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH},
    {CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_ATTR_ENGINE_OPERATION_GRAPH},
    {CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_TYPE_INT64, CUDNN_ATTR_ENGINE_GLOBAL_INDEX},
    {CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_ENGINE},
    {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_TYPE_HANDLE, CUDNN_ATTR_EXECUTION_PLAN_HANDLE},
    {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR,
     CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG},
    {CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, CUDNN_TYPE_INT64, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS},
    {CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, CUDNN_TYPE_VOID_PTR, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS},
    {CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, CUDNN_TYPE_VOID_PTR, CUDNN_ATTR_VARIANT_PACK_WORKSPACE},
};

void Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t valueType, int64_t count,
                     const void *values) {
  require(!isFinal && values && count > 0, "a descriptor of cuDNN is set after it is final, or to nothing");
  auto allows = [&](const Rule &rule) {
    return rule.owner == type && rule.type == valueType && rule.first <= name && name <= rule.last;
  };
  require(std::ranges::any_of(kRules, allows),
          "a descriptor of cuDNN has no such attribute, or not of that type");
  bool isWide = valueType == CUDNN_TYPE_INT64 || valueType == CUDNN_TYPE_DOUBLE ||
                valueType == CUDNN_TYPE_HANDLE || valueType == CUDNN_TYPE_VOID_PTR ||
                valueType == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  attributes[name].assign(static_cast<const char *>(values),
                          static_cast<const char *>(values) + count * (isWide ? 8 : 4));
  if (valueType != CUDNN_TYPE_BACKEND_DESCRIPTOR)
    return;
  parts[name].clear();
  for (const Descriptor *part : getAll<const Descriptor *>(name)) {
    require(part && part->isFinal, "a descriptor of cuDNN is used before it is final");
    parts[name].push_back(*part);
  }
}

const Descriptor &Descriptor::getPart(cudnnBackendAttributeName_t name,
                                      cudnnBackendDescriptorType_t partType) const {
  require(parts.contains(name) && parts.at(name).size() == 1 && parts.at(name).front().type == partType,
          "a descriptor of cuDNN lacks a part of the right kind");
  return parts.at(name).front();
}

static bool areAtLeast(const Numbers &numbers, int64_t least) {
  return std::ranges::all_of(numbers, [=](int64_t number) { return number >= least; });
}

Tensor::Tensor(const Descriptor &descriptor)
    : type(descriptor.get<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE)),
      sizes(descriptor.getAll(CUDNN_ATTR_TENSOR_DIMENSIONS)),
      strides(descriptor.getAll(CUDNN_ATTR_TENSOR_STRIDES)), id(descriptor.get(CUDNN_ATTR_TENSOR_UNIQUE_ID)),
      alignment(descriptor.get(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)) {
  require(type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_DOUBLE, "a tensor's type is not known");
  require(sizes.size() == strides.size() && areAtLeast(sizes, 1) && areAtLeast(strides, 1),
          "a tensor needs a positive size and stride for each axis");
  require(alignment > 0 && alignment % (type == CUDNN_DATA_FLOAT ? 4 : 8) == 0,
          "a tensor's alignment is not a multiple of its elements' size");
}

size_t Tensor::countBytes() const {
  int64_t elements = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    elements += (sizes[axis] - 1) * strides[axis];
  return elements * (type == CUDNN_DATA_FLOAT ? 4 : 8);
}

/// The engines take only packed tensors, with their channels last or first.
static bool isPackedWithChannelsLast(const Tensor &tensor) {
  int64_t stride = tensor.sizes[1];
  for (size_t axis = tensor.sizes.size(); axis-- > 2; stride *= tensor.sizes[axis])
    if (tensor.strides[axis] != stride)
      return false;
  return tensor.strides[1] == 1 && tensor.strides[0] == stride;
}

static Tensor getTensor(const Descriptor &operation, cudnnBackendAttributeName_t forward,
                        cudnnBackendAttributeName_t backward) {
  return Tensor(
      operation.getPart(operation.type == kForward ? forward : backward, CUDNN_BACKEND_TENSOR_DESCRIPTOR));
}

Convolution::Convolution(const Descriptor &operation)
    : givesFilter(operation.type == kBackward),
      input(getTensor(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X)),
      filter(getTensor(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW)),
      output(getTensor(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY)) {
  const Descriptor &window =
      operation.getPart(givesFilter ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC
                                    : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                        CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  padding = window.getAll(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  strides = window.getAll(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  dilations = window.getAll(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  size_t spatial = window.get(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
  require((spatial == 2 || spatial == 3) && padding.size() == spatial && strides.size() == spatial &&
              dilations.size() == spatial,
          "a convolution needs two or three spatial axes");
  require(areAtLeast(padding, 0) && areAtLeast(strides, 1) && areAtLeast(dilations, 1),
          "a convolution has a negative padding, or a stride or dilation below 1");
  require(padding == window.getAll(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS) &&
              window.get<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION,
          "only correlations with the same padding on both sides are known");
  for (const Tensor *tensor : {&input, &filter, &output}) {
    require(tensor->sizes.size() == spatial + 2 &&
                tensor->type == window.get<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE),
            "the ranks or types of a convolution do not agree");
    require(isPackedWithChannelsLast(*tensor), "a tensor's strides are not those of its sizes");
  }
  require(input.id != filter.id && input.id != output.id && filter.id != output.id,
          "two tensors have one id");
  require(input.sizes[0] == output.sizes[0] && filter.sizes[0] == output.sizes[1] &&
              input.sizes[1] % filter.sizes[1] == 0 &&
              filter.sizes[0] % (input.sizes[1] / filter.sizes[1]) == 0,
          "the batches or channels of a convolution do not agree");
  for (size_t axis = 0; axis < spatial; ++axis) {
    int64_t room =
        input.sizes[2 + axis] + 2 * padding[axis] - ((filter.sizes[2 + axis] - 1) * dilations[axis] + 1);
    require(room >= 0 && output.sizes[2 + axis] == room / strides[axis] + 1,
            "the output of a convolution does not have the size that follows from its window");
  }
  auto getFactor = [&](cudnnBackendAttributeName_t forward, cudnnBackendAttributeName_t backward) {
    cudnnBackendAttributeName_t name = givesFilter ? backward : forward;
    return input.type == CUDNN_DATA_FLOAT ? operation.get<float>(name) : operation.get<double>(name);
  };
  require(getFactor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA) == 1 &&
              getFactor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA) == 0,
          "only an alpha of 1 and a beta of 0 are known");
}

Convolution getConvolution(const Descriptor &graph) {
  require(graph.parts.contains(CUDNN_ATTR_OPERATIONGRAPH_OPS) &&
              graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).size() == 1,
          "only graphs of one operation are known");
  return Convolution(graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).front());
}

void Descriptor::finalize() {
  require(!isFinal, "a descriptor of cuDNN is finalized twice");
  for (const Rule &rule : kRules)
    for (int name = rule.first; rule.owner == type && name <= rule.last; ++name)
      getAll<char>(static_cast<cudnnBackendAttributeName_t>(name));
  if (type == CUDNN_BACKEND_TENSOR_DESCRIPTOR)
    std::ignore = Tensor(*this);
  else if (type == kForward || type == kBackward)
    std::ignore = Convolution(*this);
  else if (type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
    getConvolution(*this);
  else if (type == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
    require(getAll(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).size() ==
                getAll(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).size(),
            "a variant pack needs a pointer for each id");
  isFinal = true;
}

} // namespace stand_in
