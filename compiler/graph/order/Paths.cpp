#include "compiler/graph/order/Paths.h"

#include "compiler/graph/NodeOrder.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

static constexpr auto kAsOneNode = static_cast<size_t>(Paths::Calls::AsOneNode);
static constexpr auto kInlined = static_cast<size_t>(Paths::Calls::Inlined);

unsigned Paths::addVertex(NodeOp node) {
  unsigned scope = open.empty() ? 0 : open.back().second;
  Vertex &vertex = vertices.emplace_back(Vertex{.node = node, .scope = scope});
  vertex.nesting = open.size();
  if (scope != 0)
    vertex.inputs[kAsOneNode].push_back(scope);
  return vertices.size() - 1;
}

void Paths::closeScope() {
  unsigned start = open.pop_back_val().second;
  unsigned end = addVertex(nullptr);
  vertices[start].end = end;
  for (unsigned member = start + 1; member < end; ++member) {
    member = std::max(member, vertices[member].end);
    vertices[end].inputs[kAsOneNode].push_back(member);
  }
}

/// The nodes of a scope stand together, and a loop's first node is in no call that the loop holds.
void Paths::enterScopes(NodeOp node, Frames &frames) {
  SmallVector<ScopeKey> innermostFirst;
  for (Frame *frame = frames.getFrame(node); frame->parent; frame = frame->parent)
    innermostFirst.push_back(frame);
  size_t loops = innermostFirst.size();
  for (auto site = dyn_cast<CallSiteLoc>(node.getLoc()); site; site = dyn_cast<CallSiteLoc>(site.getCaller()))
    innermostFirst.push_back(site.getCaller().getAsOpaquePointer());
  auto holdsNode = [&](auto scope) { return llvm::is_contained(innermostFirst, scope.first); };
  while (!llvm::all_of(open, holdsNode))
    closeScope();
  for (size_t index = innermostFirst.size(); index-- > 0;) {
    ScopeKey key = innermostFirst[index];
    if (llvm::is_contained(llvm::make_first_range(open), key))
      continue;
    unsigned start = addVertex(nullptr);
    open.emplace_back(key, start);
    if (index < loops)
      loopStarts.try_emplace(static_cast<Frame *>(const_cast<void *>(key)), start);
  }
}

std::pair<unsigned, unsigned> Paths::lift(unsigned first, unsigned second) const {
  while (vertices[first].scope != vertices[second].scope) {
    unsigned &deeper = vertices[first].nesting > vertices[second].nesting ? first : second;
    deeper = vertices[deeper].scope;
  }
  return {first, second};
}

void Paths::addEdge(unsigned from, unsigned to, Frames &frames) {
  auto [producer, user] = lift(from, to);
  vertices[user].inputs[kAsOneNode].push_back(std::max(producer, vertices[producer].end));

  auto [producerUnit, userUnit] = frames.lift(vertices[from].node, vertices[to].node);
  if (auto *loop = dyn_cast<Frame *>(producerUnit))
    from = vertices[loopStarts.at(loop)].end;
  if (auto *loop = dyn_cast<Frame *>(userUnit))
    to = loopStarts.at(loop);
  vertices[to].inputs[kInlined].push_back(from);
}

void Paths::computeDepths() {
  for (auto [number, vertex] : llvm::enumerate(vertices)) {
    bool isEnd = !vertex.node && vertex.end == 0;
    if (isEnd)
      continue;
    for (unsigned input : vertex.inputs[kAsOneNode])
      if (input != vertex.scope)
        vertex.depth = std::max(vertex.depth, vertices[input].depth);
    vertex.depth += !vertex.node || addsDepth(vertex.node) ? 1 : 0;
    if (!vertex.node)
      vertices[vertex.end].depth = vertex.depth;
  }
}

