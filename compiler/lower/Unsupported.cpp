#include "compiler/lower/Unsupported.h"

#include "compiler/graph/Pipelines.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/Refusals.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

#include <set>

using namespace mlir;

namespace sluice::lower {

using graph::NodeOp;

static constexpr size_t kMostFlags = 12;

static bool isUnsupported(Operation *op) {
  auto node = dyn_cast<NodeOp>(op);
  return node && !findRecord(node) && !graph::isPlaceholder(node);
}

/// The tensors of a loop, or of a function that a branch or a data set calls, can be neither fed nor fetched.
static bool isAddressable(NodeOp node) {
  Operation *parent = node->getParentOp();
  if (isa<CallSiteLoc>(node.getLoc()))
    return isa<graph::FuncOp>(parent) && !parent->hasAttr(graph::kDatasetFunctionAttribute);
  return !node->getParentOfType<graph::WhileOp>();
}

static bool holdsHandle(Value value) {
  return isa<graph::ResourceType, graph::VariantType>(graph::getElement(value));
}

/// The ops that would be left if all that unsupported nodes give were fed.
static DenseSet<Operation *> findRemaining(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) { ops.push_back(op); });
  DenseSet<Operation *> remaining;
  for (Operation *op : llvm::reverse(ops))
    if (!isUnsupported(op) && (op->use_empty() || llvm::any_of(op->getUsers(), [&](Operation *user) {
                                 return remaining.contains(user);
                               })))
      remaining.insert(op);
  return remaining;
}

namespace {
/// Where to cut the graph on both sides of the unsupported nodes.
struct Cut {
  llvm::SmallSetVector<Value, 4> feeds;
  llvm::SmallSetVector<Value, 4> fetches;
  /// The first node that cannot be cut out by itself.
  NodeOp enclosed;
};
} // namespace

static Cut findCut(ModuleOp module) {
  DenseSet<Operation *> remaining = findRemaining(module);
  Cut cut;
  module.walk([&](NodeOp node) {
    if (!isUnsupported(node))
      return;
    if (!isAddressable(node)) {
      cut.enclosed = cut.enclosed ? cut.enclosed : node;
      return;
    }
    size_t earlier = cut.feeds.size();
    for (Value output : node.getOutputs())
      if (!holdsHandle(output) &&
          llvm::any_of(output.getUsers(), [&](Operation *user) { return remaining.contains(user); }))
        cut.feeds.insert(output);
    for (Value input : cut.feeds.size() > earlier ? node.getInputs() : ValueRange())
      if (auto source = input.getDefiningOp<NodeOp>(); source && isAddressable(source) &&
                                                       !isUnsupported(source) && !holdsHandle(input) &&
                                                       !graph::getConstantValue(input))
        cut.fetches.insert(input);
  });
  return cut;
}

/// Several entries may have copies of one node.
static std::string listFlags(StringRef flag, ArrayRef<Value> tensors) {
  std::set<std::string> seen;
  std::string flags;
  for (Value tensor : tensors) {
    std::string text = llvm::formatv(" {0} {1}:{2}", flag, graph::getNodePath(tensor.getDefiningOp<NodeOp>()),
                                     cast<OpResult>(tensor).getResultNumber());
    if (seen.insert(text).second && seen.size() <= kMostFlags)
      flags += text;
  }
  return seen.size() > kMostFlags ? flags + " ..." : flags;
}

static std::string describeEnclosure(NodeOp node) {
  Location place = node.getLoc();
  while (auto site = dyn_cast<CallSiteLoc>(place))
    place = site.getCaller();
  auto call = dyn_cast<NameLoc>(place);
  return call && place != node.getLoc() ? "a function of the node '" + call.getName().str() + "'" : "a loop";
}

LogicalResult reportUnsupported(ModuleOp module) {
  llvm::MapVector<StringRef, SmallVector<NodeOp>> missing;
  module.walk([&](NodeOp node) {
    if (isUnsupported(node))
      missing[node.getOp()].push_back(node);
  });
  InFlightDiagnostic error = emitError(missing.front().second.front().getLoc());
  error << "the entries need " << missing.size() << (missing.size() == 1 ? " op" : " ops")
        << " that Sluice cannot compile:";
  for (auto &[op, nodes] : missing) {
    error << "\n  " << op << ", in node '" << nodes.front().getName() << "'";
    if (nodes.size() > 1)
      error << " and " << nodes.size() - 1 << " more";
    if (const Refusal *refusal = findRefusal(op))
      error << ". " << refusal->reason;
  }
  Cut cut = findCut(module);
  if (!cut.feeds.empty())
    error.attachNote() << "to leave that part out, pass its results in:"
                       << listFlags("--feed", cut.feeds.getArrayRef());
  if (!cut.fetches.empty())
    error.attachNote() << "to compute what it takes, make another entry with:"
                       << listFlags("--fetch", cut.fetches.getArrayRef());
  if (cut.enclosed)
    error.attachNote() << graph::describeNode(cut.enclosed) << " is inside "
                       << describeEnclosure(cut.enclosed)
                       << ", which can only be left out whole, by feeding its results";
  for (auto &[op, nodes] : missing)
    if (StringRef layer = graph::getTextSetting(nodes.front(), graph::kPythonLayerSetting); !layer.empty())
      error.attachNote() << "the layer '" << layer
                         << "' is unknown, and its code is never run. If it is arithmetic, "
                         << "say what it computes: --layer '" << layer << "=x / 127.5 - 1'";
  error.attachNote() << "a C function can stand for an op: --extern " << missing.front().first
                     << "=SYMBOL --link FILE";
  return error;
}

} // namespace sluice::lower
