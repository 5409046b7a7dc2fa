// Feature crosses: for each row, every way to pick one element from each of some ragged, sparse or dense
// matrices.
#include "compiler/lower/ops/sparse/SparseTensor.h"
#include "compiler/lower/ops/text/TextCalls.h"
#include "dialects/common/ElementTypes.h"

#include <numeric>

using namespace mlir;

namespace sluice::lower {

namespace {
/// The elements of a matrix, row by row.
struct Feature {
  Tensor values;
  Tensor lengths;
  bool isDense;
};
} // namespace

static size_t countTypes(Node &node, StringRef name) { return cast<ArrayAttr>(node.get(name)).size(); }

static size_t countRagged(Node &node) {
  return node.has("input_order") ? countTypes(node, "ragged_values_types") : 0;
}

/// `features` has the ragged ones, the sparse and then the dense. `input_order` has a letter for the kind of
/// each place. Empty if they do not agree.
static SmallVector<Feature> putInOrder(Node &node, ArrayRef<Feature> features) {
  std::map<char, ArrayRef<Feature>> byKind;
  byKind['R'] = features.take_front(countRagged(node));
  byKind['S'] = features.slice(countRagged(node), node.integer("Nsparse"));
  byKind['D'] = features.take_back(countTypes(node, "dense_types"));
  SmallVector<Feature> ordered;
  for (char kind : node.text("input_order")) {
    if (byKind[kind].empty())
      return {};
    ordered.push_back(byKind[kind].consume_front());
  }
  return ordered;
}

/// Empty after an error.
static SmallVector<Feature> getFeatures(Node &node) {
  Emitter &emit = node.emit;
  bool isMixed = node.has("input_order");
  size_t raggedCount = countRagged(node);
  size_t sparseCount = node.integer(isMixed ? "Nsparse" : "N");
  if (sparseCount != countTypes(node, isMixed ? "sparse_values_types" : "sparse_types") ||
      (isMixed && raggedCount != countTypes(node, "ragged_splits_types")))
    return {};
  SmallVector<Feature> features;
  std::optional<Size> rows;
  auto meetRows = [&](Size count) {
    rows = emit.requireEqual(rows.value_or(count), count, "the numbers of rows");
  };
  for (size_t index = 0; index < raggedCount; ++index) {
    if (!node.hasRank(index, 1) || !node.hasRank(raggedCount + index, 1))
      return {};
    Tensor lengths = getLengths(node.input(raggedCount + index).toIndex(), node.input(index).count());
    meetRows(lengths.count());
    features.push_back({node.input(index), lengths.reshape(*rows), /*isDense=*/false});
  }
  size_t firstSparse = 2 * raggedCount;
  for (size_t index = firstSparse; index < firstSparse + sparseCount; ++index) {
    std::optional<SparseTensor> x = SparseTensor::get(node, index, sparseCount);
    std::optional<Shape> shape = node.sizes(2 * sparseCount + index, 2);
    if (!x || !shape)
      return {};
    meetRows(emit.requireNonNegative(shape->front(), "the number of rows"));
    Tensor rowIds = checkIndices(getColumn(x->indices, 0), *rows);
    requireSorted(rowIds, "the indices");
    features.push_back({x->values, countMembers(rowIds, *rows), /*isDense=*/false});
  }
  for (size_t index = 0; index < countTypes(node, "dense_types"); ++index) {
    if (!node.hasRank(firstSparse + 3 * sparseCount + index, 2))
      return {};
    Tensor x = node.input(firstSparse + 3 * sparseCount + index);
    meetRows(x.size(0));
    features.push_back({flatten(x), emit.integer(x.size(1)).broadcastTo(*rows), /*isDense=*/true});
  }
  auto isKey = [](const Feature &feature) { return feature.values.element().isInteger(64); };
  if (!llvm::all_of(features, isKey) || emit.hasFailed())
    return {};
  return isMixed ? putInOrder(node, features) : features;
}

/// `encode` turns the values of a feature into what `combine` takes one of from each. The last feature
/// changes fastest.
static Results cross(Node &node, llvm::function_ref<Tensor(const Feature &)> encode,
                     llvm::function_ref<Tensor(ArrayRef<Tensor>)> combine) {
  SmallVector<Feature> features = getFeatures(node);
  if (features.empty())
    return node.fail("it needs matrices of int64 or strings");
  Tensor lengths = node.emit.integer(1);
  for (const Feature &feature : features)
    lengths = lengths * feature.lengths;
  auto [rows, positions] = listMembers(lengths);
  SmallVector<Tensor> picks(features.size());
  Tensor rest = positions;
  for (auto [feature, pick] : llvm::reverse(llvm::zip_equal(features, picks))) {
    Tensor choices = feature.lengths.gather(rows, 0);
    pick = encode(feature).gather(
        getStarts(feature.lengths).gather(rows, 0) + map(Function::Rem, {rest, choices}), 0);
    rest = rest / choices;
  }
  if (node.has("input_order"))
    return {combine(picks), getSplits(lengths).to(node.outputType(1))};
  return {concat({rows.insertAxis(1), positions.insertAxis(1)}, 1), combine(picks),
          node.emit.fromSizes({lengths.count(), findLargest(lengths)}, lengths.element(), 2)};
}

/// Runs an op of the runtime that gives an element for each of `x`.
static Tensor callOnEach(StringRef callee, Tensor x, ArrayRef<Tensor> inputs, Type element) {
  return x.getEmitter().call(callee, inputs, {{element, x.shape()}}).front();
}

static Results crossAsText(Node &node, Tensor separator) {
  auto encode = [](const Feature &feature) {
    return isString(feature.values.element()) ? feature.values : formatIntegers(feature.values);
  };
  return cross(node, encode, [&](ArrayRef<Tensor> picks) {
    SmallVector<Tensor> inputs = {separator};
    llvm::append_range(inputs, picks);
    return callOnEach("string_join", picks.front(), inputs, separator.element());
  });
}

static Type getHashType(Node &node) { return node.emit.builder.getIntegerType(64, /*isSigned=*/false); }

/// TensorFlow's `FingerprintCat64` from left to right, and then the bucket.
static Tensor combineHashes(Tensor hash, ArrayRef<Tensor> others, Size buckets) {
  Tensor factor = hash.scalar(Size(static_cast<int64_t>(0xc6a4a7935bd1e995)));
  auto fold = [](Tensor x) { return map(Function::Xor, {x, map(Function::Shr, {x, 47})}); };
  for (Tensor other : others) {
    Tensor mixed = map(Function::Xor, {map(Function::Xor, {hash, factor}), fold(other * factor) * factor});
    hash = fold(fold(mixed * factor) * factor);
  }
  return map(Function::Rem, {hash, hash.scalar(select(buckets > 0, buckets, INT64_MAX))}).toIndex();
}

/// An integer is its own hash.
static Tensor hashPlainly(Node &node, Tensor x) {
  return isString(x.element()) ? callOnEach("hash_farm", x, x, getHashType(node)) : x.to(getHashType(node));
}

static Results lowerCross(Node &node) {
  if (!node.flag("hashed_output"))
    return crossAsText(node, node.program.makeStrings(node.emit, StringRef("_X_"), {}));
  return cross(
      node, [&](const Feature &feature) { return hashPlainly(node, feature.values); },
      [&](ArrayRef<Tensor> picks) {
        return combineHashes(picks.front().scalar(Size(node.integer("hash_key"))), picks,
                             node.integer("num_buckets"));
      });
}

static Results lowerCrossWithSeparator(Node &node) {
  return node.hasRank(node.inputs().size() - 1, 0) ? crossAsText(node, node.inputs().back()) : Results();
}

/// The low four bytes of each integer as a string, which is all that TensorFlow hashes.
static Tensor toLowBytes(Node &node, Tensor x) {
  std::array<char, 256> letters;
  std::iota(letters.begin(), letters.end(), 0);
  auto texts = llvm::map_to_vector(letters, [](const char &letter) { return StringRef(&letter, 1); });
  Tensor alphabet = node.program.makeStrings(node.emit, texts, std::ssize(texts));
  SmallVector<Tensor> inputs = {alphabet.scalar(0.0)};
  for (int shift = 0; shift < 32; shift += 8)
    inputs.push_back(alphabet.gather(map(Function::Shr, {x, shift}) & 255, 0));
  return callOnEach("string_join", x, inputs, alphabet.element());
}

static Results lowerHashedCross(Node &node) {
  size_t last = node.inputs().size() - 1;
  std::optional<Size> buckets = node.size(last - 2);
  std::optional<Shape> salt = node.sizes(last, 2);
  if (!buckets || !salt || !node.hasRank(last - 1, 0))
    return {};
  auto encode = [&](const Feature &feature) {
    Tensor text = isString(feature.values.element()) ? feature.values : toLowBytes(node, feature.values);
    Tensor strong =
        callOnEach("hash_sip", text, {text, node.emit.integer((*salt)[0]), node.emit.integer((*salt)[1])},
                   getHashType(node));
    return where(node.input(last - 1), strong, hashPlainly(node, feature.isDense ? feature.values : text));
  };
  return cross(node, encode, [&](ArrayRef<Tensor> picks) {
    return combineHashes(picks.front(), picks.drop_front(), *buckets);
  });
}

ArrayRef<OpRecord> getSparseCrossOps() {
  static constexpr OpRecord kOps[] = {
      {"RaggedCross", lowerCross},
      {"SparseCross", lowerCross},
      {"SparseCrossHashed", lowerHashedCross},
      {"SparseCrossV2", lowerCrossWithSeparator},
  };
  return kOps;
}

} // namespace sluice::lower
