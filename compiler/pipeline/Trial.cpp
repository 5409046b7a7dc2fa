#include "compiler/pipeline/Trial.h"

#include "compiler/lower/Lower.h"
#include "compiler/pipeline/guess/FeedHints.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice {

std::string getTensorPath(Value tensor) {
  return graph::getNodePath(tensor.getDefiningOp<graph::NodeOp>()) + ":" +
         std::to_string(cast<OpResult>(tensor).getResultNumber());
}

/// With the default options: a pattern may be meant for another entry, and neither a race nor the use of a
/// file is a failure.
static LogicalResult runPhases(ModuleOp module, ArrayRef<Phase> phases,
                               lower::ShapeObserver observe = nullptr) {
  PassManager manager(module.getContext());
  for (Phase phase : phases)
    if (phase == Phase::Lower)
      manager.addPass(lower::createObservedLowerPass(observe));
    else
      addPasses(manager, phase, getTarget(module), {.allowsFileReads = true, .allowsFileWrites = true});
  return manager.run(module);
}

Trial tryToCompile(const ImportedModel &model, ArrayRef<EntryOptions> entries,
                   const RequestSettings &settings) {
  Trial trial;
  OwningOpRef<ModuleOp> copy = model.module.get().clone();
  if (llvm::Error error = addRequests(*copy, model, entries, settings)) {
    trial.error = toString(std::move(error));
    return trial;
  }
  ScopedDiagnosticHandler collector(copy->getContext(), [&](Diagnostic &diagnostic) {
    if (trial.error.empty() && diagnostic.getSeverity() == DiagnosticSeverity::Error)
      trial.error = diagnostic.str();
    // Only that assumption is worth a remark to `prune`.
    if (auto node = dyn_cast<NameLoc>(diagnostic.getLocation());
        node && diagnostic.getSeverity() == DiagnosticSeverity::Remark)
      trial.assumedScalars.insert(node.getName());
  });
  auto recordShape = [&](OpResult tensor, ArrayRef<int64_t> shape) {
    trial.shapes[getTensorPath(tensor)] = llvm::to_vector(shape);
  };
  if (failed(runPhases(*copy, Phase::Prune)))
    return trial;
  trial.pruned = copy->clone();
  if (failed(runPhases(*copy, {Phase::Order, Phase::Structure, Phase::Lower, Phase::Differentiate},
                       recordShape)))
    return trial;
  for (Operation *entry : getEntries(*copy)) {
    trial.entries.push_back(getEntryInterface(entry));
    for (auto [port, shape] : llvm::zip_equal(trial.entries.back().inputs, findRequiredShapes(entry)))
      trial.inputShapes.try_emplace(port.name, shape);
  }
  return trial;
}

} // namespace sluice
