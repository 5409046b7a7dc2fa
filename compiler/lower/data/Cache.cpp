#include "compiler/lower/data/Cache.h"

#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

static constexpr int64_t kEndless = -1;
static constexpr int64_t kUnknown = -2;

static Size countElements(const Stage &stage);

/// Endless is the longest.
static Size getShorter(Size a, Size b) {
  return select(isEqual(a, kUnknown) || isEqual(b, kUnknown), kUnknown,
                select(a < 0, b, select(b < 0, a, minimum(a, b))));
}

/// For a stage that takes a data set and a number.
static Size countDerived(const Stage &stage, StringRef op) {
  Size count = countElements(stage.input());
  Size number = stage.integer(1);
  if (op == "TakeDataset")
    return getShorter(count, maximum(number, kEndless));
  if (op == "RepeatDataset")
    return select(isEqual(count, 0) || isEqual(number, 0), 0,
                  select(number < 0, kEndless, select(count < 0, count, count * number)));
  if (op == "SkipDataset")
    return select(count < 0, count, select(number < 0, 0, maximum(count - number, 0)));
  Size left = 0;
  if (op == "ShardDataset")
    left = stage.integer(2);
  else if (op.ends_with("V2") || op.starts_with("Parallel"))
    left = select(isEqual(stage.integer(stage.countInputs() - 1), 0), 0, number - 1);
  return select(count < 0, count, floorDiv(count - left + number - 1, number));
}

/// What TensorFlow calls the cardinality: the length of a round, as far as it is known without running one.
static Size countElements(const Stage &stage) {
  graph::NodeOp node = stage.node;
  if (!node || stage.emit.hasFailed())
    return kUnknown;
  StringRef op = node.getOp();
  if (op == "RangeDataset")
    return countRange(stage);
  if (op == "TensorDataset")
    return 1;
  if (op == "TensorSliceDataset")
    return stage.get("count");
  if (llvm::is_contained({"RepeatDataset", "ShardDataset", "SkipDataset", "TakeDataset"}, op) ||
      op.contains("BatchDataset"))
    return countDerived(stage, op);
  if (op == "ConcatenateDataset") {
    Size first = countElements(stage.input(0));
    Size second = countElements(stage.input(1));
    return select(first < 0 || second < 0, kUnknown, first + second);
  }
  if (op == "ZipDataset") {
    Size shortest = kEndless;
    for (size_t index = 0; index < stage.countInputs(); ++index)
      shortest = getShorter(shortest, countElements(stage.input(index)));
    return shortest;
  }
  auto keepsLength = node.getSettings().getAs<BoolAttr>("preserve_cardinality");
  bool hasInput = isa<graph::VariantType>(graph::getElement(node->getOperand(0)));
  if (!hasInput || (keepsLength && !keepsLength.getValue()) ||
      llvm::is_contained({"FilterDataset", "FlatMapDataset", "UnbatchDataset"}, op))
    return kUnknown;
  return countElements(stage.input());
}

/// A round is also whole if it stops right after what is known to be its last element.
Condition stepCache(const Stage &stage, Consumer consume) {
  Queue kept = stage.getBuffer();
  Size position = stage.get("position");
  stage.emit.when(isEqual(stage.get("whole"), 0) && position >= kept.getSize(), [&] {
    Condition goesOn = stage.input().step([&](ArrayRef<Tensor> element) { kept.enqueue(element); });
    stage.set("whole", select(goesOn && isUnequal(kept.getSize(), countElements(stage.input())), 0, 1));
  });
  Condition hasOne = position < kept.getSize();
  stage.emit.when(hasOne, [&] {
    stage.set("position", position + 1);
    consume(kept.peek(position));
  });
  return hasOne || isEqual(stage.get("whole"), 0);
}

/// What a round that was cut short has kept is dropped.
void restartCache(const Stage &stage) {
  stage.set("position", 0);
  stage.emit.when(isEqual(stage.get("whole"), 0), [&] { stage.getBuffer().restart(); });
}

/// A cache in memory belongs to its data set, so a new one starts empty. One that names a file outlasts that.
void startCache(const Stage &stage) {
  std::optional<StringRef> file = stage.state.program.findText(stage.tensor(1));
  if (!file || file->empty())
    stage.set("whole", 0);
}

} // namespace sluice::lower
