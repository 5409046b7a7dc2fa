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

/// By the layer's `output_mode`. Keras 3 gives some layers' counts as integers.
static Tensor encode(Call &call, Tensor indices, int64_t depth, bool givesIntegers) {
  StringRef mode = getMode(call);
  if (mode == "int")
    return indices;
  if (call.config["sparse"].flag() || !llvm::is_contained({"one_hot", "multi_hot", "count"}, mode))
    return call.fail("sparse outputs and tf-idf are not supported");
  Type element = givesIntegers && call.network.isAtLeast(3) ? call.writer.builder.getI64Type() : call.element;
  if (mode == "one_hot")
    return encodeOneHot(indices, depth, element);
  // The first bin takes the ignored tokens.
  Tensor counts = emit(
      "DenseBincount",
      {toInt64(indices) + 1.0, toInt64(call.writer.addOperand(depth + 1, {})), call.writer.addFloats({})},
      {{"binary_output", mode == "multi_hot"}});
  return convert(emit("StridedSlice", {counts, Integers{0, 1}, Integers{0, 0}, Integers{1, 1}},
                      {{"ellipsis_mask", 0b01}, {"end_mask", 0b10}}),
                 element);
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
  if (call.config["salt"] || (!holdsTexts && call.config["oov_method"].text("floormod") != "floormod"))
    return call.fail("that way to hash unknown tokens is not supported");
  Tensor bucket = holdsTexts ? emit("StringToHashBucketFast", {given}, {{"num_buckets", unknownCount}})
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

/// The rows are padded with the empty text, which is the mask.
static Tensors applyTextVectorization(Call &call) {
  if (call.config["split"].text() != "whitespace" || call.config["ngrams"] || call.config["ragged"].flag())
    return {call.fail("only splitting at white space, with no n-grams and no ragged output, is supported")};
  Tensor texts = standardizeText(call, reshape(call.input(), listSizes({getSize(call.input(), 0)})));
  Tensor empty = call.writer.addText("");
  Tensors sparse = call.writer.addAll("StringSplitV2", {texts, empty});
  Tensor words = emit("SparseToDense", {sparse[0], sparse[2], sparse[1], empty});
  Tensor encoded = Vocabulary(call, /*holdsTexts=*/true, "", "[UNK]", 1).lookUp(words);
  if (!call.config["output_sequence_length"])
    return {encoded};
  int64_t length = call.config["output_sequence_length"].integer();
  Tensor padded =
      emit("Pad", {encoded, reshape(call.writer.addOperand(Integers{0, 0, 0, length}, {}), Integers{2, 2})});
  return {emit("Slice", {padded, Integers{0, 0}, Integers{-1, length}})};
}

static Tensors applyCategoryEncoding(Call &call) {
  if (call.argument("count_weights").value.tensor)
    return {call.fail("weights for the counts are not supported")};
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
      {"IntegerLookup", applyLookup},
      {"StringLookup", applyLookup},
      {"TextVectorization", applyTextVectorization},
  };
  return kRecords;
}

} // namespace sluice::keras
