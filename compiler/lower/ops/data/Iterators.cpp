// The ops that start and run the pipelines of `tf.data`.
#include "compiler/graph/Pipelines.h"
#include "compiler/graph/Variables.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/data/Dataset.h"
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
  Tensors getNext();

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

Tensors Iterator::getNext() {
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
  emit.require(buffer.getSize() > 0, "the data set has ended", {}, prim::Status::OutOfRange);
  return buffer.dequeue();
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

static Results lowerGetNext(Node &node) {
  Object *iterator = node.object(0, Kind::Iterator);
  Tensors element = iterator ? Iterator(node.state, *iterator).getNext() : Tensors();
  if (element.size() != node.outputs.size())
    return node.fail("its data set can never give an element of {0} tensors; {1}", node.outputs.size(),
                     node.emit.getFirstRaised());
  for (auto [item, type] :
       llvm::zip(element, cast<ArrayAttr>(node.get("output_shapes")).getAsValueRange<TypeAttr>())) {
    auto declared = cast<TensorType>(type);
    for (int64_t axis = 0; declared.hasRank() && declared.getRank() == item.rank() && axis < item.rank();
         ++axis)
      if (!declared.isDynamicDim(axis))
        item =
            item.withSize(axis, declared.getDimSize(axis), "the sizes of the element and of output_shapes");
  }
  return Results(element.begin(), element.end());
}

ArrayRef<OpRecord> getDatasetOps() {
  using enum Trait;
  static const std::vector<OpRecord> kOps = [] {
    std::vector<OpRecord> rows = {
        {"AnonymousIterator", lowerIterator, DeclaresIterator | Heavy},
        {"AnonymousIteratorV2", lowerIterator, DeclaresIterator | Heavy},
        {"AnonymousIteratorV3", lowerIterator, DeclaresIterator | Heavy},
        {"DeleteIterator", lowerToken, Heavy},
        {"DummyMemoryCache", lowerToken},
        {"DummySeedGenerator", lowerToken},
        {"Iterator", lowerIterator, DeclaresIterator | Heavy},
        {"IteratorGetNext", lowerGetNext, Pulls | PassesText | Heavy},
        {"IteratorGetNextSync", lowerGetNext, Pulls | PassesText | Heavy},
        {"IteratorV2", lowerIterator, DeclaresIterator | Heavy},
        {"MakeIterator", lowerMakeIterator, Heavy},
        {"OneShotIterator", lowerIterator, DeclaresIterator | Heavy},
    };
    for (const DatasetKind &kind : getDatasetKinds())
      rows.push_back({kind.op, lowerToken, Handles | MakesDataset | Heavy | kind.traits, kind.note});
    return rows;
  }();
  return kOps;
}

} // namespace sluice::lower
