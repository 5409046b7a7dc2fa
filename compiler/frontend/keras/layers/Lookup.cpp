// Layers that turn texts and categories into numbers.
#include "compiler/frontend/keras/Call.h"
#include "dialects/graph/DataTypes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

/// The index of a token that counts for nothing in a bag of tokens.
static constexpr double kIgnored = -1;

static Tensor toInt64(Tensor x) { return convert(x, x.writer->builder.getI64Type()); }

static StringRef getMode(const Call &call) {
  StringRef mode = call.config["output_mode"].text("int");
  return mode == "binary" ? "multi_hot" : mode;
}

/// A last axis of size 1 is replaced by the categories.
static Tensor encodeOneHot(Tensor indices, int64_t depth, Type element) {
  Tensor rank = emit("Rank", {indices});
  Tensor isReplaced =
      emit("LogicalAnd", {emit("Equal", {getSize(indices, -1), 1}), emit("Greater", {rank, 1})});
  Tensor kept = emit("Slice", {emit("Shape", {indices}), Integers{0},
                               expand(rank - convert(isReplaced, rank.element()), 0)});
  GraphWriter &writer = *indices.writer;
  return emit("OneHot",
              {reshape(indices, kept), depth, writer.addScalar(element, 1), writer.addScalar(element, 0)});
}

/// The first bin takes the ignored tokens, and is dropped.
static Tensor countTokens(Tensor indices, int64_t depth, bool isBinary, Tensor weights = {}) {
  GraphWriter &writer = *indices.writer;
  Tensor counts = emit("DenseBincount",
                       {toInt64(indices) + 1.0, toInt64(writer.addOperand(depth + 1, {})),
                        weights ? weights : writer.addFloats({})},
                       {{"binary_output", isBinary}});
  return slice(counts, -1, 1, depth + 1);
}

static Weights listIdfWeights(Config config) {
  if (config["output_mode"].text() != "tf_idf")
    return {};
  return {{.name = "idf_weights", .isTrainable = false, .key = "idf_weights"}};
}

/// With the layer's `salt`, if it has one.
static Tensor hashToBuckets(const Call &call, Tensor values, int64_t count) {
  if (values.element().isIntOrFloat())
    values = emit("AsString", {toInt64(values)});
  Config salt = call.config["salt"];
  if (!salt)
    return emit("StringToHashBucketFast", {values}, {{"num_buckets", count}});
  Integers key = {salt[0].orElse(salt).wideInteger(), salt[1].orElse(salt).wideInteger()};
  return emit("StringToHashBucketStrong", {values}, {{"num_buckets", count}, {"key", key}});
}

/// By the layer's `output_mode`. Keras 3 gives some layers' counts as integers. What it gives as a sparse
/// tensor is dense here.
static Tensor encode(Call &call, Tensor indices, int64_t depth, bool givesIntegers) {
  StringRef mode = getMode(call);
  if (mode == "int")
    return indices;
  if (mode == "tf_idf")
    return toFloat32(countTokens(indices, depth, /*isBinary=*/false)) *
           toFloat32(call.storedWeight("idf_weights"));
  if (!llvm::is_contained({"one_hot", "multi_hot", "count"}, mode))
    return call.fail("its output mode is unknown");
  Type element = givesIntegers && call.network.isAtLeast(3) ? call.writer.builder.getI64Type() : call.element;
  if (mode == "one_hot")
    return encodeOneHot(indices, depth, element);
  return convert(
      countTokens(indices, depth, mode == "multi_hot", call.argument("count_weights").value.tensor), element);
}

namespace {
/// The indices go to the mask if there is one, then to the unknown tokens, and then to the words.
class Vocabulary {
public:
  Vocabulary(Call &call, bool holdsTexts, std::optional<std::string> maskToken, std::string unknownToken,
             int64_t count);

  Tensor lookUp(Tensor given);
  Tensor invert(Tensor indices);

private:
  Tensor makeTokens(ArrayRef<std::string> list);
  Tensor chooseUnknown(Tensor given);

  Call &call;
  bool holdsTexts;
  std::optional<std::string> mask;
  std::string unknown;
  int64_t firstUnknown;
  int64_t unknownCount;
  /// All of them, by their indices.
  std::vector<std::string> tokens;
};
} // namespace

