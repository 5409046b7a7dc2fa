// The stand-in for cuDNN: convolutions, products and what can be fused with them. Its heuristic first offers
// engines that a deterministic float32 program must pass over.
#include "test/cuda-stand-in/CudnnOperations.h"

#include <algorithm>
#include <array>
#include <fstream>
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

static int64_t countEngines(const Descriptor &heuristic) {
  OperationGraph graph(
      heuristic.getPart(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR));
  return graph.operations.size() > 1 && getSetting("FUSES", 1) == 0 ? 0 : std::ssize(kNotes);
}

namespace {
/// What an execution plan has been made of.
struct Choice {
  explicit Choice(const Descriptor &plan)
      : engine(plan.getPart(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
                   .getPart(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR)),
        graph(engine.getPart(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)),
        note(kNotes[engine.get(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)]) {}

  bool usesTensorCores() const { return note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE; }

  const Descriptor &engine;
  const Descriptor &graph;
  cudnnBackendNumericalNote_t note;
};
} // namespace

/// test/gpu/plans.py shows these to the real cuDNN.
static void logPlan(const Choice &choice) {
  logEvent("plan graph");
  if (const char *path = std::getenv("SLUICE_STAND_IN_PLANS"))
    std::ofstream(path, std::ios::app | std::ios::binary)
        << (choice.usesTensorCores() ? "[true," : "[false,") + choice.graph.describe() + "]\n";
}

static Addresses getAddresses(const Descriptor &pack) {
  Addresses addresses;
  Numbers ids = pack.getAll(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  for (size_t index = 0; index < ids.size(); ++index)
    addresses[ids[index]] = pack.getAll<uint64_t>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)[index];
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
      *count = countEngines(descriptor);
      return;
    }
    require(descriptor.isFinal && room > 0 && values,
            "a descriptor of cuDNN is read before it is final, or into nothing");
    auto *descriptors = static_cast<cudnnBackendDescriptor_t *>(values);
    *count = 1;
    if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS && type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      *count = std::min(room, countEngines(descriptor));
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
      logPlan(Choice(descriptor));
    }
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  return guardCudnn([&] {
    requireContext();
    require(get(plan).isFinal && get(pack).isFinal, "a plan or a variant pack is not final");
    Choice choice(get(plan));
    require(choice.note != CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
            "an engine whose results do not repeat has been chosen");
    OperationGraph graph(choice.graph);
    std::string event = "cudnn";
    for (const Operation &operation : graph.operations)
      event += " " + operation.name;
    logEvent(event);
    enqueue(get<cudnnContext>(handle).stream,
            [work = graph.prepare(getAddresses(get(pack)), choice.usesTensorCores()),
             workspace = get(pack).get<uint64_t>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE)] {
              std::memset(resolve(workspace, kWorkspaceBytes), kPoison, kWorkspaceBytes);
              work();
            });
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
