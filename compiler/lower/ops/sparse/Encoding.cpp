// Ragged and sparse tensors as single elements, which is how `map_fn` and data sets hand their rows around.
//
// A sparse one is three serialized tensors. A ragged one is a serialized vector of serialized tensors: the
// lengths of its rows at each level, and then its values. So both are strings, also where the graph says
// variant.
#include "compiler/lower/ops/sparse/SparseTensor.h"
#include "compiler/lower/ops/text/TextCalls.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::lower {

/// A string for each run of rows between two splits.
static Tensor serializeRuns(Tensor x, Tensor splits) {
  return callFor(getStringType(x.element().getContext()), splits.count() - 1, "serialize_runs", {x, splits});
}

static Tensor getEvenSplits(Emitter &emit, Size count, Size length) {
  return emit.iota(count + 1) * emit.integer(length);
}

/// The reverse. All have the rank, and the same sizes but for the first.
static RaggedRows parseRuns(Tensor texts, Type element, int64_t rank) {
  Emitter &emit = texts.getEmitter();
  ValueRange results =
      emit.callAllocating("parse_runs", texts,
                          {RankedTensorType::get(Axes(rank, ShapedType::kDynamic), element),
                           RankedTensorType::get(ShapedType::kDynamic, emit.builder.getI64Type())});
  return {emit.wrap(results[0]), emit.wrap(results[1]).reshape(texts.count() + 1)};
}

static Tensor toColumns(ArrayRef<Tensor> vectors) {
  Size count = vectors.front().count();
  return concat(llvm::map_to_vector(vectors, [&](Tensor vector) { return vector.reshape({count, 1}); }), 1);
}

static Tensor getDifferences(Tensor splits) {
  return splits.slice(0, 1, splits.count() - 1) - splits.slice(0, 0, splits.count() - 1);
}

/// Null after an error.
static Tensor getEncoded(Node &node) {
  if (!node.input(0) || !isString(node.input(0).element()))
    (void)node.fail("its input must hold ragged or sparse tensors");
  return node.emit.hasFailed() ? Tensor() : node.input(0);
}

static Results lowerRaggedToVariant(Node &node) {
  Emitter &emit = node.emit;
  size_t depth = node.inputs().size() - 1;
  bool isBatched = node.flag("batched_input");
  Tensor values = node.inputs().back();
  if (!node.hasRankAtLeast(depth, isBatched && depth == 0 ? 2 : 1))
    return {};
  Tensors splits;
  for (size_t level = 0; level < depth && node.hasRank(level, 1); ++level)
    splits.push_back(node.input(level).toIndex());
  if (emit.hasFailed())
    return {};
  if (isBatched && depth == 0) {
    splits.push_back(getEvenSplits(emit, values.size(0), values.size(1)));
    values = values.reshape(join(values.size(0) * values.size(1), ArrayRef(values.shape()).drop_front(2)));
  }
  auto countItems = [&](size_t level) {
    return level < splits.size() ? splits[level].count() - 1 : values.size(0);
  };
  Tensors lengths;
  for (auto [level, own] : llvm::enumerate(splits))
    lengths.push_back(getLengths(own, countItems(level + 1)));

  // Where each result's items start, at the level in hand.
  Tensor borders = isBatched ? splits.front() : getEvenSplits(emit, 1, countItems(0));
  Tensors parts;
  for (size_t level = isBatched ? 1 : 0; level < splits.size(); ++level) {
    parts.push_back(serializeRuns(lengths[level], borders));
    borders = splits[level].gather(borders, 0);
  }
  parts.push_back(serializeRuns(values, borders));
  Tensor encoded =
      serializeRuns(flatten(toColumns(parts)), getEvenSplits(emit, borders.count() - 1, std::ssize(parts)));
  return isBatched ? encoded : encoded.reshape({});
}