static std::string toToken(Config value) {
  return value.isText() ? value.text().str() : std::to_string(value.wideInteger());
}

Vocabulary::Vocabulary(Call &call, bool holdsTexts, std::optional<std::string> maskToken,
                       std::string unknownToken, int64_t count)
    : call(call), holdsTexts(holdsTexts), mask(std::move(maskToken)), unknown(std::move(unknownToken)),
      firstUnknown(mask && getMode(call) == "int" ? 1 : 0),
      unknownCount(std::clamp<int64_t>(count, 0, UINT16_MAX)) {
  tokens.assign(firstUnknown, mask.value_or(""));
  tokens.resize(firstUnknown + unknownCount, unknown);
  std::vector<std::string> words;
  if (Config listed = call.config["vocabulary"]; listed.isList())
    llvm::append_range(words, llvm::map_range(listed.items(), toToken));
  else if (call.layer.vocabulary)
    for (StringRef line : llvm::split(*call.layer.vocabulary, '\n'))
      words.push_back(line.rtrim('\r').str());
  else
    call.fail("the file lacks its vocabulary; the .keras format keeps that");
  bool hasSpecialTokens = ArrayRef(words).take_front(tokens.size()) == ArrayRef(tokens);
  llvm::append_range(tokens, ArrayRef(words).drop_front(hasSpecialTokens ? tokens.size() : 0));
  if (call.config["vocabulary_size"].integer(std::ssize(tokens)) != std::ssize(tokens) &&
      !call.config["pad_to_max_tokens"].flag())
    call.fail("its vocabulary has another size than the file says");
}

Tensor Vocabulary::makeTokens(ArrayRef<std::string> list) {
  Builder &builder = call.writer.builder;
  if (holdsTexts) {
    auto type = RankedTensorType::get({std::ssize(list)}, builder.getType<graph::StringType>());
    return call.writer.addConstant(DenseStringElementsAttr::get(type, llvm::to_vector_of<StringRef>(list)));
  }
  Integers numbers(list.size());
  for (auto [text, number] : llvm::zip_equal(list, numbers))
    if (!llvm::to_integer(text, number, 10))
      return call.fail("its vocabulary has the token '" + text + "', which is no integer");
  return call.writer.addConstant(builder.getI64TensorAttr(numbers));
}

Tensor Vocabulary::chooseUnknown(Tensor given) {
  Tensor bucket = holdsTexts || call.config["oov_method"].text() == "farmhash"
                      ? hashToBuckets(call, given, unknownCount)
                      : emit("FloorMod", {given, static_cast<double>(unknownCount)});
  return bucket + static_cast<double>(firstUnknown);
}

Tensor Vocabulary::lookUp(Tensor given) {
  static constexpr double kMissing = -2;
  GraphWriter &writer = call.writer;
  int64_t firstWord = firstUnknown + unknownCount;
  Tensor words = makeTokens(ArrayRef(tokens).drop_front(firstWord));
  Tensor numbers = toInt64(writer.add("Range", {firstWord, std::ssize(tokens), 1}));
  Tensor table = writer.add(
      "HashTableV2", {},
      {{"key_dtype", words.element()}, {"value_dtype", numbers.element()}, {"use_node_name_sharing", true}});
  call.network.initializers.push_back(writer.addDetached("LookupTableImportV2", {table, words, numbers}));

  given = holdsTexts ? given : toInt64(given);
  Tensor indices = emit("LookupTableFindV2", {table, given, writer.addScalar(numbers.element(), kMissing)});
  if (mask)
    indices = emit("SelectV2", {emit("Equal", {given, reshape(makeTokens(*mask), Integers())}),
                                firstUnknown > 0 ? 0.0 : kIgnored, indices});
  Tensor isMissing = emit("Equal", {indices, kMissing});
  if (unknownCount > 0)
    indices = emit("SelectV2", {isMissing, chooseUnknown(given), indices});
  else
    writer.addCheck(emit("LogicalNot", {reduce("Any", reshape(isMissing, Integers{-1}), 0)}),
                    "a token is not in the vocabulary");
  int64_t depth =
      call.config["pad_to_max_tokens"].flag() ? call.config["max_tokens"].integer() : std::ssize(tokens);
  return encode(call, indices, depth, /*givesIntegers=*/true);
}

