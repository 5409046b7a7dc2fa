#include "compiler/lower/ops/data/CacheDataset.h"

#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

static constexpr int64_t kEndless = -1;
static constexpr int64_t kUnknown = -2;

static Size countElements(const Dataset &dataset);

/// Endless is the longest.
static Size getShorter(Size a, Size b) {
  return select(isEqual(a, kUnknown) || isEqual(b, kUnknown), kUnknown,
                select(a < 0, b, select(b < 0, a, minimum(a, b))));
}

/// For a dataset that takes a data set and a number.
static Size countDerived(const Dataset &dataset, StringRef op) {
  Size count = countElements(dataset.input());
  Size number = dataset.integer(1);
  if (op == "TakeDataset")
    return getShorter(count, maximum(number, kEndless));
  if (op == "RepeatDataset")
    return select(isEqual(count, 0) || isEqual(number, 0), 0,
                  select(number < 0, kEndless, select(count < 0, count, count * number)));
  if (op == "SkipDataset")
    return select(count < 0, count, select(number < 0, 0, maximum(count - number, 0)));
  Size left = 0;
  if (op == "ShardDataset")
    left = dataset.integer(2);
  else if (dataset.hasInput("drop_remainder"))
    left = select(isEqual(dataset.integer(dataset.countInputs() - 1), 0), 0, number - 1);
  return select(count < 0, count, floorDiv(count - left + number - 1, number));
}

/// What TensorFlow calls the cardinality: the length of a round, as far as it is known without running one.
static Size countElements(const Dataset &dataset) {
  graph::NodeOp node = dataset.node;
  if (!node || dataset.emit.hasFailed())
    return kUnknown;
  StringRef op = node.getOp();
  if (op == "RangeDataset")
    return countRange(dataset);
  if (op == "TensorDataset")
    return 1;
  if (op == "TensorSliceDataset")
    return dataset.get("count");
  if (llvm::is_contained({"RepeatDataset", "ShardDataset", "SkipDataset", "TakeDataset"}, op) ||
      dataset.hasInput("batch_size"))
    return countDerived(dataset, op);
  if (op == "ConcatenateDataset") {
    Size first = countElements(dataset.input(0));
    Size second = countElements(dataset.input(1));
    return select(first < 0 || second < 0, kUnknown, first + second);
  }
  if (op == "ZipDataset") {
    Size shortest = kEndless;
    for (size_t index = 0; index < dataset.countInputs(); ++index)
      shortest = getShorter(shortest, countElements(dataset.input(index)));
    return shortest;
  }
  auto keepsLength = node.getSettings().getAs<BoolAttr>("preserve_cardinality");
  bool hasInput = isa<graph::VariantType>(graph::getElement(node->getOperand(0)));
  if (!hasInput || (keepsLength && !keepsLength.getValue()) ||
      llvm::is_contained({"FilterDataset", "FlatMapDataset", "UnbatchDataset"}, op))
    return kUnknown;
  return countElements(dataset.input());
}

/// A round is also whole if it stops right after what is known to be its last element.
Condition stepCache(const Dataset &dataset, Consumer consume) {
  Queue kept = dataset.getBuffer();
  Size position = dataset.get("position");
  dataset.emit.when(isEqual(dataset.get("whole"), 0) && position >= kept.getSize(), [&] {
    Condition goesOn = dataset.input().step([&](ArrayRef<Tensor> element) { kept.enqueue(element); });
    dataset.set("whole", select(goesOn && isUnequal(kept.getSize(), countElements(dataset.input())), 0, 1));
  });
  Condition hasOne = position < kept.getSize();
  dataset.emit.when(hasOne, [&] {
    dataset.set("position", position + 1);
    consume(kept.peek(position));
  });
  return hasOne || isEqual(dataset.get("whole"), 0);
}

/// What a round that was cut short has kept is dropped.
void restartCache(const Dataset &dataset) {
  dataset.set("position", 0);
  dataset.emit.when(isEqual(dataset.get("whole"), 0), [&] { dataset.getBuffer().restart(); });
}

/// A cache in memory belongs to its data set, so a new one starts empty. One that names a file outlasts that.
void startCache(const Dataset &dataset) {
  std::optional<StringRef> file = dataset.state.program.findText(dataset.tensor(1));
  if (!file || file->empty())
    dataset.set("whole", 0);
}

} // namespace sluice::lower