static Results lowerRaggedFromVariant(Node &node) {
  Emitter &emit = node.emit;
  Tensor encoded = getEncoded(node);
  if (!encoded)
    return {};
  int64_t depth = node.integer("output_ragged_rank");
  int64_t ownDepth = std::max<int64_t>(depth - encoded.rank(), 0);
  bool isStacked = depth == 0 && encoded.rank() == 1;
  if ((depth < encoded.rank() && !isStacked) ||
      !llvm::is_contained({int64_t{-1}, ownDepth}, node.integer("input_ragged_rank")))
    return node.fail("output_ragged_rank must be the sum of input_ragged_rank and the input's rank");
  Size count = encoded.count();
  RaggedRows all = parseRuns(flatten(encoded), encoded.element(), 1);
  emit.requireAll(getDifferences(all.splits) == emit.integer(ownDepth + 1),
                  "an item has another ragged rank");
  Tensor parts = all.values.reshape({count, ownDepth + 1});

  TensorType recorded = findRecordedShape(node, depth);
  std::optional<int64_t> rank = recorded ? std::max<int64_t>(recorded.getRank() - (isStacked ? 1 : 0), 1)
                                         : chooseParsedRank(node, getColumn(parts, ownDepth), 1);
  if (!rank)
    return {};
  RaggedRows values = parseRuns(getColumn(parts, ownDepth), node.outputType(depth), *rank);
  if (isStacked) {
    Size length = floorDiv(values.values.size(0), count);
    emit.requireAll(getDifferences(values.splits) == emit.integer(length), "the items must have one shape");
    return values.values.reshape(join({count, length}, getRowShape(values.values)));
  }
  Tensors splits;
  for (int64_t axis = 1; axis < encoded.rank(); ++axis)
    splits.push_back(
        getEvenSplits(emit, product(ArrayRef(encoded.shape()).take_front(axis)), encoded.size(axis)));
  for (int64_t level = 0; level <= ownDepth; ++level) {
    RaggedRows items =
        level == ownDepth ? values : parseRuns(getColumn(parts, level), emit.builder.getI64Type(), 1);
    if (level == 0 && encoded.rank() > 0)
      splits.push_back(items.splits);
    if (level < ownDepth)
      splits.push_back(getSplits(items.values));
  }
  Results results = llvm::map_to_vector(splits, [&](Tensor own) { return own.to(node.outputType()); });
  results.push_back(values.values);
  return results;
}

/// [items, 3], for items whose elements lie between `splits`.
static Tensor serializeSparse(const SparseTensor &x, Tensor splits) {
  Tensor shape = serializeRuns(x.shape, getEvenSplits(splits.getEmitter(), 1, x.shape.count()));
  return toColumns({serializeRuns(x.indices, splits), serializeRuns(x.values, splits),
                    shape.broadcastTo(splits.count() - 1)});
}

static Results lowerSerializeSparse(Node &node) {
  std::optional<SparseTensor> x = SparseTensor::get(node, 0);
  return x ? flatten(serializeSparse(*x, getEvenSplits(node.emit, 1, x->count()))) : Results();
}

static Results lowerSerializeManySparse(Node &node) {
  std::optional<SparseTensor> x = SparseTensor::get(node, 0);
  if (!x)
    return {};
  node.emit.require(x->rank() > 1, "it needs a tensor of rank 2 or more");
  x->requireInside();
  x->requireOrdered();
  Size rows = node.emit.requireNonNegative(readSize(x->shape.slice(0, 0, 1)), "the number of rows");
  SparseTensor items = {x->indices.slice(1, 1, x->rank() - 1), x->values,
                        x->shape.slice(0, 1, x->rank() - 1)};
  return serializeSparse(items, getSplits(countMembers(getColumn(x->indices, 0), rows)));
}

/// The input's axes but for the last come before those of the items, whose sizes are the largest of any.
static Results lowerDeserializeSparse(Node &node) {
  Emitter &emit = node.emit;
  Tensor encoded = getEncoded(node);
  if (!encoded || !node.hasRankAtLeast(0, 1))
    return {};
  Shape outer = encoded.withSize(-1, 3, "the last size and 3").shape();
  outer.pop_back();
  Size count = product(outer);
  emit.require(count > 0, "it needs at least one item");
  Tensor parts = encoded.reshape({count, 3});
  Type index = emit.builder.getI64Type();
  RaggedRows indices = parseRuns(getColumn(parts, 0), index, 2);
  RaggedRows values = parseRuns(getColumn(parts, 1), node.outputType(1), 1);
  RaggedRows shapes = parseRuns(getColumn(parts, 2), index, 1);
  Size rank = indices.values.size(1);
  emit.requireAll((indices.splits == values.splits) & (shapes.splits == getEvenSplits(emit, count, rank)),
                  "the indices, values and shape of an item do not agree");
  Tensor outerShape = emit.fromSizes(outer, index, std::ssize(outer));
  Size total = indices.values.size(0);
  Tensor places = unravel(listMembers(getDifferences(indices.splits), total).groupIds, outerShape);
  return {concat({places, indices.values}, 1), values.values.reshape(total),
          concat({outerShape, shapes.values.reshape({count, rank}).reduce(Function::Max, 0)}, 0)};
}

ArrayRef<OpRecord> getEncodingOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"DeserializeManySparse", lowerDeserializeSparse, takesRanks(2) | aliasOf("DeserializeSparse")},
      {"DeserializeSparse", lowerDeserializeSparse},
      {"RaggedTensorFromVariant", lowerRaggedFromVariant},
      {"RaggedTensorToVariant", lowerRaggedToVariant, {}, "Each item must have an axis"},
      {"SerializeManySparse", lowerSerializeManySparse},
      {"SerializeSparse", lowerSerializeSparse},
  };
  return kOps;
}

} // namespace sluice::lower
