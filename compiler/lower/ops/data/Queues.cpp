#include "compiler/lower/ops/data/Queues.h"

#include "compiler/graph/Pipelines.h"
#include "compiler/graph/Variables.h"
#include "compiler/lower/OpRecord.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace sluice::lower {

using Kind = Object::Kind;

Object *declareResource(Node &node, Kind kind, const Twine &symbol) {
  std::string text = symbol.str();
  Object &object =
      node.program.getResource(kind, text, node.op, graph::getDataKey(node.op, graph::getVariableName(text)));
  if (object.kind != kind) {
    (void)node.fail("another node declares '{0}' as a {1}", graph::getVariableName(text),
                    graph::describeKind(object.kind));
    return nullptr;
  }
  node.outputs.front() = refer(object);
  return &object;
}

Tensor getName(State &state, const Object &object) {
  return state.program.makeStrings(state.emit, StringRef(object.symbol), {});
}

static Tensor listSizes(Emitter &emit, ArrayRef<Size> sizes) {
  return emit.fromSizes(sizes, emit.builder.getI64Type(), std::ssize(sizes));
}

/// The order, the capacity, the items that must stay, the two seeds, and whether those are the node's own.
/// If not, the name gives the first, and the runtime puts the instance's seed in the place of the second.
static Shape getSettings(Object &queue) {
  graph::NodeOp node = queue.node;
  auto get = [&](StringRef name, int64_t otherwise) {
    auto value = graph::isQueue(node) ? node.getSettings().getAs<IntegerAttr>(name) : nullptr;
    return value ? value.getInt() : otherwise;
  };
  runtime::QueueOrder order = runtime::QueueOrder::Fifo;
  if (has(node, Trait::Random))
    order = graph::isQueue(node) ? runtime::QueueOrder::Shuffled : runtime::QueueOrder::Sampled;
  bool hasSeeds = get("seed", 0) != 0 || get("seed2", 0) != 0;
  return {static_cast<int64_t>(order),
          get("capacity", -1),
          get("min_after_dequeue", 0),
          hasSeeds ? get("seed", 0) : static_cast<int64_t>(llvm::xxh3_64bits(queue.symbol)),
          get("seed2", 0),
          hasSeeds ? 1 : 0};
}

void openResource(State &state, Object &object) {
  if (object.kind != Kind::Queue && object.kind != Kind::Reader)
    return;
  Emitter &emit = state.emit;
  emit.setSubject(object.node.getLoc(), graph::describeNode(object.node));
  Tensors inputs = {getName(state, object), state.program.makeStrings(emit, StringRef(object.key), {})};
  if (object.kind == Kind::Reader) {
    emit.call("reader_open", inputs, {});
    return;
  }
  Shape layout;
  for (const Component &component : object.components) {
    layout.append({prim::getRuntimeDType(component.element),
                   component.declared ? std::ssize(*component.declared) : -1});
    for (int64_t size : component.declared.value_or(SmallVector<int64_t>()))
      layout.push_back(std::max<int64_t>(size, -1));
  }
  inputs.append({listSizes(emit, getSettings(object)), listSizes(emit, layout)});
  emit.call("queue_open", inputs, {});
}

void Queue::admit(Component &component, Tensor item, int64_t flags) const {
  ArrayRef<int64_t> given = item.getType().getShape().drop_front(flags & runtime::kMany ? 1 : 0);
  if (component.element != item.element())
    (void)emit.fail("the queue holds {0}, not {1}", describeElement(component.element),
                    describeElement(item.element()));
  // The runtime compares an item with the shape that is declared.
  if (component.declared || emit.hasFailed())
    return;
  SmallVector<int64_t> shape = component.shape.value_or(SmallVector<int64_t>(given));
  if (shape.size() != given.size())
    (void)emit.fail("the items of a queue must have one rank, but have the shapes {0} and {1}",
                    describeShape(shape), describeShape(given));
  for (auto [size, other] : llvm::zip(shape, given))
    size = size == other ? size : ShapedType::kDynamic;
  state.program.facts.isStale |= object.isUsed && component.shape != shape;
  component.shape = shape;
}

