// A `sluice_graph` in cuDNN's descriptors, with the engine that runs it.
#pragma once

#include "runtime/base/Memory.h"
#include "runtime/cuda/Cudnn.h"
#include "sluice_gpu.h"

#include <span>
#include <string_view>

namespace sluice::runtime::cuda {

inline std::span<const sluice_graph_tensor> getTensors(const sluice_graph &graph) {
  return {reinterpret_cast<const sluice_graph_tensor *>(&graph + 1), static_cast<size_t>(graph.tensor_count)};
}

inline std::span<const sluice_graph_step> getSteps(const sluice_graph &graph) {
  return {reinterpret_cast<const sluice_graph_step *>(std::to_address(getTensors(graph).end())),
          static_cast<size_t>(graph.step_count)};
}

inline std::string_view getBytes(const sluice_graph &graph) {
  return {reinterpret_cast<const char *>(&graph),
          reinterpret_cast<const char *>(std::to_address(getSteps(graph).end()))};
}

class CudnnPlan {
public:
  CudnnPlan(std::string_view key, cudnnHandle_t handle);

  std::string_view getKey() const { return getBytes(getGraph()); }
  /// It succeeds without an engine if the graph is optional.
  sluice_status prepare();
  bool hasEngine() const { return isChosen; }
  int64_t getWorkspaceBytes() const { return workspaceBytes; }

  sluice_status run(std::span<const int64_t> memories, void *workspace, CUstream stream) const;

private:
  /// Its lists have about 40 at most, and in float32 the first usable one may be among the last.
  static constexpr int64_t kMostEngines = 256;

  /// An operation, and the descriptor of its settings.
  struct Operation {
    Descriptor settings;
    Descriptor whole;
  };

  const sluice_graph &getGraph() const { return *reinterpret_cast<const sluice_graph *>(copy); }
  cudnnDataType_t getComputeType() const;
  void describe(const sluice_graph_tensor &tensor, int64_t number);
  void describeConvolution(const sluice_graph_step &step, Operation &operation);
  void describeProduct(const sluice_graph_step &step, Operation &operation);
  void describeReduction(const sluice_graph_step &step, Operation &operation);
  void describePointwise(const sluice_graph_step &step, Operation &operation);
  void describe(const sluice_graph_step &step, Operation &operation);
  bool describeGraph();
  bool isAllowed(const Descriptor &configuration) const;
  bool choose(cudnnBackendHeurMode_t mode);

  alignas(
      sluice_graph) char copy[sizeof(sluice_graph) + SLUICE_MOST_GRAPH_TENSORS * sizeof(sluice_graph_tensor) +
                              SLUICE_MOST_GRAPH_STEPS * sizeof(sluice_graph_step)];
  cudnnHandle_t handle;
  bool isChosen = false;
  int64_t workspaceBytes = 0;

  // Each may refer to those before it, and is destroyed before them.
  Descriptor tensors[SLUICE_MOST_GRAPH_TENSORS];
  Operation operations[SLUICE_MOST_GRAPH_STEPS];
  Descriptor graph;
  Descriptor heuristic;
  Descriptor configurations[kMostEngines];
  Descriptor execution;
};

} // namespace sluice::runtime::cuda
