#include "test/cuda-stand-in/CudnnOperations.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

namespace stand_in {

static bool areAtLeast(const Numbers &numbers, int64_t least) {
  return std::ranges::all_of(numbers, [=](int64_t number) { return number >= least; });
}

/// Counts through all coordinates of `sizes` from `firstAxis` on.
static bool advance(Numbers &coordinates, const Numbers &sizes, size_t firstAxis = 0) {
  for (size_t axis = sizes.size(); axis-- > firstAxis; coordinates[axis] = 0)
    if (++coordinates[axis] < sizes[axis])
      return true;
  return false;
}

template <typename Visit>
static void forEachPoint(const Numbers &sizes, Visit visit) {
  Numbers point(sizes.size());
  do
    visit(point);
  while (advance(point, sizes));
}

static Element getElement(cudnnDataType_t type) {
  if (type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16)
    return type == CUDNN_DATA_HALF ? Element::Float16 : Element::BFloat16;
  require(type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_DOUBLE, "a tensor's type is not known");
  return type == CUDNN_DATA_FLOAT ? Element::Float32 : Element::Float64;
}

Tensor::Tensor(const Descriptor &descriptor)
    : element(getElement(descriptor.get<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE))),
      sizes(descriptor.getAll(CUDNN_ATTR_TENSOR_DIMENSIONS)),
      strides(descriptor.getAll(CUDNN_ATTR_TENSOR_STRIDES)), id(descriptor.get(CUDNN_ATTR_TENSOR_UNIQUE_ID)),
      alignment(descriptor.get(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)),
      isVirtual(descriptor.get<char>(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0),
      isScalar(descriptor.get<char>(CUDNN_ATTR_TENSOR_IS_BY_VALUE) != 0) {
  require(sizes.size() == strides.size() && areAtLeast(sizes, 1) && areAtLeast(strides, 1),
          "a tensor needs a positive size and stride for each axis");
  require(alignment > 0 && alignment % getBytes(element) == 0,
          "a tensor's alignment is not a multiple of its elements' size");
  require(!isScalar || (countElements() == 1 && element == Element::Float32), "a value is not one float32");
}

size_t Tensor::countElements() const {
  int64_t elements = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    elements += (sizes[axis] - 1) * strides[axis];
  return elements;
}

int64_t Tensor::locate(const Numbers &coordinates) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    offset += sizes[axis] == 1 ? 0 : coordinates[axis] * strides[axis];
  return offset;
}

static constexpr auto kForward = CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR;
static constexpr auto kBackward = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR;

namespace {
struct Convolution {
  explicit Convolution(const Descriptor &operation);

  bool givesFilter;
  Tensor input;
  Tensor filter;
  Tensor output;
  Numbers padding;
  Numbers strides;
  Numbers dilations;
};
} // namespace

/// The engines take only packed tensors, with their channels last or in planes.
static bool isPacked(const Tensor &tensor, bool isPlanar) {
  int64_t stride = isPlanar ? 1 : tensor.sizes[1];
  for (size_t axis = tensor.sizes.size(); axis-- > 2; stride *= tensor.sizes[axis])
    if (tensor.strides[axis] != stride)
      return false;
  return tensor.strides[1] == (isPlanar ? stride : 1) &&
         tensor.strides[0] == stride * (isPlanar ? tensor.sizes[1] : 1);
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
  bool isDouble = input.element == Element::Float64;
  bool isPlanar = !isPacked(input, false) || !isPacked(filter, false) || !isPacked(output, false);
  for (const Tensor *tensor : {&input, &filter, &output}) {
    require(tensor->sizes.size() == spatial + 2 && (tensor->element == input.element || tensor->isVirtual) &&
                window.get<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) ==
                    (isDouble ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT),
            "the ranks or types of a convolution do not agree");
    require(isPacked(*tensor, isPlanar), "the tensors of a convolution are not packed in one layout");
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
    return isDouble ? operation.get<double>(name) : operation.get<float>(name);
  };
  require(getFactor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA) == 1 &&
              getFactor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA) == 0,
          "only an alpha of 1 and a beta of 0 are known");
}

