#include "compiler/graph/Frames.h"

#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

static constexpr int kDeepestLoops = 64;

bool isBackEdge(Value value) {
  auto producer = value.getDefiningOp<NodeOp>();
  return producer && isOp(producer, "NextIteration");
}

bool isLoopMerge(NodeOp node) { return isOp(node, "Merge") && llvm::any_of(node.getInputs(), isBackEdge); }

bool isConstantEnter(NodeOp node) {
  auto isConstant = node.getSettings().getAs<BoolAttr>("is_constant");
  return isOp(node, "Enter") && isConstant && isConstant.getValue();
}

LoopVariable getLoopVariable(NodeOp merge) {
  unsigned enterIndex = isBackEdge(merge.getInputs()[0]) ? 1 : 0;
  return {merge.getInputs()[enterIndex].getDefiningOp<NodeOp>(),
          merge.getInputs()[1 - enterIndex].getDefiningOp<NodeOp>(), enterIndex};
}

static bool encloses(const Frame *outer, const Frame *inner) {
  while (inner->depth > outer->depth)
    inner = inner->parent;
  return inner == outer;
}

Frame *Frames::getFrame(Value value) {
  auto producer = value.getDefiningOp<NodeOp>();
  Frame *frame = getFrame(producer);
  if (!frame)
    return &getRoot();
  return isOp(producer, "Exit") ? frame->parent : frame;
}

/// The later phases take these ops apart before any signature is checked.
static bool hasItsPorts(NodeOp node) {
  std::pair<size_t, size_t> ports(node.getInputs().size(), node.getOutputs().size());
  if (isOp(node, "Switch"))
    return ports.first == 2 && ports.second == 2 && getElement(node.getInputs()[1]).isInteger(1);
  if (isOp(node, "Merge"))
    return ports.first > 0 && ports.second == 2;
  bool passesOne = isOp(node, "Enter") || isOp(node, "Exit") || isOp(node, "NextIteration");
  return !passesOne || (ports.first == 1 && ports.second == 1);
}

/// An input from an enclosing frame counts as a constant `Enter`, which tools that rewrite graphs leave out.
LogicalResult Frames::add(NodeOp node, const DenseSet<Value> &cut) {
  if (!hasItsPorts(node))
    return emitNodeError(node) << "it has the wrong number or types of inputs or outputs";
  Frame *frame = &getRoot();
  for (Value input : llvm::concat<Value>(ValueRange(node.getInputs()), ValueRange(node.getAfter()))) {
    Frame *other = cut.contains(input) || isBackEdge(input) ? frame : getFrame(input);
    if (other->depth > frame->depth)
      std::swap(frame, other);
    if (!encloses(other, frame))
      return emitNodeError(node) << "its inputs come from different loops";
  }
  if (isOp(node, "Enter")) {
    Frame *&child = children[{frame, getTextSetting(node, "frame_name")}];
    if (frame->depth == kDeepestLoops)
      return emitNodeError(node) << "loops are nested more than " << kDeepestLoops << " deep";
    if (!child) {
      child = &frames.emplace_back(Frame{.parent = frame, .depth = frame->depth + 1});
      frame->units.push_back(child);
    }
    frame = child;
    frame->enters.push_back(node);
  } else if (isOp(node, "Exit") || isOp(node, "NextIteration") || isLoopMerge(node)) {
    if (!frame->parent)
      return emitNodeError(node) << "it is in no loop";
    if (!isOp(node, "NextIteration"))
      (isOp(node, "Exit") ? frame->exits : frame->merges).push_back(node);
  }
  frameOfNode[node] = frame;
  frame->units.push_back(node.getOperation());
  return success();
}

LogicalResult Frames::checkBackEdges(NodeOp node, const DenseSet<Value> &cut) const {
  if (llvm::none_of(node->getOperands(), isBackEdge))
    return success();
  if (isLoopMerge(node) && node.getInputs().size() == 2 && llvm::none_of(node.getAfter(), isBackEdge)) {
    auto [enter, next, enterIndex] = getLoopVariable(node);
    if (enter && isOp(enter, "Enter") && getFrame(enter) == getFrame(node) &&
        getFrame(next) == getFrame(node))
      return success();
  }
  return emitNodeError(node)
         << "only a Merge of one Enter and one NextIteration of its own loop can follow a "
            "NextIteration";
}

LogicalResult Frames::find(ArrayRef<NodeOp> nodes, const DenseSet<Value> &cut) {
  return success(llvm::all_of(nodes, [&](NodeOp node) { return succeeded(add(node, cut)); }) &&
                 llvm::all_of(nodes, [&](NodeOp node) { return succeeded(checkBackEdges(node, cut)); }));
}

LogicalResult Frames::find(FuncOp function) { return find(llvm::to_vector(function.getOps<NodeOp>())); }

std::pair<Unit, Unit> Frames::lift(Operation *first, Operation *second) const {
  std::pair<Unit, Unit> units(first, second);
  for (Frame *a = getFrame(first), *b = getFrame(second); a != b;) {
    if (a->depth > b->depth)
      units.first = std::exchange(a, a->parent);
    else
      units.second = std::exchange(b, b->parent);
  }
  return units;
}

} // namespace sluice::graph
