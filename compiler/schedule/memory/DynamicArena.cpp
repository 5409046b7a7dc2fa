#include "compiler/schedule/memory/DynamicArena.h"

#include "compiler/schedule/Lifetimes.h"
#include "runtime/base/Memory.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

static constexpr int64_t kMostUnscaledBytes = int64_t{1} << 32;
static constexpr size_t kMostFactors = 16;

std::optional<DynamicArena::Growth> DynamicArena::findGrowth(Value tensor) {
  Growth growth{getStaticBytes(tensor)};
  SmallVector<Value> factors(getDynamicSizes(tensor));
  for (size_t next = 0; next < factors.size(); ++next) {
    Value factor = factors[next];
    std::optional<int64_t> known = getKnownInteger(factor);
    if (known && *known > 0 && growth.bytes <= kMostUnscaledBytes / *known)
      growth.bytes *= *known;
    else if (factor.getDefiningOp<DimOp>())
      growth.sizes.push_back(factor);
    else if (factor.getDefiningOp<arith::MulIOp>() && factors.size() < kMostFactors)
      llvm::append_range(factors, factor.getDefiningOp()->getOperands());
    else
      return std::nullopt;
  }
  return growth.bytes <= kMostUnscaledBytes ? std::optional(growth) : std::nullopt;
}

size_t DynamicArena::allocate(Value tensor) {
  std::optional<Growth> growth = findGrowth(tensor);
  growAlike = growAlike && growth &&
              (growths.empty() || std::ranges::is_permutation(growth->sizes, growths.front().sizes));
  growths.push_back(growth.value_or(Growth()));
  tensors.push_back(tensor);
  scaledPlan.allocate(runtime::alignUp(growths.back().bytes));
  return slotPlan.allocate(std::max<int64_t>(getStaticBytes(tensor), 1));
}

void DynamicArena::release(size_t number) {
  scaledPlan.release(number);
  slotPlan.release(number);
}

DynamicLayout DynamicArena::layOutInSlots() const {
  DynamicLayout layout{.liveBytes = slotPlan.getLiveBytes()};
  for (ArrayRef<size_t> numbers : slotPlan.shareSlots()) {
    SmallVector<Value> &slot = layout.slots.emplace_back();
    for (size_t number : numbers) {
      layout.places.push_back(
          {tensors[number], std::ssize(layout.slots) - 1, SmallVector<Value>(ArrayRef(slot).take_back())});
      slot.push_back(tensors[number]);
    }
  }
  return layout;
}

DynamicLayout DynamicArena::layOutScaled(const ArenaLayout &unscaled) const {
  DynamicLayout layout{.scale = growths.front().sizes, .liveBytes = scaledPlan.getLiveBytes()};
  DenseMap<int64_t, int64_t> numbers;
  for (auto [tensor, placement] : llvm::zip_equal(tensors, unscaled.placements)) {
    auto [entry, isNew] = numbers.try_emplace(placement.offset, layout.offsets.size());
    if (isNew)
      layout.offsets.push_back(placement.offset);
    layout.places.push_back(
        {tensor, entry->second,
         llvm::map_to_vector<6>(placement.previous, [&](size_t number) { return tensors[number]; })});
  }
  layout.offsets.push_back(unscaled.bytes);
  return layout;
}

/// Scaling also multiplies what aligns each tensor, so for thin ones slots are smaller.
DynamicLayout DynamicArena::layOut() const {
  if (tensors.empty() || !growAlike)
    return layOutInSlots();
  int64_t slotBytes = 0;
  auto getBytes = [&](size_t number) { return growths[number].bytes; };
  for (ArrayRef<size_t> numbers : slotPlan.shareSlots())
    slotBytes += getBytes(std::ranges::max(numbers, std::less(), getBytes));
  ArenaLayout unscaled = scaledPlan.layOut();
  return unscaled.bytes < slotBytes ? layOutScaled(unscaled) : layOutInSlots();
}

} // namespace sluice