/// Gives the offsets in the input, the filter and the output of each pixel and tap that meet.
template <typename Visit>
static void forEachTap(const Convolution &conv, Visit visit) {
  size_t rank = conv.input.sizes.size();
  Numbers pixel(rank);
  do {
    Numbers tap(rank);
    do {
      int64_t offsets[3] = {};
      bool isInside = true;
      for (size_t axis = 2; axis < rank; ++axis) {
        int64_t place = pixel[axis] * conv.strides[axis - 2] + tap[axis] * conv.dilations[axis - 2] -
                        conv.padding[axis - 2];
        isInside &= place >= 0 && place < conv.input.sizes[axis];
        offsets[0] += place * conv.input.strides[axis];
        offsets[1] += tap[axis] * conv.filter.strides[axis];
        offsets[2] += pixel[axis] * conv.output.strides[axis];
      }
      for (int64_t image = 0; isInside && image < conv.input.sizes[0]; ++image)
        visit(offsets[0] + image * conv.input.strides[0], offsets[1],
              offsets[2] + image * conv.output.strides[0]);
    } while (advance(tap, conv.filter.sizes, 2));
  } while (advance(pixel, conv.output.sizes, 2));
}

static void convolve(const Convolution &conv, const Values &input, const Values &other, Values &result) {
  int64_t depth = conv.filter.sizes[1];
  int64_t outputsInGroup = conv.filter.sizes[0] / (conv.input.sizes[1] / depth);
  int64_t inputStep = conv.input.strides[1];
  int64_t filterStep = conv.filter.strides[1];
  forEachTap(conv, [&](int64_t inputOffset, int64_t filterOffset, int64_t outputOffset) {
    for (int64_t channel = 0; channel < conv.filter.sizes[0]; ++channel) {
      const double *pixel = &input[inputOffset + channel / outputsInGroup * depth * inputStep];
      int64_t weights = filterOffset + channel * conv.filter.strides[0];
      int64_t sum = outputOffset + channel * conv.output.strides[1];
      for (int64_t inner = 0; inner < depth; ++inner) {
        if (conv.givesFilter)
          result[weights + inner * filterStep] += pixel[inner * inputStep] * other[sum];
        else
          result[sum] += pixel[inner * inputStep] * other[weights + inner * filterStep];
      }
    }
  });
}

static void readConvolution(Operation &operation, const Descriptor &descriptor) {
  Convolution conv(descriptor);
  operation.name = conv.givesFilter ? "filter gradient" : "convolution";
  operation.isContraction = true;
  operation.tensors = {conv.input, conv.givesFilter ? conv.output : conv.filter,
                       conv.givesFilter ? conv.filter : conv.output};
  operation.compute = std::bind_front(convolve, conv);
}

static void readTensors(Operation &operation, const Descriptor &descriptor,
                        std::initializer_list<cudnnBackendAttributeName_t> names) {
  for (cudnnBackendAttributeName_t name : names)
    if (descriptor.parts.contains(name))
      operation.tensors.emplace_back(descriptor.getPart(name, CUDNN_BACKEND_TENSOR_DESCRIPTOR));
}

static bool broadcastsTo(const Numbers &sizes, const Numbers &whole) {
  return std::ranges::equal(sizes, whole,
                            [](int64_t size, int64_t other) { return size == 1 || size == other; });
}