Tensor Vocabulary::invert(Tensor indices) {
  auto count = static_cast<double>(tokens.size());
  tokens.push_back(unknown);
  Tensor isKnown = emit("LogicalAnd", {emit("GreaterEqual", {indices, 0.0}), emit("Less", {indices, count})});
  return emit("GatherV2", {makeTokens(tokens), emit("SelectV2", {isKnown, indices, count}), 0});
}

static Tensors applyLookup(Call &call) {
  Config mask = call.config["mask_token"];
  Vocabulary vocabulary(call, call.layer.kind == "StringLookup",
                        mask ? std::optional(toToken(mask)) : std::nullopt, toToken(call.config["oov_token"]),
                        call.config["num_oov_indices"].integer(1));
  return {call.config["invert"].flag() ? vocabulary.invert(toInt64(call.input()))
                                       : vocabulary.lookUp(call.input())};
}

static Tensor standardizeText(Call &call, Tensor texts) {
  static constexpr StringLiteral kPunctuation = R"re([!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\'])re";
  Config way = call.config["standardize"];
  if (way && !llvm::is_contained({"lower", "strip_punctuation", "lower_and_strip_punctuation"}, way.text()))
    return call.fail("its way to standardize is Python code");
  if (way.text().starts_with("lower"))
    texts = emit("StringLower", {texts});
  if (way.text().ends_with("punctuation"))
    texts =
        emit("StaticRegexReplace", {texts}, {{"pattern", StringRef(kPunctuation)}, {"rewrite", StringRef()}});
  return texts;
}

namespace {
/// The tokens of all texts, and where those of each start.
struct Ragged {
  Tensor tokens;
  Tensor splits;
};
} // namespace

static Ragged splitTexts(Call &call, Tensor texts) {
  GraphWriter &writer = call.writer;
  if (call.config["split"].text() == "character") {
    Tensors decoded = writer.addAll("UnicodeDecode", {texts}, {{"input_encoding", StringRef("UTF-8")}});
    Tensor each = toInt64(countTo(getSize(decoded[1], 0) + 1.0));
    return {emit("UnicodeEncode", {decoded[1], each}, {{"output_encoding", StringRef("UTF-8")}}), decoded[0]};
  }
  if (call.config["split"].text() != "whitespace")
    return {call.fail("its way to split is Python code"), call.fail("")};
  Tensors sparse = writer.addAll("StringSplitV2", {texts, writer.addText("")});
  Tensor rows = emit("GatherV2", {sparse[0], 0, 1});
  Tensor counts = emit("UnsortedSegmentSum", {emit("OnesLike", {rows}), rows, getSize(texts, 0)});
  return {sparse[1], pad(emit("Cumsum", {counts, 0}), Integers{1, 0})};
}

/// One number stands for all the widths up to it.
static Ragged joinNgrams(Call &call, const Ragged &given) {
  static constexpr int64_t kWidestNgram = 1000;
  Config option = call.config["ngrams"];
  if (option.integer() > kWidestNgram)
    return {call.fail("its n-grams are longer than " + Twine(kWidestNgram) + " tokens"), given.splits};
  Integers widths =
      option.isList()
          ? option.integers()
          : llvm::to_vector(llvm::seq_inclusive<int64_t>(1, std::max<int64_t>(option.integer(), 1)));
  Tensors joined = call.writer.addAll("StringNGrams", {given.tokens, given.splits},
                                      {{"separator", StringRef(" ")},
                                       {"ngram_widths", widths},
                                       {"left_pad", StringRef()},
                                       {"right_pad", StringRef()},
                                       {"pad_width", 0},
                                       {"preserve_short_sequences", false}});
  return {joined[0], joined[1]};
}

/// The rows are padded with the empty text, which is the mask.
static Tensor tokenize(Call &call, Tensor texts) {
  if (!call.config["split"] && !call.config["ngrams"])
    return texts;
  Ragged ragged = splitTexts(call, reshape(texts, getLeadingSizes(texts, 1)));
  ragged = call.config["ngrams"] ? joinNgrams(call, ragged) : ragged;
  return emit(
      "RaggedTensorToTensor",
      {toInt64(call.writer.addOperand(-1, {})), ragged.tokens, call.writer.addText(""), ragged.splits},
      {{"row_partition_types", Attribute(call.writer.builder.getStrArrayAttr({"ROW_SPLITS"}))}});
}

