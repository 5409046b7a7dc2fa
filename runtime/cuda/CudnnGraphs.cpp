// Convolutions, fused epilogues and attention, which cuDNN runs as graphs.
#include "runtime/base/Tensors.h"
#include "runtime/cuda/CudnnPlan.h"
#include "runtime/cuda/GpuStream.h"
#include "runtime/cuda/Plans.h"

namespace sluice::runtime::cuda {

namespace {
/// The tensors' addresses follow it.
struct RunPlan {
  const CudnnPlan *plan;
  void *workspace;
};

struct CudnnGraphs final : Attachment {
  explicit CudnnGraphs(const Allocator &allocator) : allocator(allocator), plans(allocator) {}

  void destroy() override {
    plans.clear();
    if (handle)
      getCudnn().cudnnDestroy(handle);
    allocator.destroy(this);
  }

  const Allocator &allocator;
  cudnnHandle_t handle = nullptr;
  Plans<CudnnPlan> plans;
};
} // namespace

static sluice_status issuePlan(std::span<const int64_t> words, CUstream stream) {
  auto [plan, workspace] = Commands::read<RunPlan>(words);
  return plan->run(words, workspace, stream);
}

static constexpr Commands::Kind kRunPlan = {issuePlan};

static CudnnGraphs *getGraphs(GpuStream &stream) {
  if (!stream.cudnn)
    stream.cudnn = stream.allocator.create<CudnnGraphs>(stream.allocator);
  auto *graphs = static_cast<CudnnGraphs *>(stream.cudnn);
  if (!graphs)
    return stream.context.outOfMemory();
  return graphs->handle || stream.report(check(getCudnn().cudnnCreate(&graphs->handle), "start")) ? graphs
                                                                                                  : nullptr;
}

} // namespace sluice::runtime::cuda

bool sluice_gpu_run_graph(sluice_context *context, const sluice_graph *graph, void *const *memories) {
  using namespace sluice::runtime;
  using namespace sluice::runtime::cuda;
  GpuStream &stream = GpuStream::of(*context);
  auto count = [&](const sluice_graph_tensor &tensor) {
    return countElements(tensor.sizes, static_cast<int32_t>(graph->rank));
  };
  // cuDNN has no empty tensors.
  if (std::ranges::find(getTensors(*graph), 0, count) != getTensors(*graph).end()) {
    int64_t number = getSteps(*graph).back().result;
    const sluice_graph_tensor &result = getTensors(*graph)[number];
    if (!graph->is_optional)
      stream.clear(memories[number], count(result) * getDTypeBytes(static_cast<int32_t>(result.dtype)));
    return !graph->is_optional;
  }
  CudnnGraphs *graphs = context->isOk() ? getGraphs(stream) : nullptr;
  CudnnPlan *plan = graphs ? stream.getPlan(graphs->plans, getBytes(*graph), graphs->handle) : nullptr;
  if (!plan || !plan->hasEngine())
    return !plan;
  stream.record(kRunPlan, RunPlan{plan, stream.reserve(GpuStream::Workspace, plan->getWorkspaceBytes())},
                std::span(reinterpret_cast<const int64_t *>(memories), graph->tensor_count));
  return true;
}