void Queue::enqueue(ArrayRef<Tensor> components, int64_t flags) const {
  if (emit.hasFailed())
    return;
  // The buffer of a dataset has no declaration.
  if (object.components.empty())
    for (Tensor item : components)
      object.components.push_back({item.element()});
  if (components.size() != object.components.size())
    (void)emit.fail("the queue's items have {0} components, not {1}", object.components.size(),
                    components.size());
  if ((flags & runtime::kMany) && llvm::any_of(components, [](Tensor rows) { return rows.rank() == 0; }))
    (void)emit.fail("each component needs a row for each item");
  for (auto [component, item] :
       llvm::zip(object.components, emit.hasFailed() ? ArrayRef<Tensor>() : components))
    admit(component, item, flags);
  Tensors inputs = {getName(state, object), emit.integer(flags)};
  llvm::append_range(inputs, components);
  emit.call("queue_enqueue", inputs, {});
}

Tensors Queue::take(int64_t flags, Size count, ArrayRef<Tensor> padding, StringRef callee) const {
  object.isUsed = true;
  bool isMany = flags & runtime::kMany;
  SmallVector<Type> types;
  for (auto [index, component] : llvm::enumerate(object.components)) {
    if (!component.shape || emit.hasFailed())
      return {};
    SmallVector<int64_t> shape = *component.shape;
    if (!padding.empty() && padding[index].count() != std::ssize(shape))
      (void)emit.fail("the padded shape of component {0} must have {1} sizes", index, shape.size());
    for (auto [size, padded] :
         llvm::zip(shape, padding.empty() || emit.hasFailed() ? Shape() : padding[index].toSizes()))
      size = padded == -1 ? size : padded.getStatic();
    if (isMany)
      shape.insert(shape.begin(), (flags & runtime::kUpTo) || !count.isNonNegative() ? ShapedType::kDynamic
                                                                                     : count.getStatic());
    types.push_back(RankedTensorType::get(shape, component.element));
  }
  if (types.empty() || emit.hasFailed())
    return {};
  Tensors inputs = {getName(state, object), emit.integer(flags), emit.integer(count)};
  llvm::append_range(inputs, padding);
  Tensors items;
  for (Value output : emit.callAllocating(callee, inputs, types)) {
    Shape shape = emit.wrap(output).shape();
    if (isMany && !items.empty())
      shape.front() = items.front().size(0);
    items.push_back(emit.wrap(output).reshape(shape));
  }
  return items;
}

Shape Queue::ask() const {
  Shape facts =
      emit.call("queue_size", getName(state, object), {{emit.builder.getI64Type(), {2}}}).front().toSizes();
  SizeAlgebra::assumeNonNegative(facts.front());
  return facts;
}

void Queue::close(bool cancelsEnqueues) const {
  emit.call("queue_close", {getName(state, object), emit.integer(cancelsEnqueues ? 1 : 0)}, {});
}

void Queue::restart(ArrayRef<Size> seeds) const {
  emit.call("queue_restart", {getName(state, object), listSizes(emit, seeds)}, {});
}

static SmallVector<Component, 0> readComponents(Node &node) {
  SmallVector<Component, 0> components;
  for (Type element : cast<ArrayAttr>(node.get("component_types")).getAsValueRange<TypeAttr>()) {
    components.push_back({getLoweredElement(element)});
    if (!getDType(components.back().element))
      (void)node.fail("a queue cannot hold {0}", describeElement(element));
  }
  auto shapes = cast<ArrayAttr>(node.get("shapes"));
  bool pads = has(node.op, Trait::PadsItems);
  if (components.empty() || (shapes.size() != components.size() && (pads || !shapes.empty())))
    (void)node.fail("it needs components, and a shape for each{0}", pads ? "" : " or for none");
  for (auto [component, type] : llvm::zip(components, shapes.getAsValueRange<TypeAttr>())) {
    auto shape = cast<TensorType>(type);
    if (!shape.hasRank() || (!pads && !shape.hasStaticShape()) || shape.getRank() >= SLUICE_MAX_RANK)
      (void)node.fail(pads ? "each of its shapes needs a rank" : "each of its shapes must be known in full");
    else
      component.shape = component.declared.emplace(shape.getShape());
  }
  return components;
}