static Tensors applyTextVectorization(Call &call) {
  if (call.config["ragged"].flag())
    return {call.fail("a ragged output is not supported")};
  Tensor words = tokenize(call, standardizeText(call, call.input()));
  Tensor encoded = Vocabulary(call, /*holdsTexts=*/true, "", "[UNK]", 1).lookUp(words);
  if (!call.config["output_sequence_length"])
    return {encoded};
  int64_t length = call.config["output_sequence_length"].integer();
  return {slice(pad(encoded, Integers{0, 0, 0, length}), 1, 0, length)};
}

/// The mask has the first bin to itself.
static Tensors applyHashing(Call &call) {
  Tensor x = call.input();
  int64_t bins = call.config["num_bins"].integer();
  Config mask = call.config["mask_value"];
  if (!mask || bins <= 1)
    return {encode(call, hashToBuckets(call, x, bins), bins, /*givesIntegers=*/false)};
  Tensor isMasked =
      emit("Equal", {x, mask.isText() ? Operand(call.writer.addText(mask.text())) : mask.number()});
  return {encode(call, emit("SelectV2", {isMasked, 0.0, hashToBuckets(call, x, bins - 1) + 1.0}), bins,
                 /*givesIntegers=*/false)};
}

static Tensors applyHashedCrossing(Call &call) {
  // That of `tf.sparse.cross_hashed`.
  static constexpr int64_t kHashKey = 0xDECAFCAFFE;
  Builder &builder = call.writer.builder;
  Type wide = builder.getI64Type();
  Tensors columns;
  for (const Masked &input : call.inputs)
    columns.push_back(reshape(input.tensor.element().isIntOrFloat() ? toInt64(input.tensor) : input.tensor,
                              Integers{-1, 1}));
  int64_t bins = call.config["num_bins"].integer();
  Tensors crossed = call.writer.addTyped("SparseCross", columns, {wide, wide, wide},
                                         {{"N", builder.getI64IntegerAttr(0)},
                                          {"hashed_output", builder.getBoolAttr(true)},
                                          {"num_buckets", builder.getI64IntegerAttr(bins)},
                                          {"hash_key", builder.getI64IntegerAttr(kHashKey)},
                                          {"sparse_types", builder.getTypeArrayAttr({})},
                                          {"dense_types", builder.getTypeArrayAttr(getElements(columns))},
                                          {"out_type", TypeAttr::get(wide)},
                                          {"internal_type", TypeAttr::get(wide)}},
                                         /*hasEffects=*/false);
  return {encode(call, reshape(crossed[1], emit("Shape", {call.input()})), bins, /*givesIntegers=*/false)};
}

static Tensors applyCategoryEncoding(Call &call) {
  return {encode(call, toInt64(call.input()), call.config["num_tokens"].integer(), /*givesIntegers=*/false)};
}

static Tensors applyDiscretization(Call &call) {
  auto bounds = llvm::map_to_vector(call.config["bin_boundaries"].items(),
                                    [](Config bound) { return static_cast<float>(bound.number()); });
  if (!call.config["bin_boundaries"].isList())
    return {call.fail("the file lacks the boundaries of its bins")};
  Tensor bins = emit("Bucketize", {call.input()},
                     {{"boundaries", Attribute(call.writer.builder.getF32ArrayAttr(bounds))}});
  return {encode(call, toInt64(bins), std::ssize(bounds) + 1, /*givesIntegers=*/false)};
}

ArrayRef<LayerRecord> getLookupLayers() {
  static const LayerRecord kRecords[] = {
      {"CategoryEncoding", applyCategoryEncoding},
      {"Discretization", applyDiscretization, TakesFloats},
      {"HashedCrossing", applyHashedCrossing},
      {"Hashing", applyHashing},
      {"IntegerLookup", applyLookup, NoTraits, listIdfWeights},
      {"StringLookup", applyLookup, NoTraits, listIdfWeights},
      {"TextVectorization", applyTextVectorization, NoTraits, listIdfWeights},
  };
  return kRecords;
}

} // namespace sluice::keras
