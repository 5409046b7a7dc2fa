// Ops that parse the protocol buffers Example and SequenceExample. Their versions differ only in where they
// keep the keys, and in whether they take a batch.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/text/Strings.h"
#include "compiler/lower/ops/text/TextCalls.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::lower {

static size_t countItems(Node &node, StringRef attribute) {
  return node.has(attribute) ? cast<ArrayAttr>(node.get(attribute)).size() : 0;
}

/// The inputs of the port `name`, which may be a list of them. Nothing if the op has no such port.
static std::optional<ArrayRef<Tensor>> findPort(Node &node, StringRef name) {
  ArrayRef<Tensor> rest = node.inputs();
  for (const graph::PortSignature &port : node.program.signatures.find(node.getOp())->inputs) {
    size_t count = port.expand(graph::NodeOp(node.op).getSettings())->size();
    if (port.name == name)
      return rest.take_front(count);
    rest = rest.drop_front(count);
  }
  return std::nullopt;
}

/// A vector of the strings in an attribute or in the inputs of a port. It is empty if the op has neither.
static Tensor getStrings(Node &node, StringRef name) {
  if (node.has(name))
    return passAttribute(node, name);
  ArrayRef<Tensor> inputs = findPort(node, name).value_or(ArrayRef<Tensor>());
  if (inputs.empty())
    return node.program.makeStrings(node.emit, {}, 0);
  return concat(llvm::map_to_vector(inputs, [](Tensor input) { return flatten(input); }), 0);
}

/// Gives each row of a ragged tensor the length of the longest.
static Tensor padRows(Tensor values, Tensor splits, Tensor padding) {
  Size rows = splits.count() - 1;
  Tensor starts = splits.slice(0, 0, rows).insertAxis(1);
  Tensor lengths = splits.slice(0, 1, rows).insertAxis(1) - starts;
  Size longest = maximum(lengths.reduceAll(Function::Max).toSizes().front(), 0);
  Tensor columns = values.getEmitter().iota(longest);
  Tensor gathered = values.gather(starts + columns, 0);
  Shape maskShape = {rows, longest};
  maskShape.resize(gathered.rank(), 1);
  return where((columns < lengths).reshape(maskShape), gathered, padding);
}

namespace {
/// What one key has in each example of a batch.
struct Feature {
  Type element;
  Tensor key;
  Tensor serialized;
  Tensor isPresent;
};

/// The features that an op wants of one map: that of an Example, or one of the two of a SequenceExample.
struct Features {
  SmallVector<Feature> sparse;
  SmallVector<Feature> dense;
  SmallVector<Feature> ragged;
};

/// Makes the outputs in the order of the op's ports.
class ExampleParser {
public:
  /// Input 0 is one example or a vector of them.
  explicit ExampleParser(Node &node)
      : node(node), emit(node.emit), examples(flatten(node.input(0))), isBatch(node.input(0).rank() == 1) {}

  /// `prefix` starts the names of the ports and attributes that it reads.
  void parseFeatures(const std::string &prefix);
  void parseFeatureLists();

  Results results;

private:
  Features find(const std::string &prefix, StringRef denseTypes, int64_t field);
  SmallVector<Shape> getDenseShapes(const std::string &prefix, size_t count, bool mayBeOpen);
  RaggedRows decodeRagged(const Feature &feature);
  Tensor decodeDense(const Feature &feature, ArrayRef<Size> shape, Tensor isMissing, Tensor fallback);
  Tensor decodePadded(const Feature &feature, ArrayRef<Size> rowShape, Tensor padding);
  /// The features of all steps, as if each were an example, and their splits.
  std::pair<Feature, Tensor> findSteps(const Feature &list, Tensor isRequired);
  Tensor mayBeMissing(const Feature &list, size_t index);

  /// For a single example, these leave out the axis of the batch.
  Tensor unbatch(Tensor batch) const;
  Results makeSparse(Tensor values, ArrayRef<Tensor> splits) const;
  /// Adds the first item of each of `groups`, then the second of each, and so on.
  void addPorts(ArrayRef<Results> groups);

  Node &node;
  Emitter &emit;
  Tensor examples;
  bool isBatch;
};
} // namespace

