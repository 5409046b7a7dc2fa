#include "compiler/lower/ops/sparse/Groups.h"

#include "dialects/common/ElementTypes.h"
#include "sluice_rt.h"

using namespace mlir;

namespace sluice::lower {

Size countCells(Emitter &emit, ArrayRef<Size> shape) {
  Size room = SLUICE_TOO_MANY_BYTES;
  for (Size size : shape) {
    emit.require(size <= room, "a tensor with a size of {} is too large for any memory", size);
    room = floorDiv(room, maximum(size, 1));
  }
  return emit.hasFailed() ? 0 : product(shape);
}

Size findLargest(Tensor x) {
  Size largest = maximum(readSize(x.toIndex().reduceAll(Function::Max)), 0);
  SizeAlgebra::assumeNonNegative(largest);
  return largest;
}

void requireSorted(Tensor x, const Twine &what) {
  Size pairs = maximum(x.count() - 1, 0);
  x.getEmitter().requireAll(x.slice(0, 0, pairs) <= x.slice(0, 1, pairs),
                            what + " must be in ascending order");
}

Tensor countMembers(Tensor groupIds, Size groupCount) {
  Tensor one = groupIds.getEmitter().integer(1);
  return zerosOf(one, groupCount).scatter(Function::Add, groupIds, one.broadcastTo(groupIds.count()));
}

Tensor getStarts(Tensor lengths) { return lengths.scan(Function::Add, 0) - lengths; }

Tensor getSplits(Tensor lengths) {
  return lengths.scan(Function::Add, 0).pad(lengths.scalar(0.0), Size(1), lengths.count() + 1);
}

Tensor getLengths(Tensor splits, Size memberCount) {
  Emitter &emit = splits.getEmitter();
  splits = splits.toIndex();
  emit.require(splits.count() > 0, "the row splits must not be empty");
  Size rows = maximum(splits.count() - 1, 0);
  Size first = readSize(splits.gather(emit.integer(0), 0));
  Size last = readSize(splits.gather(emit.integer(rows), 0));
  emit.require(isEqual(first, 0) && isEqual(last, memberCount),
               "the row splits must go from 0 to {}, but go from {} to {}", {memberCount, first, last});
  requireSorted(splits, "the row splits");
  return splits.slice(0, 1, rows) - splits.slice(0, 0, rows);
}

/// A member's group is the number of groups that have ended before it.
Members listMembers(Tensor lengths, std::optional<Size> total) {
  Emitter &emit = lengths.getEmitter();
  if (!total)
    total = emit.requireNonNegative(readSize(lengths.reduceAll(Function::Add)), "the number of elements");
  Tensor ends = lengths.scan(Function::Add, 0);
  Tensor groupIds = countMembers(ends, *total).scan(Function::Add, 0);
  return {groupIds, emit.iota(*total) - (ends - lengths).gather(groupIds, 0)};
}

Tensor SortedRows::getGroupIds() const {
  return zerosOf(order, order.shape())
      .scatter(std::nullopt, order, isNew.toIndex().scan(Function::Add, 0) - 1);
}

Tensor SortedRows::getFirsts() const { return order.gather(findTrue(isNew), 0); }

SortedRows sortRows(ArrayRef<Tensor> keys) {
  Emitter &emit = keys.front().getEmitter();
  Shape rows = {keys.front().size(0)};
  SmallVector<Tensor> outputs =
      emit.call("sort_rows", llvm::map_to_vector(keys, toKeys),
                {{emit.builder.getI64Type(), rows}, {emit.builder.getI1Type(), rows}});
  return {outputs[0], outputs[1]};
}

Tensor matchRows(Tensor wanted, Tensor known) {
  SortedRows both = sortRows(concat({known, wanted}, 0));
  Tensor matches = both.getFirsts().gather(both.getGroupIds().slice(0, known.size(0), wanted.size(0)), 0);
  return where(matches < matches.scalar(known.size(0)), matches, -1);
}

} // namespace sluice::lower
