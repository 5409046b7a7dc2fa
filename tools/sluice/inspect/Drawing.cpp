#include "tools/sluice/inspect/Drawing.h"

#include "compiler/graph/order/Races.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::inspect {

using graph::NodeOp;

static constexpr size_t kReadableBoxes = 80;
/// Where names have no scopes to fold, neighbours share a box. Graphviz would take minutes for thousands.
static constexpr size_t kMostBoxes = 400;
static constexpr size_t kDeepestScope = 12;

static StringRef getScope(StringRef name, size_t depth) {
  size_t end = 0;
  for (size_t level = 0; level < depth && end != StringRef::npos; ++level)
    end = name.find('/', end + 1);
  return name.take_front(end);
}

static bool onlyRenames(NodeOp node) {
  return graph::isIdentity(node) && node.getAfter().empty() && node.getDone().use_empty();
}

namespace {
class Drawer {
public:
  Drawer(graph::FuncOp entry, const ShapeMap &shapes, const Roles &roles)
      : entry(entry), shapes(shapes), roles(roles), signatures(entry.getContext()),
        effects(entry, signatures) {
    // Malformed control flow is drawn without its boxes.
    ScopedDiagnosticHandler quiet(entry.getContext(), [](Diagnostic &) {});
    isStructured = succeeded(frames.find(entry)) && succeeded(liveness.compute(entry, frames));
    if (isStructured) {
      graph::Paths paths(entry, frames);
      races = graph::findRaces(entry, graph::groupByObject(effects), frames, liveness, paths);
    }
  }

  Drawing draw() {
    for (auto [name, input] : llvm::zip_equal(entry.getInputsAttr().getAsValueRange<StringAttr>(),
                                              entry.getBody()->getArguments()))
      boxOfValue[input] = addPort(name, input, Drawing::Box::Input);
    SmallVector<NodeOp> nodes = listDrawnNodes();
    addBoxes(nodes);
    for (NodeOp node : nodes)
      for (Value input : node->getOperands())
        connect(input, boxOfValue[node.getDone()]);
    for (auto [name, output] : llvm::zip_equal(entry.getOutputsAttr().getAsValueRange<StringAttr>(),
                                               cast<graph::ReturnOp>(entry.getBody()->back()).getValues()))
      connect(output, addPort(name, output, Drawing::Box::Output));
    for (graph::Race &race : races) {
      auto [first, second] =
          drawing.races.emplace_back(boxOfValue[race.other.getDone()], boxOfValue[race.node.getDone()]);
      drawing.boxes[first].kind = drawing.boxes[second].kind = Drawing::Box::Racing;
    }
    return drawing;
  }

private:
  /// Frozen weights, constants, what is computed from those alone, and nodes that only rename are left out.
  SmallVector<NodeOp> listDrawnNodes() {
    DenseSet<Operation *> racing;
    for (const graph::Race &race : races)
      racing.insert_range(std::array<Operation *, 2>{race.node, race.other});
    SmallVector<NodeOp> sources;
    for (NodeOp node : entry.getOps<NodeOp>())
      if (graph::findDeclared(node)
              ? llvm::any_of(effects.getAliases(node->getResult(0)),
                             [&](graph::Alias alias) { return effects.isWritten(alias.object); })
              : graph::isLoopMerge(node) || llvm::any_of(node.getInputs(), llvm::IsaPred<BlockArgument>))
        sources.push_back(node);
    DenseSet<Operation *> influenced = findInfluenced(sources);
    return llvm::filter_to_vector<6>(entry.getOps<NodeOp>(), [&](NodeOp node) {
      bool isShown = sources.empty() || (influenced.contains(node) && node.getOp() != "Const");
      return racing.contains(node) || (isShown && !onlyRenames(node));
    });
  }

  size_t getCluster(graph::Frame *frame) {
    if (!frame->parent)
      return 0;
    if (auto known = loops.find(frame); known != loops.end())
      return known->second;
    StringRef name = graph::getTextSetting(frame->enters.front(), "frame_name");
    name.consume_back("/while_context");
    drawing.clusters.push_back({"loop " + name.str(), true, getCluster(frame->parent)});
    return loops[frame] = drawing.clusters.size() - 1;
  }

  /// A loop's own test makes no branch.
  size_t getCluster(NodeOp node) {
    if (!isStructured)
      return 0;
    graph::Frame *frame = frames.getFrame(node);
    size_t loop = getCluster(frame);
    graph::Predicate condition = liveness.of(graph::Unit(node.getOperation()));
    auto isOfLoop = [&](NodeOp merge) {
      return condition == liveness.of(merge.getDone()) ||
             condition == liveness.of(graph::getLoopVariable(merge).next.getDone());
    };
    if (condition == graph::kAlways || graph::isOp(node, "Enter") || graph::isOp(node, "Exit") ||
        llvm::any_of(frame->merges, isOfLoop))
      return loop;
    auto [branch, isNew] = branches.try_emplace({loop, condition}, drawing.clusters.size());
    if (isNew)
      drawing.clusters.push_back({describeBranch(node), false, loop});
    return branch->second;
  }

