// The stand-in for cuDNN: convolutions, and the gradients of their filters. Its heuristic first offers
// engines that a deterministic float32 program must pass over.
#include "test/cuda-stand-in/CudnnDescriptors.h"

#include <algorithm>
#include <array>
#include <set>

using namespace stand_in;

// NOLINTNEXTLINE(readability-identifier-naming): cudnn_graph.h names it.
struct cudnnContext {
  CUstream stream = nullptr;
};

/// Of each engine. As on an H100, many with tensor cores come before the first without.
static constexpr auto kNotes = [] {
  std::array<cudnnBackendNumericalNote_t, 37> notes{};
  notes.fill(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  notes.front() = CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
  notes.back() = CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;
  return notes;
}();
static constexpr int64_t kWorkspaceBytes = 8192;

static std::set<const void *> living;

template <typename Body>
static cudnnStatus_t guardCudnn(Body body) {
  return guard(body, [](CUresult result) {
    return result == CUDA_SUCCESS ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
  });
}

template <typename Object = Descriptor>
static Object &get(void *handle) {
  require(living.contains(handle), "an object of cuDNN does not exist");
  return *static_cast<Object *>(handle);
}

template <typename Object>
static cudnnStatus_t destroy(void *handle) {
  return guardCudnn([&] {
    Object *object = &get<Object>(handle);
    living.erase(handle);
    delete object;
  });
}

static void offerEngine(const Descriptor &heuristic, int64_t number, Descriptor &configuration) {
  Descriptor engine{CUDNN_BACKEND_ENGINE_DESCRIPTOR};
  const Descriptor *part =
      &heuristic.getPart(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  engine.set(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, static_cast<void *>(&part));
  engine.set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &number);
  engine.finalize();
  part = &engine;
  configuration.set(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                    static_cast<void *>(&part));
  configuration.finalize();
}

/// Counts through all coordinates of `sizes` from the third axis on.
static bool advance(Numbers &coordinates, const Numbers &sizes) {
  for (size_t axis = sizes.size(); axis-- > 2; coordinates[axis] = 0)
    if (++coordinates[axis] < sizes[axis])
      return true;
  return false;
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
    } while (advance(tap, conv.filter.sizes));
  } while (advance(pixel, conv.output.sizes));
}

template <typename Real>
static void convolve(const Convolution &conv, const std::map<int64_t, uint64_t> &addresses, bool usesTf32) {
  auto getData = [&](const Tensor &tensor) {
    return reinterpret_cast<Real *>(resolve(addresses.at(tensor.id), tensor.countBytes()));
  };
  auto multiply = [&](Real a, Real b) { return usesTf32 ? roundToTf32(a) * roundToTf32(b) : a * b; };
  Real *input = getData(conv.input);
  Real *filter = getData(conv.filter);
  Real *output = getData(conv.output);
  const Tensor &result = conv.givesFilter ? conv.filter : conv.output;
  std::memset(getData(result), 0, result.countBytes());
  int64_t depth = conv.filter.sizes[1];
  int64_t outputsInGroup = conv.filter.sizes[0] / (conv.input.sizes[1] / depth);
  forEachTap(conv, [&](int64_t inputOffset, int64_t filterOffset, int64_t outputOffset) {
    for (int64_t channel = 0; channel < conv.filter.sizes[0]; ++channel) {
      const Real *pixel = input + inputOffset + channel / outputsInGroup * depth;
      Real *weights = filter + filterOffset + channel * conv.filter.strides[0];
      Real &sum = output[outputOffset + channel];
      for (int64_t inner = 0; inner < depth; ++inner) {
        if (conv.givesFilter)
          weights[inner] += multiply(pixel[inner], sum);
        else
          sum += multiply(pixel[inner], weights[inner]);
      }
    }
  });
}

