// Guesses what the nodes of a file's graph are for, when its owner cannot say.
#pragma once

#include "compiler/frontend/Frontend.h"
#include "dialects/graph/Signatures.h"

#include "llvm/ADT/StringSet.h"

namespace sluice {

struct TrainingStep {
  graph::NodeOp node;
  llvm::SmallVector<mlir::Value> losses;
};

class Roles {
public:
  explicit Roles(const ImportedModel &model);

  /// What to feed so that `roots` can be computed, in the order of the file: placeholders, and the outputs of
  /// iterators, queues and ops that cannot be compiled.
  llvm::SmallVector<mlir::Value> findFeeds(mlir::ValueRange roots) const;
  /// Whether a feed holds examples or labels, as opposed to a setting such as `keep_prob`.
  bool holdsData(mlir::Value feed) const { return data.contains(feed); }
  /// Without any, `holdsData` cannot tell.
  bool hasLayers() const { return !data.empty(); }
  bool isSupported(graph::NodeOp node) const { return supported.contains(node.getOp()); }
  bool isInLoop(graph::NodeOp node) const { return inLoops.contains(node); }
  /// Whether the node belongs to a saver or to the summaries.
  bool isHousekeeping(graph::NodeOp node) const { return housekeeping.contains(node); }

  graph::FuncOp graph;
  llvm::SmallVector<mlir::Value> outputs;
  /// Other tensors that may be the ones that the user wants.
  llvm::SmallVector<mlir::Value> candidates;
  llvm::SmallVector<TrainingStep> trainingSteps;

private:
  using Nodes = llvm::DenseSet<mlir::Operation *>;

  static constexpr size_t kMostOutputs = 16;

  llvm::SmallVector<graph::NodeOp> select(llvm::function_ref<bool(graph::NodeOp)> test) const;
  bool isSource(graph::NodeOp node) const;
  void findTrainingSteps(const ImportedModel &model);
  Nodes findOverrides() const;
  Nodes findNodesInBranches() const;

  void addBookkeeping(llvm::SmallVector<graph::NodeOp> pending, const Nodes &ignored = {});
  llvm::SmallVector<graph::NodeOp> findUnlabelledLosses() const;
  bool takesWeights(graph::NodeOp node) const;
  void sortFeeds();
  llvm::SmallVector<graph::NodeOp> findMeetings(mlir::Value feed, const Nodes &layered) const;
  bool isLabel(mlir::Value feed, const Nodes &layered) const;
  llvm::SmallVector<graph::NodeOp> findComparisonsWithInputs(const Nodes &layered) const;

  void findOutputs();
  llvm::SmallVector<graph::NodeOp> findLastNodes() const;
  llvm::SmallVector<graph::NodeOp> findPredictions() const;
  graph::NodeOp findPrediction(graph::NodeOp node) const;
  bool isCount(graph::NodeOp node, const Nodes &selections) const;
  void addOutputs(graph::NodeOp node, llvm::SmallVectorImpl<mlir::Value> &list) const;

  llvm::StringSet<> supported;
  llvm::DenseSet<mlir::Value> sources;
  llvm::DenseSet<mlir::Value> data;
  Nodes inLoops;
  Nodes housekeeping;
  /// Those, and what only serves summaries, moving averages and losses.
  Nodes bookkeeping;
  Nodes overrides;
  /// The nodes at which fed values meet weights.
  llvm::SmallVector<graph::NodeOp> layers;
  /// These have what depends on such nodes too.
  Nodes fed;
  Nodes weighted;
  Nodes gradients;
  Nodes labelled;
};

/// Whether a node takes the elements of a tensor, and neither its shape alone nor a control edge.
bool carriesValues(mlir::OpOperand &use);

bool writesState(graph::NodeOp node, graph::SignatureTable &signatures);

/// The ops that `roots` influence over data edges, themselves included. A shape carries no influence.
llvm::DenseSet<mlir::Operation *> findInfluenced(llvm::ArrayRef<graph::NodeOp> roots);

/// Whether a tensor's type can be that of an input or an output.
bool isPortType(mlir::Value tensor);

} // namespace sluice
