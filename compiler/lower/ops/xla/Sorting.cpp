// XLA's sorts. All are stable.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/sparse/Groups.h"
#include "compiler/lower/ops/xla/Computation.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace sluice::lower {

/// An i64 that is larger for what comes earlier, if `isFalling`, and else smaller.
static Tensor toRank(const Computation::SortKey &key, bool isFalling) {
  Tensor x = key.key.isReal() ? toTotalOrder(where(key.key == 0, 0, key.key)) : key.key;
  Tensor rank = x.toIndex();
  if (x.element().isUnsignedInteger(64))
    rank = map(Function::Xor, {rank, x.getEmitter().integer(INT64_MIN)});
  return key.descends == isFalling ? rank : map(Function::Xor, {rank, -1});
}

/// Where each row starts in a flat matrix.
static Tensor getRowStarts(Tensor rows) {
  Emitter &emit = rows.getEmitter();
  return (emit.iota(rows.size(0)) * emit.integer(rows.size(1))).insertAxis(1);
}

/// These give the flat position from which each element of the sorted rows comes.
static Tensor orderByKeys(ArrayRef<Computation::SortKey> keys) {
  Tensor first = keys.front().key;
  Emitter &emit = first.getEmitter();
  if (keys.size() == 1)
    return getRowStarts(first) + emit.call("top_k", toRank(keys.front(), /*isFalling=*/true),
                                           {{emit.builder.getI64Type(), first.shape()}})
                                     .front();
  Tensors columns = {flatten(getRowStarts(first).broadcastTo(first.shape()))};
  for (const Computation::SortKey &key : keys)
    columns.push_back(flatten(toRank(key, /*isFalling=*/false)));
  return sortRows(columns).order.reshape(first.shape());
}

/// A bitonic network in the form whose exchanges all go one way, so that it takes any length.
static Tensor orderByComparing(const Computation &comparator, ArrayRef<Tensor> rows) {
  Emitter &emit = rows.front().getEmitter();
  Tensor length = emit.integer(rows.front().size(1));
  Tensor places = emit.iota(rows.front().size(1));
  auto comesBefore = [&](Tensor a, Tensor b) {
    auto read = [&](Tensor order) {
      return llvm::map_to_vector(rows, [&](Tensor x) { return flatten(stopGradient(x)).gather(order, 0); });
    };
    return comparator.compare(read(a), read(b));
  };
  auto exchange = [&](Tensor order, Tensor mask) -> Tensors {
    Tensor partners = map(Function::Xor, {places, mask});
    Tensor other = order.gather(partners, 1);
    Tensor low = where(places < partners, order, other);
    Tensor high = where(places < partners, other, order);
    Tensor swaps = comesBefore(high, low) | ((comesBefore(low, high) == 0) & (high < low));
    return {where(swaps & (partners < length), other, order)};
  };
  Size stages =
      readSize((map(Function::Shr, {length - 1, emit.iota(63)}) > 0).toIndex().reduceAll(Function::Add));
  return recur(stages, getRowStarts(rows.front()) + places,
               [&](Size stage, ArrayRef<Tensor> before) {
                 return recur(stage + 1, before, [&](Size step, ArrayRef<Tensor> order) {
                   Tensor bit = map(Function::Shl, {1, emit.integer(stage - step)});
                   return exchange(order.front(), where(emit.integer(step) == 0, 2 * bit - 1, bit));
                 });
               })
      .front();
}

static Results sortAlong(Node &node, ArrayRef<Tensor> inputs, int64_t axis,
                         llvm::function_ref<Tensor(ArrayRef<Tensor>)> findOrder) {
  int64_t last = inputs.front().rank() - 1;
  Shape shape = inputs.front().moveAxis(axis, last).shape();
  Tensors rows;
  for (auto [index, input] : llvm::enumerate(inputs))
    if (node.hasRank(index, last + 1))
      rows.push_back(input.moveAxis(axis, last)
                         .withShape(shape, "the sizes of the inputs")
                         .reshape({product(ArrayRef(shape).drop_back()), shape.back()}));
  if (node.emit.hasFailed())
    return {};
  Tensor order = findOrder(rows);
  Results sorted;
  for (Tensor x : rows)
    sorted.push_back(flatten(x).gather(order, 0).reshape(shape).moveAxis(last, axis));
  return sorted;
}

static Results lowerVariadicSort(Node &node) {
  Computation comparator(node, "comparator");
  ArrayRef<Tensor> inputs = node.inputs().drop_back();
  std::optional<int64_t> axis = node.axis(inputs.size(), inputs.empty() ? 0 : inputs.front().rank());
  if (!axis || !comparator)
    return {};
  return sortAlong(node, inputs, *axis, [&](ArrayRef<Tensor> rows) {
    SmallVector<Computation::SortKey> keys = comparator.findSortKeys(rows);
    return keys.empty() ? orderByComparing(comparator, rows) : orderByKeys(keys);
  });
}

static Results lowerSortByFirst(Node &node) {
  if (!node.hasRankAtLeast(0, 1) || !prim::accepts(Function::Lt, node.input(0).element()))
    return node.fail("it needs real numbers or integers");
  return sortAlong(node, node.inputs(), node.input(0).rank() - 1,
                   [](ArrayRef<Tensor> rows) { return orderByKeys({{toTotalOrder(rows.front())}}); });
}

static Results lowerApproxTopK(Node &node) {
  Tensor x = node.input(0);
  std::optional<int64_t> axis = node.checkAxis(node.integer("reduction_dimension"), x.rank());
  if (!axis || !x.isReal() || !node.flag("aggregate_to_topk"))
    return node.fail("it needs floats, and aggregate_to_topk");
  int64_t last = x.rank() - 1;
  x = x.moveAxis(*axis, last);
  Shape shape = x.shape();
  shape.back() = node.integer("k");
  node.emit.require(shape.back() >= 0 && shape.back() <= x.size(-1), "k must be from 0 to {}", x.size(-1));
  if (node.emit.hasFailed())
    return {};
  Tensor rows = x.reshape({product(ArrayRef(shape).drop_back()), x.size(-1)});
  Tensor best = node.emit
                    .call("top_k", node.flag("is_max_k") ? rows : -rows,
                          {{node.emit.builder.getI64Type(), {rows.size(0), shape.back()}}})
                    .front();
  return {flatten(rows).gather(best + getRowStarts(rows), 0).reshape(shape).moveAxis(last, *axis),
          best.to(node.outputType(1)).reshape(shape).moveAxis(last, *axis)};
}

ArrayRef<OpRecord> getXlaSortingOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"ApproxTopK", lowerApproxTopK, Widened | Splits, "It is exact, and needs `aggregate_to_topk`"},
      {"XlaKeyValueSort", lowerSortByFirst, Splits},
      {"XlaSort", lowerSortByFirst, KeepsRank},
      {"XlaVariadicSort", lowerVariadicSort, AppliesFunctions | Splits},
  };
  return kOps;
}

} // namespace sluice::lower
