#include "compiler/lower/ops/text/Strings.h"

#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/text/TextCalls.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::lower {

Tensor areEqual(Tensor a, Tensor b) {
  if (!isString(a.element()))
    return a == b;
  Emitter &emit = a.getEmitter();
  Shape shape = broadcastShapes(emit, a.shape(), b.shape());
  return callEach(emit.builder.getI1Type(), "string_equal", {a.broadcastTo(shape), b.broadcastTo(shape)});
}

bool areIncomparable(const Node &node) {
  for (auto [a, b] : llvm::zip(llvm::reverse(node.input(0).getType().getShape()),
                               llvm::reverse(node.input(1).getType().getShape())))
    if (a != b && a != 1 && b != 1 && a >= 0 && b >= 0)
      return !node.flag("incompatible_shape_error");
  return false;
}

static Tensor compareInputs(Node &node) {
  return areIncomparable(node) ? node.emit.scalar(node.outputType(), 0)
                               : areEqual(node.input(0), node.input(1));
}

static Results lowerEqual(Node &node) { return compareInputs(node); }

static Results lowerNotEqual(Node &node) { return compareInputs(node) == 0; }

static Results lowerAdd(Node &node) { return joinStrings(node, "", node.inputs()); }

static Results lowerStringJoin(Node &node) {
  return node.inputs().empty() ? Results(node.fail("it needs an input"))
                               : joinStrings(node, node.text("separator"), node.inputs());
}

/// The axis that is named first varies fastest.
static Results lowerReduceJoin(Node &node) {
  Tensor input = node.input(0);
  std::optional<Axes> named = node.constants(1);
  if (!named)
    return {};
  Axes joined;
  for (int64_t given : llvm::reverse(*named)) {
    std::optional<int64_t> axis = node.checkAxis(given, input.rank());
    if (!axis || llvm::is_contained(joined, *axis))
      return node.fail("the axis {0} is named twice", given);
    joined.push_back(*axis);
  }
  Axes order;
  Shape shape;
  Size length = 1;
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    if (!llvm::is_contained(joined, axis)) {
      order.push_back(axis);
      shape.push_back(input.size(axis));
      continue;
    }
    length = length * input.size(axis);
    if (node.flag("keep_dims"))
      shape.push_back(1);
  }
  llvm::append_range(order, joined);
  return callFor(
      input.element(), shape, "string_join_rows",
      {passAttribute(node, "separator"), input.transpose(order).reshape({product(shape), length})});
}

static Results lowerUnsortedSegmentJoin(Node &node) {
  Tensor segments = node.input(1).toIndex();
  std::optional<Size> count = node.size(2);
  if (!count || !node.hasRankAtLeast(0, std::max<int64_t>(segments.rank(), 1)))
    return {};
  Shape inputShape = node.input(0).shape();
  segments = segments.withShape(ArrayRef(inputShape).take_front(segments.rank()),
                                "the sizes of the segments and the strings");
  ArrayRef<Size> rowShape = ArrayRef(inputShape).drop_front(segments.rank());
  Shape shape = {node.emit.requireNonNegative(*count, "the number of segments")};
  llvm::append_range(shape, rowShape);
  return callFor(node.outputType(), shape, "string_join_segments",
                 {passAttribute(node, "separator"),
                  node.input(0).reshape({segments.count(), product(rowShape)}), segments});
}

static Results lowerShardedFilename(Node &node) {
  if (!node.hasRank(0, 0) || !node.hasRank(1, 0) || !node.hasRank(2, 0))
    return {};
  Tensor ending =
      callEach(node.outputType(), "sharded_filename", {node.input(1).toIndex(), node.input(2).toIndex()});
  return joinStrings(node, "", {node.input(0), ending});
}

static Results split(Node &node, StringRef callee, StringRef attribute) {
  if (!node.hasRank(0, 1) || !node.hasRank(1, 0))
    return {};
  auto [words, splits] = callRagged(node.outputType(1), node.input(0).count(), callee,
                                    {node.input(0), node.input(1), passAttribute(node, attribute)});
  return toSparse(words, splits);
}

static Results lowerStringSplit(Node &node) { return split(node, "string_split_any", "skip_empty"); }

static Results lowerStringSplitV2(Node &node) { return split(node, "string_split", "maxsplit"); }

static Results lowerStringNGrams(Node &node) {
  if (!node.hasRank(0, 1) || !node.hasRank(1, 1) || !isBetween(node, "pad_width", INT32_MIN))
    return {};
  Axes widths = node.integers("ngram_widths");
  if (llvm::any_of(widths, [](int64_t width) { return width < 1 || width > INT32_MAX; }))
    return node.fail("each of ngram_widths must be positive, and fit in 32 bits");
  SmallVector<Tensor> inputs = {node.input(0), node.input(1).toIndex(),
                                node.emit.fromSizes(Shape(widths.begin(), widths.end()),
                                                    node.emit.builder.getI64Type(), std::ssize(widths))};
  for (StringRef name : {"separator", "left_pad", "right_pad", "pad_width", "preserve_short_sequences"})
    inputs.push_back(passAttribute(node, name));
  auto [ngrams, splits] = callRagged(node.outputType(0), node.input(1).count() - 1, "string_ngrams", inputs);
  return {ngrams, splits.to(node.outputType(1))};
}

