// Ops that take the last axis of a sparse tensor as a set or a sequence.
#include "compiler/lower/ops/sparse/SparseTensor.h"

using namespace mlir;

namespace sluice::lower {

/// The indices and the shape without the last axis, so that equal indices mean one set.
static SparseTensor dropLastAxis(const SparseTensor &x) {
  Size rank = maximum(x.rank() - 1, 0);
  return {x.indices.slice(1, 0, rank), x.values, x.shape.slice(0, 0, rank)};
}

/// A dense operand is one input, and a sparse one three.
static std::optional<SparseTensor> getSets(Node &node, size_t input, bool isDense) {
  Tensor first = node.input(input);
  if (isDense && !node.hasRankAtLeast(input, 2))
    return std::nullopt;
  std::optional<SparseTensor> x =
      isDense ? SparseTensor::pick(first, node.emit.iota(first.count())) : SparseTensor::get(node, input);
  if (!x)
    return std::nullopt;
  node.emit.require(x->rank() >= 2, "the sets must have at least two axes");
  if (!isDense)
    x->requireInside();
  if (!isDense && node.flag("validate_indices"))
    x->requireOrdered();
  return dropLastAxis(*x);
}

/// Which elements belong to the result. Null for an unknown operation.
static Tensor applyOperation(StringRef name, Tensor isInFirst, Tensor isInSecond) {
  if (name.equals_insensitive("a-b"))
    return isInSecond == 0;
  if (name.equals_insensitive("b-a"))
    return isInFirst == 0;
  if (name.equals_insensitive("intersection"))
    return isInFirst & isInSecond;
  return name.equals_insensitive("union") ? isInFirst | isInSecond : Tensor();
}

template <bool isFirstDense, bool isSecondDense>
static Results lowerSetOperation(Node &node) {
  Emitter &emit = node.emit;
  std::optional<SparseTensor> a = getSets(node, 0, isFirstDense);
  std::optional<SparseTensor> b = getSets(node, isFirstDense ? 1 : 3, isSecondDense);
  if (!a || !b)
    return {};
  if (a->values.isReal())
    return node.fail("sets hold integers or strings");
  emit.requireAll(a->shape == b->shape.withShape(a->rank(), "the ranks"),
                  "all sizes but the last must be equal");
  SparseTensor all{concat({a->indices, b->indices}, 0), concat({a->values, b->values}, 0), a->shape};
  SortedRows sorted = sortRows({all.indices, all.values});
  Tensor firsts = sorted.getFirsts();
  Tensor secondIds = sorted.getGroupIds().slice(0, a->count(), b->count());
  Tensor belongs = applyOperation(node.text("set_operation"), firsts < emit.integer(a->count()),
                                  countMembers(secondIds, firsts.count()) > 0);
  if (!belongs)
    return node.fail("set_operation must be a-b, b-a, intersection or union");

  SparseTensor result = all.gather(firsts.gather(findTrue(belongs), 0));
  Tensor positions = findDistinct(ravel(result.indices, result.shape)).repeats;
  return {concat({result.indices, positions.insertAxis(1)}, 1), result.values,
          concat({result.shape, emit.integer(findLargest(positions + 1)).reshape(Size(1))}, 0)};
}

static Results lowerSetSize(Node &node) {
  std::optional<Shape> shape = node.shape(2);
  std::optional<SparseTensor> sets = getSets(node, 0, /*isDense=*/false);
  if (!shape || node.emit.hasFailed() || sets->values.isReal())
    return node.fail("sets hold integers or strings");
  shape->pop_back();
  Tensor setIds = ravel(sets->indices, sets->shape);
  return countMembers(setIds.gather(sortRows({setIds, sets->values}).getFirsts(), 0),
                      countCells(node.emit, *shape))
      .reshape(*shape)
      .to(node.outputType());
}

static Results lowerEditDistance(Node &node) {
  Emitter &emit = node.emit;
  std::optional<Shape> shape = node.shape(5);
  std::optional<Shape> otherShape = shape ? node.sizes(2, std::ssize(*shape)) : std::nullopt;
  std::optional<SparseTensor> guesses = SparseTensor::get(node, 0);
  std::optional<SparseTensor> truths = SparseTensor::get(node, 3);
  if (emit.hasFailed() || shape->size() < 2)
    return node.fail("the sequences must have at least two axes");
  shape->pop_back();
  for (auto [size, other] : llvm::zip(*shape, *otherShape))
    size = maximum(size, other);
  Size count = countCells(emit, *shape);

  auto countSymbols = [&](const SparseTensor &x) {
    SparseTensor sequences = dropLastAxis(x);
    sequences.indices = sequences.indices.reshape({x.count(), std::ssize(*shape)});
    sequences.shape = emit.fromSizes(*shape, x.shape.element(), std::ssize(*shape));
    sequences.requireInside();
    Tensor ids = ravel(sequences.indices, sequences.shape);
    requireSorted(ids, "the indices");
    return countMembers(ids, count);
  };
  Tensor symbols = findDistinct(concat({guesses->values, truths->values}, 0)).numbers;
  Tensor guessLengths = countSymbols(*guesses);
  Tensor truthLengths = countSymbols(*truths);
  Tensor edits = emit.call("edit_distance",
                           {symbols.slice(0, 0, guesses->count()), getSplits(guessLengths),
                            symbols.slice(0, guesses->count(), truths->count()), getSplits(truthLengths)},
                           {{symbols.element(), {count}}})
                     .front()
                     .to(node.outputType());
  if (node.flag("normalize"))
    edits = where(edits == 0, 0, edits / truthLengths.to(edits.element()));
  return edits.reshape(*shape);
}

ArrayRef<OpRecord> getSetOps() {
  static constexpr OpRecord kOps[] = {
      {"DenseToDenseSetOperation", lowerSetOperation<true, true>},
      {"DenseToSparseSetOperation", lowerSetOperation<true, false>},
      {"EditDistance", lowerEditDistance, {}, "Computed by the runtime library"},
      {"SetSize", lowerSetSize},
      {"SparseToSparseSetOperation", lowerSetOperation<false, false>},
  };
  return kOps;
}

} // namespace sluice::lower