static void readProduct(Operation &operation, const Descriptor &descriptor) {
  operation.name = "product";
  operation.isContraction = true;
  readTensors(operation, descriptor,
              {CUDNN_ATTR_OPERATION_MATMUL_ADESC, CUDNN_ATTR_OPERATION_MATMUL_BDESC,
               CUDNN_ATTR_OPERATION_MATMUL_CDESC});
  const Tensor &a = operation.tensors[0];
  const Tensor &b = operation.tensors[1];
  const Tensor &c = operation.tensors[2];
  require(c.sizes.size() >= 3 && a.element == b.element,
          "a product needs three axes, and factors of one type");
  size_t rows = c.sizes.size() - 2;
  int64_t depth = a.sizes.back();
  Numbers leftSizes = c.sizes;
  Numbers rightSizes = c.sizes;
  leftSizes.back() = rightSizes[rows] = depth;
  require(broadcastsTo(a.sizes, leftSizes) && broadcastsTo(b.sizes, rightSizes) && b.sizes[rows] == depth,
          "the sizes of a product do not agree");
  operation.compute = [=](const Values &left, const Values &right, Values &result) {
    forEachPoint(c.sizes, [&](Numbers point) {
      double &sum = result[c.locate(point)];
      int64_t column = std::exchange(point.back(), 0);
      int64_t first = a.locate(point);
      point.back() = column;
      point[rows] = 0;
      int64_t second = b.locate(point);
      for (int64_t inner = 0; inner < depth; ++inner)
        sum += left[first + inner * a.strides.back()] * right[second + inner * b.strides[rows]];
    });
  };
}