static Results lowerQueue(Node &node) {
  SmallVector<Component, 0> components = readComponents(node);
  if (int64_t kept = node.has("min_after_dequeue") ? node.integer("min_after_dequeue") : 0;
      kept < 0 || (kept > 0 && node.integer("capacity") >= 0 && kept >= node.integer("capacity")))
    return node.fail("min_after_dequeue must be from 0 to below the capacity");
  Object *queue =
      node.emit.hasFailed() ? nullptr : declareResource(node, Kind::Queue, graph::getVariableSymbol(node.op));
  auto agree = [](const Component &a, const Component &b) {
    return a.element == b.element && a.declared == b.declared;
  };
  if (queue && queue->components.empty())
    queue->components = components;
  else if (queue && !std::ranges::equal(queue->components, components, agree))
    return node.fail("another node declares the queue '{0}' with other types or shapes",
                     graph::getVariableName(queue->symbol));
  return {};
}

/// `lower` gets the node's queue.
template <Results (*lower)(Node &, Object &)>
static Results onQueue(Node &node) {
  Object *queue = node.object(0, Kind::Queue);
  if (queue && node.has("timeout_ms") && node.integer("timeout_ms") != -1)
    return node.fail("TensorFlow takes no timeout_ms either; give the instance a timeout");
  return queue ? lower(node, *queue) : Results();
}

template <int64_t queueFlags>
static Results enqueue(Node &node, Object &queue) {
  int64_t flags = queueFlags | (node.flag(graph::kOverfillsSetting) ? runtime::kOverfills : 0);
  Queue(node.state, queue).enqueue(node.inputs().drop_front(), flags);
  return {};
}

template <int64_t queueFlags>
static Results dequeue(Node &node, Object &queue) {
  std::optional<Size> count = node.inputs().size() > 1 ? node.size(1) : Size(1);
  if (!count || node.outputs.size() != queue.components.size())
    return node.fail("the queue's items have {0} components", queue.components.size());
  Tensors items;
  if (node.inputs().size() == 1) {
    items = Queue(node.state, queue).dequeue();
  } else {
    node.emit.require(queue.components.front().declared.has_value(),
                      "a batch can only be taken from a queue that has shapes");
    int64_t flags = queueFlags | (has(queue.node, Trait::PadsItems) ? runtime::kPads : 0);
    items = Queue(node.state, queue)
                .dequeueMany(node.emit.requireNonNegative(*count, "the number of items"), flags);
  }
  if (items.empty())
    return node.fail("the queue has no shapes, and no entry enqueues on it; add one, or --queue-runners");
  return Results(items.begin(), items.end());
}

static Results close(Node &node, Object &queue) {
  Queue(node.state, queue).close(node.flag("cancel_pending_enqueues"));
  return {};
}

static Results getSize(Node &node, Object &queue) {
  return node.emit.fromSizes(Queue(node.state, queue).getSize(), node.outputType(), {});
}

static Results isClosed(Node &node, Object &queue) {
  return node.emit.integer(Queue(node.state, queue).isClosed()).to(node.outputType());
}

static Results lowerFakeQueue(Node &node) {
  node.outputs.front() = node.lowered(0);
  return {};
}

#define BOTH_VERSIONS(name, ...)                                                                             \
  {name, __VA_ARGS__}, { name "V2", __VA_ARGS__ }

ArrayRef<OpRecord> getQueueOps() {
  using enum Trait;
  static constexpr graph::OpTraits kDequeues = Pulls | PassesText | dequeuesFrom(0);
  static constexpr OpRecord kOps[] = {
      {"FakeQueue", lowerFakeQueue},
      BOTH_VERSIONS("FIFOQueue", lowerQueue, DeclaresQueue),
      BOTH_VERSIONS("PaddingFIFOQueue", lowerQueue, DeclaresQueue | PadsItems),
      BOTH_VERSIONS("QueueClose", onQueue<close>),
      BOTH_VERSIONS("QueueDequeue", onQueue<dequeue<0>>, kDequeues),
      BOTH_VERSIONS("QueueDequeueMany", onQueue<dequeue<0>>, kDequeues),
      BOTH_VERSIONS("QueueDequeueUpTo", onQueue<dequeue<runtime::kUpTo>>, kDequeues),
      BOTH_VERSIONS("QueueEnqueue", onQueue<enqueue<0>>, Enqueues),
      BOTH_VERSIONS("QueueEnqueueMany", onQueue<enqueue<runtime::kMany>>, Enqueues),
      BOTH_VERSIONS("QueueIsClosed", onQueue<isClosed>, OnlyReads),
      BOTH_VERSIONS("QueueSize", onQueue<getSize>, OnlyReads),
      BOTH_VERSIONS("RandomShuffleQueue", lowerQueue, DeclaresQueue | Random),
  };
  return kOps;
}

} // namespace sluice::lower
