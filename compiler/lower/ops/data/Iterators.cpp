// The ops that start and run the pipelines of `tf.data`.
#include "compiler/graph/Pipelines.h"
#include "compiler/graph/Variables.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/data/Dataset.h"
#include "compiler/lower/ops/state/Lists.h"
#include "dialects/graph/Nodes.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace sluice::lower {

using Kind = Object::Kind;

namespace {
/// It may be given several data sets in turn. Each has the name of the node that gives it.
class Iterator {
public:
  Iterator(State &state, Object &object)
      : state(state), emit(state.emit), object(object), present(getCounter(state, object.key + "/dataset")),
        buffer(state, state.program.getResource(Kind::Queue, ":" + object.key + "/next", object.node,
                                                object.key + "/next")) {}

  void start(const std::string &name, Value dataset);
  /// Whether there is a next element, which `take` then gives.
  Condition advance();
  Tensors take() const { return buffer.dequeue(); }

private:
  static int64_t getNumber(StringRef name) { return static_cast<int64_t>(llvm::xxh3_64bits(name) | 1); }
  Size getPresent() { return state.load(present).toSizes().front(); }
  void startFromFactory();

  State &state;
  Emitter &emit;
  Object &object;
  /// The number of the data set, or 0.
  Object &present;
  Queue buffer;
};
} // namespace

void Iterator::start(const std::string &name, Value dataset) {
  Dataset last(state, dataset, object.key + "/" + name);
  if (!last.node)
    return;
  if (!llvm::is_contained(llvm::make_first_range(object.datasets), name)) {
    object.datasets.emplace_back(name, last.node);
    state.program.facts.isStale |= object.isUsed;
  }
  state.store(present, emit.integer(0));
  last.bind();
  last.restart();
  buffer.restart();
  state.store(present, emit.integer(getNumber(name)));
}

void Iterator::startFromFactory() {
  graph::FuncOp factory = state.program.findFunction(graph::getDatasetFunction(object.node));
  emit.when(isEqual(getPresent(), 0), [&] {
    LoweredValues made = state.walk.call(factory, {});
    if (made.size() == 1 && !made.front().isDead())
      start("factory", factory.getBody()->getTerminator()->getOperand(0));
  });
}

Condition Iterator::advance() {
  if (object.node.getOp() == "OneShotIterator")
    startFromFactory();
  object.isUsed = true;
  if (object.datasets.empty())
    (void)emit.fail(
        "no entry initializes its iterator; run the MakeIterator node with --init, or in an entry");
  Size number = getPresent();
  emit.require(isUnequal(number, 0), "the iterator has not been initialized", {},
               prim::Status::FailedPrecondition);
  for (auto &[name, last] : llvm::to_vector(object.datasets))
    emit.when(isEqual(number, getNumber(name)),
              [&] { Dataset(state, last.getResult(0), object.key + "/" + name).fill(buffer); });
  return buffer.getSize() > 0;
}

/// A dataset does nothing where it stands. Its output is only a token, which shows that the graph has come
/// by.
static Results lowerToken(Node &node) {
  llvm::fill(node.outputs, node.emit.integer(0));
  return {};
}

static Results lowerIterator(Node &node) {
  lowerToken(node);
  bool isShared = node.has("shared_name") && !node.text("shared_name").empty();
  declareResource(node, Kind::Iterator,
                  isShared ? graph::getVariableSymbol(node.op) : ":" + graph::getNodePath(node.op));
  return {};
}

static Results lowerMakeIterator(Node &node) {
  if (Object *iterator = node.object(1, Kind::Iterator))
    Iterator(node.state, *iterator).start(graph::getNodePath(node.op), node.op->getOperand(0));
  return {};
}

/// Gives the tensors the sizes that the node declares. Empty after an error.
static Tensors fitElement(Node &node, Tensors element) {
  size_t count = cast<ArrayAttr>(node.get("output_types")).size();
  if (element.size() != count) {
    (void)node.fail("its data set can never give an element of {0} tensors; {1}", count,
                    node.emit.getFirstRaised());
    return {};
  }
  for (auto [item, type] :
       llvm::zip(element, cast<ArrayAttr>(node.get("output_shapes")).getAsValueRange<TypeAttr>())) {
    auto declared = cast<TensorType>(type);
    for (int64_t axis = 0; declared.hasRank() && declared.getRank() == item.rank() && axis < item.rank();
         ++axis)
      if (!declared.isDynamicDim(axis))
        item =
            item.withSize(axis, declared.getDimSize(axis), "the sizes of the element and of output_shapes");
  }
  return element;
}

static Results lowerGetNext(Node &node) {
  Object *object = node.object(0, Kind::Iterator);
  if (!object)
    return {};
  Iterator iterator(node.state, *object);
  node.emit.require(iterator.advance(), "the data set has ended", {}, prim::Status::OutOfRange);
  return fitElement(node, iterator.take());
}