Features ExampleParser::find(const std::string &prefix, StringRef denseTypes, int64_t field) {
  Features features;
  std::tuple<SmallVector<Feature> &, std::string, std::string> kinds[] = {
      {features.sparse, prefix + "sparse_keys", prefix + "sparse_types"},
      {features.dense, prefix + "dense_keys", denseTypes.str()},
      {features.ragged, prefix + "ragged_keys", prefix + "ragged_value_types"}};
  SmallVector<Tensor> keyLists;
  for (auto &[list, keys, types] : kinds) {
    auto count = static_cast<int64_t>(countItems(node, types));
    keyLists.push_back(
        getStrings(node, keys).withSize(0, count, "the numbers of " + keys + " and their types"));
  }
  if (emit.hasFailed())
    return {};
  Tensor allKeys = concat(keyLists, 0);
  Shape shape = {allKeys.count(), examples.count()};
  SmallVector<Tensor> found = emit.call("example_find", {examples, allKeys, emit.integer(field)},
                                        {{examples.element(), shape}, {emit.builder.getI1Type(), shape}});
  int64_t row = 0;
  auto getRow = [&](Tensor matrix) { return flatten(matrix.slice(0, row, 1)); };
  for (auto &[list, keys, types] : kinds) {
    for (size_t index = 0; index < countItems(node, types); ++index, ++row) {
      Type element = getLoweredElement(cast<TypeAttr>(cast<ArrayAttr>(node.get(types))[index]).getValue());
      if (!isOneOf(node, element, {SLUICE_FLOAT32, SLUICE_INT64, SLUICE_STRING}))
        return {};
      list.push_back({element, getRow(allKeys), getRow(found[0]), getRow(found[1])});
    }
  }
  return features;
}

/// With `mayBeOpen`, the first size of a shape may be dynamic.
SmallVector<Shape> ExampleParser::getDenseShapes(const std::string &prefix, size_t count, bool mayBeOpen) {
  std::string name = prefix + "dense_shapes";
  SmallVector<Shape> shapes;
  for (Type type : cast<ArrayAttr>(node.get(name)).getAsValueRange<TypeAttr>()) {
    auto ranked = dyn_cast<RankedTensorType>(type);
    if (ranked && ShapedType::isStaticShape(ranked.getShape().drop_front(mayBeOpen && ranked.getRank() > 0)))
      shapes.emplace_back(ranked.getShape().begin(), ranked.getShape().end());
  }
  if (shapes.size() == count && countItems(node, name) == count)
    return shapes;
  (void)node.fail("{0} must have a known shape for each dense key", name);
  return {};
}

RaggedRows ExampleParser::decodeRagged(const Feature &feature) {
  return callRagged(feature.element, feature.serialized.count(), "example_ragged",
                    {feature.serialized, feature.key});
}

Tensor ExampleParser::decodeDense(const Feature &feature, ArrayRef<Size> shape, Tensor isMissing,
                                  Tensor fallback) {
  emit.require(isEqual(fallback.count(), 0) || isEqual(fallback.count(), product(shape)),
               "a default must have {} elements or none, but has {}", {product(shape), fallback.count()});
  Shape batchShape = {feature.serialized.count()};
  llvm::append_range(batchShape, shape);
  return callFor(feature.element, {batchShape.front(), product(shape)}, "example_dense",
                 {feature.serialized, feature.key, isMissing.broadcastTo(batchShape.front()), fallback})
      .reshape(batchShape);
}

Tensor ExampleParser::decodePadded(const Feature &feature, ArrayRef<Size> rowShape, Tensor padding) {
  emit.require(isEqual(padding.count(), 1),
               "the default of a feature of open length must have one element, but has {}", padding.count());
  auto [values, splits] = decodeRagged(feature);
  Size stride = product(rowShape);
  Tensor rowSplits = splits / splits.scalar(maximum(stride, 1));
  if (stride != 1)
    emit.requireAll(rowSplits * splits.scalar(stride) == splits,
                    "the values of a feature of open length do not make whole rows");
  Shape shape = {stride == 0 ? Size(0) : floorDiv(values.count(), stride)};
  llvm::append_range(shape, rowShape);
  return padRows(values.reshape(shape), rowSplits, padding.reshape({}));
}

Tensor ExampleParser::unbatch(Tensor batch) const {
  return isBatch ? batch : batch.reshape(ArrayRef(batch.shape()).drop_front());
}

Results ExampleParser::makeSparse(Tensor values, ArrayRef<Tensor> splits) const {
  Results sparse = toSparse(values, splits);
  if (isBatch)
    return sparse;
  return {sparse[0].slice(1, 1, std::ssize(splits)), values, sparse[2].slice(0, 1, std::ssize(splits))};
}

void ExampleParser::addPorts(ArrayRef<Results> groups) {
  for (size_t port = 0; !groups.empty() && port < groups.front().size(); ++port)
    for (const Results &group : groups)
      results.push_back(group[port]);
}