static std::map<int64_t, uint64_t> getAddresses(const Convolution &conv, const Descriptor &pack) {
  std::map<int64_t, uint64_t> addresses;
  Numbers ids = pack.getAll(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  for (size_t index = 0; index < ids.size(); ++index)
    addresses[ids[index]] = pack.getAll<uint64_t>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)[index];
  for (const Tensor *tensor : {&conv.input, &conv.filter, &conv.output})
    require(addresses[tensor->id] != 0 && addresses[tensor->id] % tensor->alignment == 0,
            "a tensor has no address, or is less aligned than it says");
  const Tensor &result = conv.givesFilter ? conv.filter : conv.output;
  for (const Tensor *other : {&conv.input, conv.givesFilter ? &conv.output : &conv.filter})
    require(addresses[result.id] >= addresses[other->id] + other->countBytes() ||
                addresses[other->id] >= addresses[result.id] + result.countBytes(),
            "a convolution overwrites an operand");
  return addresses;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char *cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_BAD_PARAM ? "CUDNN_STATUS_BAD_PARAM" : "CUDNN_STATUS_NOT_SUPPORTED";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  return guardCudnn([&] {
    requireContext();
    living.insert(*handle = new cudnnContext);
  });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return destroy<cudnnContext>(handle); }

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return guardCudnn([&] { get<cudnnContext>(handle).stream = stream; });
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *descriptor) {
  return guardCudnn([&] { living.insert(*descriptor = new Descriptor{type}); });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return destroy<Descriptor>(descriptor);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return guardCudnn([&] { get(descriptor).finalize(); });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void *values) {
  return guardCudnn([&] { get(descriptor).set(name, type, count, values); });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room, int64_t *count,
                                       void *values) {
  return guardCudnn([&] {
    const Descriptor &descriptor = get(handle);
    if (descriptor.isFinal && name == CUDNN_ATTR_ENGINEHEUR_RESULTS && room == 0) {
      *count = std::ssize(kNotes);
      return;
    }
    require(descriptor.isFinal && room > 0 && values,
            "a descriptor of cuDNN is read before it is final, or into nothing");
    auto *descriptors = static_cast<cudnnBackendDescriptor_t *>(values);
    *count = 1;
    if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS && type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      *count = std::min(room, std::ssize(kNotes));
      for (int64_t number = 0; number < *count; ++number)
        offerEngine(descriptor, number, get(descriptors[number]));
    } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE && type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      require(get(*descriptors).type == CUDNN_BACKEND_ENGINE_DESCRIPTOR,
              "an engine is read into another kind of descriptor");
      get(*descriptors) = descriptor.getPart(name, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE && type == CUDNN_TYPE_NUMERICAL_NOTE) {
      *static_cast<cudnnBackendNumericalNote_t *>(values) =
          kNotes[descriptor.get(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)];
    } else {
      require(name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE && type == CUDNN_TYPE_INT64 &&
                  descriptor.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
              "an attribute of cuDNN cannot be read");
      *static_cast<int64_t *>(values) = kWorkspaceBytes;
      logEvent("plan convolution");
    }
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  return guardCudnn([&] {
    requireContext();
    require(get(plan).isFinal && get(pack).isFinal, "a plan or a variant pack is not final");
    const Descriptor &engine =
        get(plan)
            .getPart(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
            .getPart(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendNumericalNote_t note = kNotes[engine.get(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)];
    require(note != CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
            "an engine whose results do not repeat has been chosen");
    Convolution conv = getConvolution(
        engine.getPart(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR));
    logEvent(conv.givesFilter ? "filter gradient" : "convolution");
    enqueue(get<cudnnContext>(handle).stream,
            [=, addresses = getAddresses(conv, get(pack)),
             workspace = get(pack).get<uint64_t>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE)] {
              std::memset(resolve(workspace, kWorkspaceBytes), kPoison, kWorkspaceBytes);
              (conv.input.type == CUDNN_DATA_FLOAT
                   ? convolve<float>
                   : convolve<double>)(conv, addresses, note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
            });
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
