#include "compiler/lower/ops/data/CacheDataset.h"

#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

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
