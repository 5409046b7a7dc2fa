#include "compiler/lower/ops/data/Dataset.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

static constexpr int64_t kEndless = -1;
static constexpr int64_t kUnknown = -2;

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

Size countElements(const Dataset &dataset) {
  graph::NodeOp node = dataset.node;
  if (!node || dataset.emit.hasFailed())
    return kUnknown;
  StringRef op = node.getOp();
  if (op == "RangeDataset")
    return countRange(dataset);
  if (op == "AssertCardinalityDataset")
    return dataset.integer(1);
  if (op == "TensorDataset")
    return 1;
  if (op == "TensorSliceDataset" || dataset.hasInput("window"))
    return dataset.get("count");
  if (llvm::is_contained({"RepeatDataset", "ShardDataset", "SkipDataset", "TakeDataset"}, op) ||
      dataset.hasInput("batch_size"))
    return countDerived(dataset, op);
  if (op == "WindowDataset") {
    Size count = countElements(dataset.input());
    Size span = select(isEqual(dataset.integer(4), 0), 1, (dataset.integer(1) - 1) * dataset.integer(3) + 1);
    return select(count < 0, count, maximum(floorDiv(count - span, dataset.integer(2)) + 1, 0));
  }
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
  if (!hasInput || (keepsLength && !keepsLength.getValue()) || node.getSettings().contains("predicate") ||
      dataset.hasInput("cycle_length") ||
      llvm::is_contained({"FlatMapDataset", "SlidingWindowDataset", "UnbatchDataset"}, op))
    return kUnknown;
  return countElements(dataset.input());
}

} // namespace sluice::lower