Paths::Paths(FuncOp entry, Frames &frames) {
  for (NodeOp node : entry.getOps<NodeOp>()) {
    enterScopes(node, frames);
    numbers[node] = addVertex(node);
  }
  while (!open.empty())
    closeScope();
  for (NodeOp node : entry.getOps<NodeOp>()) {
    for (Value input : node->getOperands())
      if (input.getDefiningOp() && !isBackEdge(input))
        addEdge(numbers.at(input.getDefiningOp()), numbers.at(node), frames);
  }
  for (auto [loop, start] : loopStarts) {
    for (Unit unit : loop->units) {
      auto *node = dyn_cast<Operation *>(unit);
      unsigned first = node ? numbers.at(node) : loopStarts.at(cast<Frame *>(unit));
      vertices[first].inputs[kInlined].push_back(start);
      vertices[vertices[start].end].inputs[kInlined].push_back(std::max(first, vertices[first].end));
    }
  }
  computeDepths();
  visitedIn.resize(vertices.size());
}

void Paths::forEachAncestor(NodeOp node, NodeOp earliest, Calls calls,
                            llvm::function_ref<bool(NodeOp)> visit) {
  ++searches;
  unsigned limit = numbers.at(earliest);
  // Breadth first, because the wanted node is most often near.
  SmallVector<unsigned> queue = {numbers.at(node)};
  for (size_t next = 0; next < queue.size(); ++next) {
    for (unsigned input : vertices[queue[next]].inputs[static_cast<size_t>(calls)]) {
      if (input < limit || std::exchange(visitedIn[input], searches) == searches)
        continue;
      if (vertices[input].node && !visit(vertices[input].node))
        return;
      queue.push_back(input);
    }
  }
}

SmallVector<uint64_t> Paths::findAncestorsAmongFirst(ArrayRef<NodeOp> nodes) const {
  unsigned first = numbers.at(nodes.front());
  std::vector<uint64_t> bits(numbers.at(nodes.back()) - first + 1);
  for (auto [bit, node] : llvm::enumerate(nodes.take_front(64)))
    bits[numbers.at(node) - first] |= uint64_t{1} << bit;
  for (auto [offset, ancestors] : llvm::enumerate(bits))
    for (unsigned input : vertices[first + offset].inputs[kAsOneNode])
      if (input >= first)
        ancestors |= bits[input - first];
  return llvm::map_to_vector(nodes, [&](NodeOp node) { return bits[numbers.at(node) - first]; });
}

bool Paths::isShallower(NodeOp first, NodeOp second) const {
  auto [a, b] = lift(numbers.at(first), numbers.at(second));
  return vertices[a].depth < vertices[b].depth;
}

DenseSet<Operation *> Paths::findDescendants(llvm::function_ref<bool(NodeOp)> matches) const {
  llvm::BitVector reached(vertices.size());
  DenseSet<Operation *> descendants;
  for (auto [number, vertex] : llvm::enumerate(vertices)) {
    reached[number] = (vertex.node && matches(vertex.node)) ||
                      llvm::any_of(vertex.inputs[kAsOneNode], [&](unsigned input) { return reached[input]; });
    if (reached[number] && vertex.node)
      descendants.insert(vertex.node);
  }
  return descendants;
}

DenseMap<Operation *, Paths::Variables> Paths::followVariables(Frame &loop) const {
  unsigned start = loopStarts.at(&loop);
  unsigned end = vertices[start].end;
  llvm::BitVector none(loop.merges.size());
  std::vector<Variables> variables(end - start, {none, none});
  auto at = [&](unsigned number) -> Variables & {
    return variables[number > start && number < end ? number - start : 0];
  };
  for (auto [index, merge] : llvm::enumerate(loop.merges)) {
    at(numbers.at(merge)).from.set(index);
    at(numbers.at(getLoopVariable(merge).next)).to.set(index);
  }
  for (unsigned number = start + 1; number < end; ++number)
    for (unsigned input : vertices[number].inputs[kAsOneNode])
      at(number).from |= at(input).from;
  DenseMap<Operation *, Variables> byNode;
  for (unsigned number = end - 1; number > start; --number) {
    for (unsigned input : vertices[number].inputs[kAsOneNode])
      at(input).to |= at(number).to;
    if (vertices[number].node)
      byNode[vertices[number].node] = at(number);
  }
  return byNode;
}

} // namespace sluice::graph
