#include "tools/sluice/inspect/Tensors.h"

#include "compiler/graph/Variables.h"
#include "compiler/pipeline/guess/FeedHints.h"
#include "compiler/support/Errors.h"
#include "dialects/graph/Nodes.h"

#include "llvm/Support/GlobPattern.h"

using namespace mlir;

namespace sluice::inspect {

using graph::NodeOp;

void TensorTypes::learn(const Suggestion &suggestion) {
  for (const auto &shape : suggestion.trial.shapes)
    shapes.try_emplace(shape.getKey(), shape.getValue());
  for (const auto &shape : suggestion.trial.inputShapes)
    shapes.try_emplace(shape.getKey(), shape.getValue());
  // Fed tensors, and those that only rename another, are known just as the ends of an entry.
  for (const EntryInterface &entry : suggestion.trial.entries)
    for (const Port &port : llvm::concat<const Port>(entry.inputs, entry.outputs))
      shapes.try_emplace(port.name, port.type.getShape());
}

void TensorTypes::probe(ArrayRef<Value> tensors, const Roles &roles, const Suggester &suggester) {
  OpBuilder builder = OpBuilder::atBlockTerminator(graph::FuncOp(roles.graph).getBody());
  SmallVector<Value> probes;
  for (Value tensor : tensors) {
    auto node = tensor.getDefiningOp<NodeOp>();
    if (describe(tensor).shape || !isPortType(tensor) || roles.isInLoop(node) || roles.isHousekeeping(node) ||
        (node.getInputs().empty() && node.getOp() != "Const"))
      continue;
    std::string name = "<probe " + std::to_string(probes.size()) + ">";
    probes.push_back(graph::createUnaryNode(builder, node.getLoc(), "Identity", name, tensor).getDone());
  }
  if (probes.empty())
    return;
  Suggestion probed = suggester.complete({suggester.makeEntry("main", {}, probes)});
  learn(probed);
  for (Value probe : probes) {
    auto node = probe.getDefiningOp<NodeOp>();
    if (auto shape = probed.trial.shapes.find(getTensorPath(node.getResult(0)));
        shape != probed.trial.shapes.end())
      shapes.try_emplace(getTensorPath(node.getInputs().front()), shape->second);
  }
}

TensorRow TensorTypes::describe(Value tensor, const std::string &path) const {
  TensorRow row = makeRow(path, cast<TensorType>(tensor.getType()), tensor.getDefiningOp<NodeOp>().getOp());
  row.value = formatScalar(graph::getConstantValue(tensor));
  if (auto inferred = shapes.find(row.name); inferred != shapes.end())
    row.shape = inferred->second;
  RankedTensorType recorded = getRecordedShape(cast<OpResult>(tensor));
  if (recorded && !row.shape)
    row.shape.emplace(recorded.getShape());
  return row;
}

TensorRow TensorTypes::describeInput(Value tensor) const {
  TensorRow row = describe(tensor);
  if (RankedTensorType recorded = getRecordedShape(cast<OpResult>(tensor)))
    fillOpenSizes(*row.shape, recorded.getShape());
  return row;
}

llvm::Expected<std::function<bool(StringRef)>> makeMatcher(ArrayRef<std::string> patterns) {
  std::vector<llvm::GlobPattern> globs;
  SmallVector<StringRef> parts;
  for (StringRef pattern : patterns) {
    if (pattern.find_first_of("*?[") == StringRef::npos) {
      parts.push_back(pattern);
    } else if (llvm::Expected<llvm::GlobPattern> glob = llvm::GlobPattern::create(pattern)) {
      globs.push_back(*glob);
    } else {
      return makeError("'{0}' is not a valid pattern: {1}", pattern, toString(glob.takeError()));
    }
  }
  return [=](StringRef name) {
    auto matches = [&](const llvm::GlobPattern &glob) {
      return glob.match(name) || glob.match(graph::parseTensorName(name).node);
    };
    return patterns.empty() || llvm::any_of(globs, matches) ||
           llvm::any_of(parts, [&](StringRef part) { return name.contains(part); });
  };
}

} // namespace sluice::inspect
