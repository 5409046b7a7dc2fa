#include "compiler/lower/Debugger.h"

#include "compiler/prim/builder/Numerics.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

void Debugger::startLoop() const {
  if (options.isOn())
    startCounting(state.emit, std::ssize(iterations));
}

void Debugger::enterRegion(bool isFirst) {
  if (options.isOn())
    iterations.push_back(getIteration(state.emit, std::ssize(iterations), isFirst));
}

void Debugger::leaveRegion() {
  if (options.isOn())
    iterations.pop_back();
}

/// An assignment only copies, and its variable may be empty.
SmallVector<Tensor> Debugger::loadUpdated(const Node &node) const {
  SmallVector<Tensor> values;
  if (!options.checksNumerics || graph::replacesVariable(node.op))
    return values;
  for (size_t index = 0; index < node.inputs().size(); ++index)
    if (const LoweredValue &lowered = node.lowered(index);
        !lowered.tensor && lowered.objects.size() == 1 && lowered.objects.front()->isVariable() &&
        graph::writesInput(node.op, index, node.program.signatures))
      values.push_back(state.load(*lowered.objects.front()));
  return values;
}

void Debugger::check(const Node &node, ArrayRef<Tensor> updated) const {
  SmallVector<Tensor> inputs(updated);
  llvm::copy_if(node.inputs(), std::back_inserter(inputs),
                [](Tensor input) { return static_cast<bool>(input); });
  if (!updated.empty())
    return checkNumerics(inputs, loadUpdated(node), iterations);
  // What comes out of a variable, a list or a queue has been computed elsewhere.
  if (inputs.empty() || inputs.size() < node.inputs().size() || graph::isView(node.op))
    return;
  SmallVector<Tensor> outputs;
  for (auto [value, lowered] : llvm::zip_equal(graph::NodeOp(node.op).getOutputs(), node.outputs))
    outputs.push_back(value.use_empty() || lowered.list ? Tensor() : lowered.tensor);
  checkNumerics(inputs, outputs, iterations);
}

void Debugger::watch(const Node &node) {
  std::string names[] = {graph::getNodePath(node.op), graph::NodeOp(node.op).getName().str()};
  for (auto [port, lowered] : llvm::enumerate(node.outputs)) {
    bool isPlain = lowered.tensor &&
                   !isa<graph::ResourceType, graph::VariantType>(graph::getElement(node.op->getResult(port)));
    if (!isPlain || lowered.list || node.getOp() == "_Watch" || node.getOp() == "_CustomGradient")
      continue;
    std::string suffix = ":" + std::to_string(port);
    bool isWatched = false;
    for (auto [pattern, hasMatched] : llvm::zip_equal(options.watched, options.hasMatched))
      if (llvm::any_of(names, [&](const std::string &name) {
            return pattern.match(name) || pattern.match(name + suffix);
          }))
        isWatched = hasMatched = true;
    if (isWatched)
      watchTensor(node.program.makeStrings(state.emit, StringRef(names[0] + (port > 0 ? suffix : "")), {}),
                  lowered.tensor, iterations);
  }
}

/// A tensor is written before it is checked, so the last file shows what has gone wrong.
void Debugger::inspect(const Node &node, ArrayRef<Tensor> updated) {
  if (!options.watched.empty() && !state.emit.hasFailed())
    watch(node);
  if (options.checksNumerics && !state.emit.hasFailed())
    check(node, updated);
}

} // namespace sluice::lower