static void readReduction(Operation &operation, const Descriptor &descriptor) {
  auto function = descriptor.getPart(CUDNN_ATTR_OPERATION_REDUCTION_DESC, CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                      .get<cudnnReduceTensorOp_t>(CUDNN_ATTR_REDUCTION_OPERATOR);
  bool isSum = function == CUDNN_REDUCE_TENSOR_ADD;
  operation.name = isSum ? "sum" : "largest";
  readTensors(operation, descriptor,
              {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, CUDNN_ATTR_OPERATION_REDUCTION_YDESC});
  const Tensor &x = operation.tensors[0];
  const Tensor &y = operation.tensors[1];
  require((isSum || function == CUDNN_REDUCE_TENSOR_MAX) && broadcastsTo(y.sizes, x.sizes),
          "a reduction is not known, or its sizes do not agree");
  operation.compute = [=](const Values &terms, const Values &, Values &result) {
    std::ranges::fill(result, isSum ? 0 : -HUGE_VAL);
    forEachPoint(x.sizes, [&](const Numbers &point) {
      double &total = result[y.locate(point)];
      total = isSum ? total + terms[x.locate(point)] : std::fmax(total, terms[x.locate(point)]);
    });
  };
}

static void readPointwise(Operation &operation, const Descriptor &descriptor) {
  struct Mode {
    const char *name;
    size_t operands;
    double (*apply)(double, double);
  };
  // Nothing promises that a NaN passes a maximum or a ReLU.
  static const std::map<cudnnPointwiseMode_t, Mode> kModes = {
      {CUDNN_POINTWISE_ADD, {"add", 2, [](double a, double b) { return a + b; }}},
      {CUDNN_POINTWISE_SUB, {"sub", 2, [](double a, double b) { return a - b; }}},
      {CUDNN_POINTWISE_MUL, {"mul", 2, [](double a, double b) { return a * b; }}},
      {CUDNN_POINTWISE_DIV, {"div", 2, [](double a, double b) { return a / b; }}},
      {CUDNN_POINTWISE_MAX, {"max", 2, [](double a, double b) { return std::fmax(a, b); }}},
      {CUDNN_POINTWISE_MIN, {"min", 2, [](double a, double b) { return std::fmin(a, b); }}},
      {CUDNN_POINTWISE_NEG, {"neg", 1, [](double a, double) { return -a; }}},
      {CUDNN_POINTWISE_ABS, {"abs", 1, [](double a, double) { return std::abs(a); }}},
      {CUDNN_POINTWISE_EXP, {"exp", 1, [](double a, double) { return std::exp(a); }}},
      {CUDNN_POINTWISE_LOG, {"log", 1, [](double a, double) { return std::log(a); }}},
      {CUDNN_POINTWISE_ERF, {"erf", 1, [](double a, double) { return std::erf(a); }}},
      {CUDNN_POINTWISE_TANH_FWD, {"tanh", 1, [](double a, double) { return std::tanh(a); }}},
      {CUDNN_POINTWISE_RELU_FWD, {"relu", 1, [](double a, double) { return std::fmax(a, 0.0); }}},
      {CUDNN_POINTWISE_RECIPROCAL, {"reciprocal", 1, [](double a, double) { return 1 / a; }}},
  };
  auto mode = kModes.find(
      descriptor.getPart(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
          .get<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE));
  readTensors(operation, descriptor,
              {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
               CUDNN_ATTR_OPERATION_POINTWISE_YDESC});
  require(mode != kModes.end() && mode->second.operands + 1 == operation.tensors.size(),
          "a pointwise mode is not known, or has other operands");
  operation.name = mode->second.name;
  const Tensor &x = operation.tensors.front();
  const Tensor &b = operation.tensors[mode->second.operands - 1];
  const Tensor &y = operation.tensors.back();
  require(x.sizes == y.sizes && broadcastsTo(b.sizes, y.sizes), "only the second operand may broadcast");
  operation.compute = [=, apply = mode->second.apply](const Values &left, const Values &right,
                                                      Values &result) {
    forEachPoint(y.sizes, [&](const Numbers &point) {
      result[y.locate(point)] = apply(left[x.locate(point)], right[b.locate(point)]);
    });
  };
}

Operation::Operation(const Descriptor &descriptor) {
  if (descriptor.type == kForward || descriptor.type == kBackward)
    readConvolution(*this, descriptor);
  else if (descriptor.type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
    readProduct(*this, descriptor);
  else if (descriptor.type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
    readReduction(*this, descriptor);
  else
    readPointwise(*this, descriptor);
}

OperationGraph::OperationGraph(const Descriptor &descriptor) {
  std::set<int64_t> written;
  for (const Descriptor &part : descriptor.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    const std::vector<Tensor> &tensors = operations.emplace_back(part).tensors;
    for (size_t operand = 0; operand + 1 < tensors.size(); ++operand)
      require(tensors[operand].isVirtual == written.contains(tensors[operand].id),
              "an operation reads a virtual tensor that none has written, or a result from memory");
    require(written.insert(tensors.back().id).second, "a tensor is written twice");
  }
  require(!operations.back().tensors.back().isVirtual, "a graph has no result");
}

static void run(const std::vector<Operation> &operations, const Addresses &addresses,
                std::map<int64_t, Values> values, bool usesTensorCores) {
  for (const Operation &operation : operations) {
    std::vector<Values> operands;
    for (const Tensor &tensor : std::span(operation.tensors).first(operation.tensors.size() - 1)) {
      operands.push_back(values.contains(tensor.id)
                             ? values[tensor.id]
                             : readElements(addresses.at(tensor.id), tensor.countElements(), tensor.element));
      if (usesTensorCores && operation.isContraction && tensor.element == Element::Float32)
        roundToTf32(operands.back());
    }
    const Tensor &result = operation.tensors.back();
    Values &computed = values[result.id] = Values(result.countElements());
    operation.compute(operands.front(), operands.back(), computed);
    if (result.isVirtual)
      continue;
    char *memory = resolve(addresses.at(result.id), result.countBytes());
    forEachPoint(result.sizes, [&](const Numbers &point) {
      writeElement(memory, result.locate(point), result.element, computed[result.locate(point)]);
    });
  }
}

Task OperationGraph::prepare(const Addresses &addresses, bool usesTensorCores) const {
  const Tensor &result = operations.back().tensors.back();
  std::map<int64_t, Values> scalars;
  for (const Operation &operation : operations) {
    for (const Tensor &tensor : operation.tensors) {
      require(tensor.isVirtual != addresses.contains(tensor.id), "only a virtual tensor has no address");
      if (tensor.isScalar)
        scalars[tensor.id] = {*std::bit_cast<const float *>(addresses.at(tensor.id))};
      if (tensor.isVirtual || tensor.isScalar)
        continue;
      uint64_t address = addresses.at(tensor.id);
      require(address != 0 && address % tensor.alignment == 0,
              "a tensor is null, or less aligned than it says");
      require(tensor.id == result.id || addresses.at(result.id) >= address + tensor.countBytes() ||
                  address >= addresses.at(result.id) + result.countBytes(),
              "a graph overwrites an operand");
    }
  }
  return [=, operations = operations] { run(operations, addresses, scalars, usesTensorCores); };
}

} // namespace stand_in