void ExampleParser::parseFeatures(const std::string &prefix) {
  Features features = find(prefix, "T" + prefix + "dense", /*field=*/1);
  SmallVector<Shape> shapes = getDenseShapes(prefix, features.dense.size(), /*mayBeOpen=*/true);
  if (emit.hasFailed())
    return;
  addPorts(llvm::map_to_vector(features.sparse, [&](const Feature &feature) {
    auto [values, splits] = decodeRagged(feature);
    return makeSparse(values, splits);
  }));
  for (auto [feature, shape, fallback] :
       llvm::zip_equal(features.dense, shapes, *findPort(node, prefix + "dense_defaults"))) {
    if (!shape.empty() && shape.front() == ShapedType::kDynamic) {
      results.push_back(unbatch(decodePadded(feature, ArrayRef(shape).drop_front(), fallback)));
      continue;
    }
    // A feature that holds no list counts as missing, except in a SequenceExample.
    Tensor isMissing =
        prefix.empty() ? areEqual(feature.serialized, makeText(node, "")) : feature.isPresent == 0;
    results.push_back(unbatch(decodeDense(feature, shape, isMissing, fallback)));
  }
  addPorts(llvm::map_to_vector(features.ragged, [&](const Feature &feature) {
    auto [values, splits] = decodeRagged(feature);
    return Results{values, splits};
  }));
}

std::pair<Feature, Tensor> ExampleParser::findSteps(const Feature &list, Tensor isRequired) {
  auto [steps, splits] = callRagged(examples.element(), examples.count(), "example_steps",
                                    {list.serialized, list.key, isRequired & (list.isPresent == 0)});
  return {{list.element, list.key, steps}, splits};
}

/// The newest op has a bool for each dense list, and the others name those that may be missing.
Tensor ExampleParser::mayBeMissing(const Feature &list, size_t index) {
  Tensor allowed = getStrings(node, "feature_list_dense_missing_assumed_empty");
  if (isString(allowed.element()))
    return areEqual(allowed, list.key).reduceAll(Function::Max);
  return allowed
      .withSize(0, static_cast<int64_t>(countItems(node, "feature_list_dense_types")),
                "the numbers of dense lists and of the flags that let them be missing")
      .slice(0, static_cast<int64_t>(index), 1);
}

void ExampleParser::parseFeatureLists() {
  Features lists = find("feature_list_", "feature_list_dense_types", /*field=*/2);
  SmallVector<Shape> shapes = getDenseShapes("feature_list_", lists.dense.size(), /*mayBeOpen=*/false);
  if (emit.hasFailed())
    return;
  Tensor never = emit.scalar(emit.builder.getI1Type(), 0);
  auto decodeNested = [&](const Feature &list) {
    auto [steps, outer] = findSteps(list, never);
    auto [values, inner] = decodeRagged(steps);
    return Results{values, outer, inner};
  };
  addPorts(llvm::map_to_vector(lists.sparse, [&](const Feature &list) {
    Results nested = decodeNested(list);
    return makeSparse(nested.front(), {nested[1], nested[2]});
  }));

  SmallVector<Results> dense;
  for (auto [index, list] : llvm::enumerate(lists.dense)) {
    auto [steps, splits] = findSteps(list, mayBeMissing(list, index) == 0);
    Tensor zero = emit.scalar(list.element, 0);
    Tensor values = decodeDense(steps, shapes[index], never, zero.broadcastTo(Size(0)));
    dense.push_back(unbatch(padRows(values, splits, zero)));
    if (node.getOp() != "ParseSingleSequenceExample")
      dense.back().push_back(
          unbatch(splits.slice(0, 1, examples.count()) - splits.slice(0, 0, examples.count())));
  }
  addPorts(dense);
  addPorts(llvm::map_to_vector(lists.ragged, decodeNested));
}

/// `rank` is that which the op takes, or -1 for 0 and 1 alike.
template <bool isSequence, int64_t rank>
static Results lowerParse(Node &node) {
  if (!node.hasRank(0, rank >= 0 ? rank : std::min<int64_t>(node.input(0).rank(), 1)))
    return {};
  ExampleParser parser(node);
  parser.parseFeatures(isSequence ? "context_" : "");
  if (isSequence)
    parser.parseFeatureLists();
  if (node.emit.hasFailed() || parser.results.size() != node.outputs.size())
    return node.fail("its attributes disagree on the number of features");
  // The splits of a ragged tensor may have 32 bits.
  for (auto [index, result] : llvm::enumerate(parser.results))
    if (result.element().isSignlessInteger(64) && node.outputType(index).isInteger(32))
      result = result.to(node.outputType(index));
  return parser.results;
}

ArrayRef<OpRecord> getParsingOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kNote =
      "A scalar input gets the row splits of a batch of one, where TensorFlow leaves them unset";
  static constexpr OpRecord kOps[] = {
      {"ParseExample", lowerParse<false, 1>, takesRanks(1) | PassesText},
      {"ParseExampleV2", lowerParse<false, -1>, PassesText, kNote},
      {"ParseSequenceExample", lowerParse<true, 1>},
      {"ParseSequenceExampleV2", lowerParse<true, -1>, {}, kNote},
      {"ParseSingleExample", lowerParse<false, 0>, takesRanks(0) | PassesText},
      {"ParseSingleSequenceExample", lowerParse<true, 0>},
  };
  return kOps;
}

} // namespace sluice::lower