static Results lowerGetNextAsOptional(Node &node) {
  Object *object = node.object(0, Kind::Iterator);
  if (!object)
    return {};
  Iterator iterator(node.state, *object);
  LoweredValues optional = emitBranch(node.state, iterator.advance(), [&](bool hasOne) {
    Tensors element = hasOne ? fitElement(node, iterator.take()) : Tensors();
    return LoweredValues{makeOptional(node, LoweredValues(element.begin(), element.end()))};
  });
  llvm::copy(optional, node.outputs.begin());
  return {};
}

static std::string getOwnKey(Node &node) { return graph::getDataKey(node.op, graph::getNodePath(node.op)); }

/// Input 0, at its first element.
static Dataset startOwnDataset(Node &node) {
  Dataset dataset(node.state, node.op->getOperand(0), getOwnKey(node) + "/dataset");
  Location location = node.emit.location;
  std::string subject = node.emit.getSubject();
  dataset.bind();
  dataset.restart();
  node.emit.setSubject(location, subject);
  return dataset;
}

static Queue startOwnBuffer(Node &node) {
  std::string key = getOwnKey(node) + "/buffer";
  Queue buffer(node.state, node.program.getResource(Kind::Queue, ":" + key, node.op, key));
  buffer.restart();
  return buffer;
}

static Results lowerSingleElement(Node &node) {
  Dataset dataset = startOwnDataset(node);
  Queue buffer = startOwnBuffer(node);
  node.emit.loop([&] {
    Condition goesOn = dataset.step([&](ArrayRef<Tensor> element) { buffer.enqueue(element); });
    return goesOn && buffer.getSize() < 2;
  });
  node.emit.require(buffer.getSize() > 0, "the data set is empty");
  node.emit.require(buffer.getSize() < 2, "the data set has more than one element");
  return fitElement(node, buffer.dequeue());
}

/// The buffer's one item is the state.
static Results lowerReduceDataset(Node &node) {
  size_t count = cast<ArrayAttr>(node.get("Tstate")).size();
  ArrayRef<Tensor> initial = node.inputs().slice(1, count);
  if (!llvm::all_of(initial, [](Tensor tensor) { return static_cast<bool>(tensor); }))
    return node.fail("its state must be tensors, not lists or handles");
  Dataset dataset = startOwnDataset(node);
  Queue buffer = startOwnBuffer(node);
  buffer.enqueue(initial);
  node.emit.loop([&] {
    return dataset.step([&](ArrayRef<Tensor> element) {
      LoweredValues arguments;
      llvm::append_range(arguments, buffer.dequeue());
      llvm::append_range(arguments, element);
      for (size_t index = 1 + count; index < node.inputs().size(); ++index)
        arguments.push_back(node.input(index) ? node.input(index) : node.lowered(index));
      if (Tensors next = applyFunction(node.state, node.op, arguments); !next.empty())
        buffer.enqueue(next);
    });
  });
  return fitElement(node, buffer.dequeue());
}

static Results lowerCardinality(Node &node) {
  return node.emit.integer(countElements(startOwnDataset(node)));
}

ArrayRef<OpRecord> getDatasetOps() {
  using enum Trait;
  static const std::vector<OpRecord> kOps = [] {
    std::vector<OpRecord> rows = {
        {"AnonymousIterator", lowerIterator, DeclaresIterator | Heavy},
        {"AnonymousIteratorV2", lowerIterator, DeclaresIterator | Heavy},
        {"AnonymousIteratorV3", lowerIterator, DeclaresIterator | Heavy},
        {"DatasetCardinality", lowerCardinality, RunsDataset | Heavy},
        {"DatasetToSingleElement", lowerSingleElement, RunsDataset | Heavy},
        {"DeleteIterator", lowerToken, Heavy},
        {"DummyMemoryCache", lowerToken},
        {"DummySeedGenerator", lowerToken},
        {"Iterator", lowerIterator, DeclaresIterator | Heavy},
        {"IteratorGetNext", lowerGetNext, Pulls | PassesText | Heavy},
        {"IteratorGetNextAsOptional", lowerGetNextAsOptional, Pulls | PassesText | Heavy},
        {"IteratorGetNextSync", lowerGetNext, Pulls | PassesText | Heavy},
        {"IteratorV2", lowerIterator, DeclaresIterator | Heavy},
        {"MakeIterator", lowerMakeIterator, RunsDataset | Heavy},
        {"OneShotIterator", lowerIterator, DeclaresIterator | Heavy},
        {"ReduceDataset", lowerReduceDataset, Handles | RunsDataset | AppliesFunctions | Heavy},
    };
    for (const DatasetKind &kind : getDatasetKinds())
      rows.push_back({kind.op, lowerToken, Handles | MakesDataset | Heavy | kind.traits, kind.note});
    return rows;
  }();
  return kOps;
}

} // namespace sluice::lower
