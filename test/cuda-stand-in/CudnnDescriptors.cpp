#include "test/cuda-stand-in/CudnnDescriptors.h"

#include "test/cuda-stand-in/CudnnOperations.h"

#include <algorithm>

namespace stand_in {

namespace {
/// The attributes from `first` to `last` belong to one kind of descriptor, and have one type.
struct Rule {
  cudnnBackendDescriptorType_t owner;
  cudnnBackendAttributeType_t type;
  cudnnBackendAttributeName_t first;
  cudnnBackendAttributeName_t last = first;
  bool isOptional = false;
};
} // namespace

static constexpr auto kForward = CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR;
static constexpr auto kBackward = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR;

static constexpr auto kPointwise = CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR;

static constexpr Rule kRules[] = {
    {CUDNN_BACKEND_TENSOR_DESCRIPTOR, CUDNN_TYPE_BOOLEAN, CUDNN_ATTR_TENSOR_IS_VIRTUAL,
     CUDNN_ATTR_TENSOR_IS_BY_VALUE},
    {CUDNN_BACKEND_POINTWISE_DESCRIPTOR, CUDNN_TYPE_POINTWISE_MODE, CUDNN_ATTR_POINTWISE_MODE},
    {CUDNN_BACKEND_POINTWISE_DESCRIPTOR, CUDNN_TYPE_DATA_TYPE, CUDNN_ATTR_POINTWISE_MATH_PREC},
    {kPointwise, CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_POINTWISE_XDESC},
    {kPointwise, CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
     CUDNN_ATTR_OPERATION_POINTWISE_BDESC, true},
    {kPointwise, CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_ATTR_OPERATION_POINTWISE_YDESC},
    {CUDNN_BACKEND_MATMUL_DESCRIPTOR, CUDNN_TYPE_DATA_TYPE, CUDNN_ATTR_MATMUL_COMP_TYPE},
    {CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_MATMUL_ADESC, CUDNN_ATTR_OPERATION_MATMUL_DESC},
    {CUDNN_BACKEND_REDUCTION_DESCRIPTOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, CUDNN_ATTR_REDUCTION_OPERATOR},
    {CUDNN_BACKEND_REDUCTION_DESCRIPTOR, CUDNN_TYPE_DATA_TYPE, CUDNN_ATTR_REDUCTION_COMP_TYPE},
    {CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_REDUCTION_XDESC, CUDNN_ATTR_OPERATION_REDUCTION_DESC},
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
  int64_t narrowBytes = valueType == CUDNN_TYPE_BOOLEAN ? 1 : 4;
  attributes[name].assign(static_cast<const char *>(values),
                          static_cast<const char *>(values) + count * (isWide ? 8 : narrowBytes));
  forms[name] = {valueType, count};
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

std::string Descriptor::describe() const {
  auto join = [](const auto &items, auto show) {
    std::string text;
    for (const auto &item : items)
      text += (text.empty() ? "" : ",") + show(item);
    return "[" + text + "]";
  };
  auto showAttribute = [&](const auto &attribute) {
    const auto &[name, bytes] = attribute;
    auto [valueType, count] = forms.at(name);
    std::string values = "null";
    if (parts.contains(name))
      values = join(parts.at(name), std::mem_fn(&Descriptor::describe));
    else if (valueType != CUDNN_TYPE_HANDLE)
      values = join(bytes, [](unsigned char byte) { return std::to_string(byte); });
    return "[" + std::to_string(name) + "," + std::to_string(valueType) + "," + std::to_string(count) + "," +
           values + "]";
  };
  return "[" + std::to_string(type) + "," + join(attributes, showAttribute) + "]";
}

void Descriptor::finalize() {
  require(!isFinal, "a descriptor of cuDNN is finalized twice");
  for (const Rule &rule : kRules)
    for (int name = rule.first; rule.owner == type && !rule.isOptional && name <= rule.last; ++name)
      getAll<char>(static_cast<cudnnBackendAttributeName_t>(name));
  if (type == CUDNN_BACKEND_TENSOR_DESCRIPTOR)
    std::ignore = Tensor(*this);
  else if (type == kForward || type == kBackward)
    std::ignore = Operation(*this);
  else if (type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
    std::ignore = OperationGraph(*this);
  else if (type == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
    require(getAll(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).size() ==
                getAll(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).size(),
            "a variant pack needs a pointer for each id");
  isFinal = true;
}

} // namespace stand_in
