#include "compiler/graph/NamedTensors.h"

#include "dialects/graph/Nodes.h"
#include "runtime/formats/Names.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace sluice::graph {

static std::optional<size_t> findPort(ArrayAttr ports, StringRef name) {
  for (auto [index, port] : llvm::enumerate(ports.getAsValueRange<StringAttr>()))
    if (runtime::isSameTensor(port, name))
      return index;
  return std::nullopt;
}

LogicalResult NamedTensors::addFetches(Cut &cut) {
  SmallVector<StringRef> names;
  for (Attribute gradient :
       request.getGradients() ? request.getGradientsAttr().getValue() : ArrayRef<Attribute>())
    llvm::append_range(names, cast<ArrayAttr>(gradient).getAsValueRange<StringAttr>());
  for (StringRef key : {"of", "labels", "penalty"})
    if (auto name = request.getTraining() ? request.getTrainingAttr().getAs<StringAttr>(key) : nullptr)
      names.push_back(name);
  for (StringRef name : names) {
    if (findPort(request.getOutputs(), name) || findPort(request.getInputs(), name) ||
        !lookup.lookup(parseTensorName(name).node))
      continue;
    fetched.push_back(name);
    cut.fetches.push_back(lookup.findTensor(name, request.getLoc()));
  }
  return failure(llvm::is_contained(cut.fetches, Value()));
}

void NamedTensors::takeFetches(FuncOp flattened) {
  entry = flattened;
  auto end = cast<ReturnOp>(entry.getBody()->getTerminator());
  for (auto [name, value] : llvm::zip_equal(fetched, end.getValues().take_back(fetched.size())))
    values[name] = value;
  end.getValuesMutable().erase(end.getValues().size() - fetched.size(), fetched.size());
}

/// The name may leave out the calls, if it is unique without them.
Value NamedTensors::findInFunctions(StringRef name) const {
  auto [wanted, port] = parseTensorName(name);
  SmallVector<NodeOp> found;
  for (NodeOp node : FuncOp(entry).getOps<NodeOp>())
    if (port < node.getOutputs().size() && (node.getName() == wanted || getNodePath(node) == wanted))
      found.push_back(node);
  Location location = RequestOp(request).getLoc();
  if (found.size() == 1)
    return found.front().getResult(port);
  if (found.empty())
    return lookup.findTensor(name, location);
  emitError(location) << "several nodes are called '" << wanted << "'; name one with its calls, such as '"
                      << getNodePath(found.front()) << "'";
  return nullptr;
}

Value NamedTensors::find(StringRef name) const {
  FuncOp function = entry;
  if (std::optional<size_t> output = findPort(function.getOutputsAttr(), name))
    return function.getBody()->getTerminator()->getOperand(*output);
  if (std::optional<size_t> input = findPort(function.getInputsAttr(), name))
    return function.getBody()->getArgument(*input);
  Value value = values.lookup(name);
  return value ? value : findInFunctions(name);
}

bool NamedTensors::hasOutput(StringRef name) const {
  return findPort(FuncOp(entry).getOutputsAttr(), name).has_value();
}

void NamedTensors::addOutput(StringRef name, Value value) const {
  if (hasOutput(name))
    return;
  FuncOp function = entry;
  Builder builder(function.getContext());
  SmallVector<Attribute> outputs(function.getOutputsAttr().getValue());
  outputs.push_back(builder.getStringAttr(name));
  function.setOutputsAttr(builder.getArrayAttr(outputs));
  cast<ReturnOp>(function.getBody()->getTerminator()).getValuesMutable().append(value);
}

} // namespace sluice::graph