  static std::string describeBranch(NodeOp first) {
    for (Value input : first->getOperands()) {
      auto port = dyn_cast<OpResult>(graph::skipIdentities(input));
      auto test = port ? cast<NodeOp>(port.getOwner()) : nullptr;
      if (test && graph::isOp(test, "Switch"))
        return port.getResultNumber() == 0 ? "if false" : "if true";
    }
    return "branch";
  }

  std::string describe(Value tensor) const {
    if (auto type = dyn_cast<RankedTensorType>(tensor.getType()))
      return describeShape(type.getShape());
    auto shape = isa<OpResult>(tensor) ? shapes.find(getTensorPath(tensor)) : shapes.end();
    return shape == shapes.end() ? "" : describeShape(shape->second);
  }

  size_t addPort(StringRef name, Value tensor, Drawing::Box::Kind kind) {
    drawing.boxes.push_back(
        {name.str(), describeElement(graph::getElement(tensor)) + describe(tensor), kind});
    return drawing.boxes.size() - 1;
  }

  /// Gives each node the number of its scope and cluster, from 0, and returns how many there are.
  size_t group(ArrayRef<NodeOp> nodes, size_t depth, std::vector<size_t> &groups) {
    std::map<std::pair<StringRef, size_t>, size_t> numbers;
    groups.clear();
    for (NodeOp node : nodes)
      groups.push_back(
          numbers.try_emplace({getScope(node.getName(), depth), getCluster(node)}, numbers.size())
              .first->second);
    return numbers.size();
  }

  void addBoxes(ArrayRef<NodeOp> nodes) {
    std::vector<size_t> groups;
    size_t depth = kDeepestScope;
    size_t count = group(nodes, depth, groups);
    while (count > kReadableBoxes && depth > 1)
      count = group(nodes, --depth, groups);
    // One level more is better than a picture of next to nothing.
    if (count < kReadableBoxes / 16 && depth < kDeepestScope)
      count = group(nodes, ++depth, groups);
    size_t stride = count / kMostBoxes + 1;
    size_t first = drawing.boxes.size();
    drawing.boxes.resize(first + llvm::divideCeil(count, stride));
    for (auto [number, item] : llvm::zip_equal(groups, nodes)) {
      NodeOp node = item;
      Drawing::Box &box = drawing.boxes[first + number / stride];
      if (++box.nodeCount == 1)
        box.cluster = getCluster(node);
      box.name = box.nodeCount == 1 ? node.getName() : getScope(node.getName(), depth);
      box.detail = box.nodeCount == 1 ? node.getOp().str() : std::to_string(box.nodeCount) + " nodes";
      box.detail += " " + describe(node->getResult(0));
      box.kind = roles.isSupported(node) ? box.kind : Drawing::Box::Unsupported;
      for (Value result : node->getResults())
        boxOfValue[result] = first + number / stride;
    }
  }

  void connect(Value value, size_t box) {
    while (!boxOfValue.contains(value) && onlyRenames(value.getDefiningOp<NodeOp>()))
      value = value.getDefiningOp()->getOperand(cast<OpResult>(value).getResultNumber());
    auto source = boxOfValue.find(value);
    // TensorFlow often makes an op wait by way of a constant that it takes. One in a branch waits for the
    // test.
    if (auto hidden = value.getDefiningOp<NodeOp>(); source == boxOfValue.end() && hidden.getOp() == "Const")
      for (Value done : hidden.getAfter())
        if (boxOfValue.contains(done) && !graph::isIdentity(done.getDefiningOp<NodeOp>()))
          connect(done, box);
    if (source == boxOfValue.end() || source->second == box)
      return;
    Drawing::Edge kind = isa<TensorType>(value.getType()) ? Drawing::Data : Drawing::Control;
    Drawing::Edge &edge = drawing.edges[{source->second, box}];
    edge = std::max(edge, graph::isBackEdge(value) ? Drawing::Back : kind);
  }

  graph::FuncOp entry;
  const ShapeMap &shapes;
  const Roles &roles;
  graph::SignatureTable signatures;
  graph::Effects effects;
  graph::Frames frames;
  graph::Liveness liveness;
  bool isStructured = false;
  std::vector<graph::Race> races;

  Drawing drawing;
  DenseMap<Value, size_t> boxOfValue;
  DenseMap<graph::Frame *, size_t> loops;
  std::map<std::pair<size_t, graph::Predicate>, size_t> branches;
};
} // namespace

Drawing drawEntry(graph::FuncOp entry, const ShapeMap &shapes, const Roles &roles) {
  return Drawer(entry, shapes, roles).draw();
}

} // namespace sluice::inspect
