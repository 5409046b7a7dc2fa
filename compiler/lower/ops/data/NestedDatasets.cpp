#include "compiler/lower/ops/data/NestedDatasets.h"

using namespace mlir;

namespace sluice::lower {

/// The position is 1 while there is an inner data set.
Condition stepFlatMap(const Dataset &dataset, Consumer consume) {
  Condition goesOn = dataset.when(
      isEqual(dataset.get("position"), 0),
      [&] {
        return dataset.input().step([&](ArrayRef<Tensor> element) {
          if (dataset.apply(element).empty())
            return;
          dataset.getInner().bind();
          dataset.getInner().restart();
          dataset.set("position", 1);
        });
      },
      /*otherwise=*/true);
  dataset.emit.when(isUnequal(dataset.get("position"), 0),
                    [&] { dataset.set("position", select(dataset.getInner().step(consume), 1, 0)); });
  return goesOn;
}

/// The inner data set is compiled once for each slot of the cycle. Zero after an error.
static int64_t countSlots(const Dataset &dataset) {
  constexpr int64_t kMostSlots = 32;
  constexpr int64_t kAutotune = -1;
  constexpr int64_t kUsualSlots = 4;
  int64_t slots = dataset.integer(dataset.countFunctionInputs()).getKnown().value_or(0);
  if (slots == kAutotune)
    return kUsualSlots;
  if (slots > 0 && slots <= kMostSlots)
    return slots;
  (void)dataset.emit.fail("cycle_length must be a constant from 1 to {0}", kMostSlots);
  return 0;
}

/// `open` has a bit for each slot that holds a data set, and `taken` counts the present slot's block.
void restartInterleave(const Dataset &dataset) {
  for (StringRef counter : {"slot", "taken", "open", "ended"})
    dataset.set(counter, 0);
  dataset.getBuffer().restart();
}

Condition stepInterleave(const Dataset &dataset, Consumer consume) {
  Emitter &emit = dataset.emit;
  int64_t slots = countSlots(dataset);
  Size block = dataset.integer(dataset.countFunctionInputs() + 1);
  emit.require(block > 0, "block_length must be positive, but is {}", block);
  Size slot = dataset.get("slot");
  Size bit = 1;
  for (int64_t each = 1; each < slots; ++each)
    bit = select(isEqual(slot, each), int64_t{1} << each, bit);
  auto isOpen = [&] { return isEqual(floorMod(floorDiv(dataset.get("open"), bit), 2), 1); };
  auto withInner = [&](llvm::function_ref<void(const Dataset &)> use) {
    for (int64_t each = 0; each < slots; ++each)
      emit.when(isEqual(slot, each), [&] { use(dataset.getInner(each)); });
  };

  emit.when(isFalse(isOpen()) && isEqual(dataset.get("ended"), 0), [&] {
    Condition goesOn = dataset.input().step([&](ArrayRef<Tensor> element) {
      if (dataset.apply(element).empty())
        return;
      withInner([](const Dataset &inner) {
        inner.bind();
        inner.restart();
      });
      dataset.set("open", dataset.get("open") + bit);
    });
    dataset.set("ended", select(goesOn, 0, 1));
  });
  Queue buffer = dataset.getBuffer();
  Condition wasOpen = isOpen();
  emit.when(wasOpen, [&] { withInner([&](const Dataset &inner) { inner.fill(buffer); }); });
  Condition hasOne = buffer.getSize() > 0;
  Condition hasEnded = isUnequal(dataset.get("ended"), 0);
  Size open = dataset.get("open") - select(wasOpen && isFalse(hasOne), bit, 0);
  Size taken = dataset.get("taken") + select(hasOne, 1, 0);
  Condition movesOn = taken >= block || (isFalse(hasOne) && (wasOpen || hasEnded));
  dataset.set("open", open);
  dataset.set("taken", select(movesOn, 0, taken));
  dataset.set("slot", select(movesOn, floorMod(slot + 1, slots), slot));
  emit.when(hasOne, [&] { consume(buffer.dequeue()); });
  return open > 0 || isFalse(hasEnded);
}

/// `gap` counts the elements that lie between one window and the next.
void restartWindow(const Dataset &dataset) {
  dataset.set("gap", 0);
  dataset.getBuffer().restart();
}

Condition stepWindow(const Dataset &dataset, Consumer consume) {
  Emitter &emit = dataset.emit;
  Size size = dataset.integer(1);
  Size shift = dataset.integer(2);
  Size stride = dataset.integer(3);
  emit.require(size > 0 && shift > 0 && stride > 0, "its size, shift and stride must be positive");
  auto setting = graph::NodeOp(dataset.node).getSettings().getAs<BoolAttr>("drop_remainder");
  Condition dropsRest = setting ? setting.getValue() : isUnequal(dataset.integer(4), 0);
  Size span = (size - 1) * stride + 1;
  Queue buffer = dataset.getBuffer();
  auto keep = [&](ArrayRef<Tensor> element) {
    Size gap = dataset.get("gap");
    dataset.set("gap", maximum(gap - 1, 0));
    emit.when(isEqual(gap, 0), [&] { buffer.enqueue(element); });
  };
  Condition goesOn =
      dataset.when(buffer.getSize() < span, [&] { return dataset.input().step(keep); }, /*otherwise=*/true);
  Size held = buffer.getSize();
  Condition isReady = held >= span || (isFalse(goesOn) && held > 0 && isFalse(dropsRest));
  emit.when(isReady, [&] {
    Size left = maximum(held - shift, 0);
    Tensors rest;
    Tensors window;
    for (Tensor rows : buffer.dequeueMany(held)) {
      rest.push_back(rows.slice(0, held - left, left));
      window.push_back(rows.gather(emit.iota(floorDiv(held - 1, stride) + 1) * emit.integer(stride), 0));
    }
    if (!rest.empty())
      buffer.enqueue(rest, runtime::kMany);
    dataset.set("gap", maximum(shift - held, 0));
    consume(window);
  });
  return goesOn || isReady;
}

} // namespace sluice::lower