static std::optional<int64_t> countsCharacters(Node &node) {
  return choose(node, "unit", {"BYTE", "UTF8_CHAR"});
}

static Results lowerStringLength(Node &node) {
  std::optional<int64_t> unit = countsCharacters(node);
  if (!unit)
    return {};
  return callEach(node.emit.builder.getI64Type(), "string_length", {node.input(0), node.emit.integer(*unit)})
      .to(node.outputType());
}

static Results lowerSubstr(Node &node) {
  std::optional<int64_t> unit = countsCharacters(node);
  if (!unit || !node.hasRank(2, node.input(1).rank()))
    return {};
  Tensor positions = node.input(1).toIndex();
  Tensor lengths = node.input(2).toIndex().withShape(positions.shape(), "the sizes of pos and len");
  Shape shape = broadcastShapes(node.emit, node.input(0).shape(), positions.shape());
  return callEach(node.outputType(), "substring",
                  {node.input(0).broadcastTo(shape), positions.broadcastTo(shape), lengths.broadcastTo(shape),
                   node.emit.integer(*unit)});
}

static Results lowerStringStrip(Node &node) {
  return callEach(node.outputType(), "string_strip", node.input(0));
}

template <bool isUpper>
static Results lowerCase(Node &node) {
  std::optional<int64_t> isUnicode = choose(node, "encoding", {"", "utf-8"});
  if (!isUnicode)
    return {};
  return callEach(node.outputType(), *isUnicode ? "icu_case" : "string_case",
                  {node.input(0), node.emit.integer(isUpper ? 1 : 0)});
}

static Results toBuckets(Node &node, StringRef hash, ArrayRef<Tensor> inputs) {
  if (!isBetween(node, "num_buckets", 1, INT64_MAX))
    return {};
  Tensor hashes = callEach(node.emit.builder.getIntegerType(64, /*isSigned=*/false), hash, inputs);
  return map(Function::Rem, {hashes, hashes.scalar(Size(node.integer("num_buckets")))}).toIndex();
}

static Results lowerHashBucket(Node &node) { return toBuckets(node, "hash_murmur", node.input(0)); }

static Results lowerHashBucketFast(Node &node) { return toBuckets(node, "hash_farm", node.input(0)); }

static Results lowerHashOfIntegers(Node &node) {
  if (!isa<IntegerType>(node.input(0).element()) || isString(node.input(0).element()))
    return node.fail("it needs integers");
  return toBuckets(node, "hash_farm", formatIntegers(node.input(0)));
}

static Results lowerHashBucketStrong(Node &node) {
  Axes key = node.integers("key");
  if (key.size() != 2)
    return node.fail("the key must have two numbers");
  return toBuckets(node, "hash_sip", {node.input(0), node.emit.integer(key[0]), node.emit.integer(key[1])});
}

static Results lowerFingerprint(Node &node) {
  if (!node.hasRankAtLeast(0, 1) || !node.hasRank(1, 0))
    return {};
  Shape shape = node.input(0).shape();
  Tensor rows = node.input(0).reshape({shape.front(), product(ArrayRef(shape).drop_front())});
  return callFor(node.outputType(), {shape.front(), 8}, "fingerprint", {rows, node.input(1)});
}

ArrayRef<OpRecord> getStringOverloads() {
  static constexpr OpRecord kOps[] = {
      {"Add", lowerAdd}, {"AddV2", lowerAdd}, {"Equal", lowerEqual}, {"NotEqual", lowerNotEqual}};
  return kOps;
}

ArrayRef<OpRecord> getStringOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kCaseNote = "The encoding utf-8 links in ICU";
  static constexpr OpRecord kOps[] = {
      {"Fingerprint", lowerFingerprint},
      {"ReduceJoin", lowerReduceJoin, axisIn(1), "Several axes must be known at compile time"},
      {"ShardedFilename", lowerShardedFilename, Housekeeping},
      {"StringJoin", lowerStringJoin},
      {"StringLength", lowerStringLength},
      {"StringLower", lowerCase<false>, {}, kCaseNote},
      {"StringNGrams", lowerStringNGrams},
      {"StringSplit", lowerStringSplit, takesRanks(1) | CutsText},
      {"StringSplitV2", lowerStringSplitV2, takesRanks(1) | CutsText},
      {"StringStrip", lowerStringStrip, CutsText},
      {"StringToHashBucket", lowerHashBucket},
      {"StringToHashBucketFast", lowerHashBucketFast},
      {"StringToHashBucketStrong", lowerHashBucketStrong},
      {"StringUpper", lowerCase<true>, {}, kCaseNote},
      {"Substr", lowerSubstr},
      {"UnsortedSegmentJoin", lowerUnsortedSegmentJoin},
      {"_TensorToHashBucketFast", lowerHashOfIntegers},
  };
  return kOps;
}

} // namespace sluice::lower
