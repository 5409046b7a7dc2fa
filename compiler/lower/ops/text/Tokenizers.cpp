// The ops of TensorFlow Text.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/sparse/Groups.h"
#include "compiler/lower/ops/state/Tables.h"
#include "compiler/lower/ops/text/TextCalls.h"
#include "dialects/common/ElementTypes.h"
#include "runtime/ops/text/SentencePiece.h"

using namespace mlir;

namespace sluice::lower {

namespace {
struct Tokens {
  Tensor texts;
  Tensor ids;
  Tensor begins;
  Tensor ends;
  Tensor splits;
};
} // namespace

/// There is a row for each string of the first input, unless the op `choosesRows`.
static Tokens callTokenizer(StringRef callee, ArrayRef<Tensor> inputs, bool choosesRows = false) {
  Emitter &emit = inputs.front().getEmitter();
  SmallVector<Type> types(5, RankedTensorType::get(ShapedType::kDynamic, emit.builder.getI64Type()));
  types.front() = RankedTensorType::get(ShapedType::kDynamic, inputs.front().element());
  ValueRange outputs = emit.callAllocating(callee, inputs, types);
  Tensor texts = emit.wrap(outputs[0]);
  auto getColumn = [&](size_t output) { return emit.wrap(outputs[output]).reshape(texts.shape()); };
  Tensor splits = emit.wrap(outputs[4]);
  return {texts, getColumn(1), getColumn(2), getColumn(3),
          choosesRows ? splits : splits.reshape(inputs.front().count() + 1)};
}

/// Splits and offsets are i64 up to here.
static Results asDeclared(Node &node, Results results) {
  results.truncate(node.outputs.size());
  for (auto [index, result] : llvm::enumerate(results))
    result = result.to(node.outputType(index));
  return results;
}

/// A SentencePiece model and a map of offsets are handles to TensorFlow. Here they are strings. Null after an
/// error.
static Tensor getHeldStrings(Node &node, size_t input) {
  Tensor held = node.lowered(input).tensor;
  if (held && isString(held.element()))
    return held;
  (void)node.fail("its input {0} is a handle of another kind than it needs", input);
  return {};
}

//===-- Normalising --===//

static Results lowerCaseFold(Node &node) {
  return callEach(node.outputType(), "icu_normalize", {node.input(0), makeText(node, "")});
}

static Results lowerNormalize(Node &node) {
  std::string name = node.text("normalization_form").upper();
  if (!llvm::is_contained({"NFC", "NFD", "NFKC", "NFKD"}, name))
    return node.fail("the normalization_form '{0}' is unknown", name);
  Tensor form = makeText(node, name);
  if (node.outputs.size() > 1)
    node.outputs[1] = joinStrings(node, " ", {form, node.input(0)});
  return callEach(node.outputType(), "icu_normalize", {node.input(0), form});
}

static Results lowerSourceOffsets(Node &node) {
  Tensor maps = getHeldStrings(node, 0);
  return maps ? callFor(node.outputType(), node.input(1).count(), "icu_source_offsets",
                        {maps, node.input(1), node.input(2).toIndex()})
              : Results();
}

static Results lowerFastNormalize(Node &node) {
  Emitter &emit = node.emit;
  auto vectorOf = [](Type element) { return RankedTensorType::get(ShapedType::kDynamic, element); };
  Tensor texts = node.input(0);
  ValueRange outputs = emit.callAllocating(
      "fast_bert_normalize", {texts, node.input(1), passAttribute(node, "get_offsets")},
      {vectorOf(texts.element()), vectorOf(node.outputType(1)), vectorOf(node.outputType(2))});
  return {emit.wrap(outputs[0]).reshape(texts.shape()), emit.wrap(outputs[1]),
          emit.wrap(outputs[2]).reshape(texts.count() + 1)};
}

//===-- Splitting --===//

static Results lowerRegexSplit(Node &node) {
  if (!node.hasRank(1, 0) || !node.hasRank(2, 0))
    return {};
  Tokens tokens = callTokenizer("regex_split", node.inputs());
  return {tokens.texts, tokens.begins, tokens.ends, tokens.splits};
}

static Results lowerSplitAtSpaces(Node &node) {
  Tokens tokens = callTokenizer("split_at_spaces", {node.input(0), getSingle(node, 1)});
  return asDeclared(node, {tokens.texts, tokens.splits, tokens.begins, tokens.ends});
}

/// Whether each element of a vector differs from the one before it.
static Tensor findChanges(Tensor x) { return x != x.pad(x.scalar(0.0), Size(1), x.shape()); }

/// The input is rows of characters. A token is what is kept of a run of them.
template <bool followsScripts>
static Results lowerSplitCharacters(Node &node) {
  Emitter &emit = node.emit;
  Tensor characters = flatten(node.input(0));
  Tensor lengths = getLengths(flatten(node.input(1)), characters.count());
  Members members = listMembers(lengths, characters.count());
  Tensor isSpace = callEach(emit.builder.getI1Type(), "icu_is_space", characters);
  bool keepsSpaces = node.flag("keep_whitespace");
  Tensor startsRun = members.positions == 0;
  if (followsScripts)
    startsRun = startsRun | findChanges(callEach(characters.element(), "icu_script", characters));
  if (keepsSpaces || !followsScripts)
    startsRun = startsRun | findChanges(isSpace);
  Tensor kept = keepsSpaces ? emit.iota(characters.count()) : findTrue(isSpace == 0);
  Tensor firsts = findTrue(findChanges(startsRun.toIndex().scan(Function::Add, 0).gather(kept, 0)));
  Tensor splits = concat({firsts, emit.integer(kept.count()).reshape(Size(1))}, 0);
  Tensor positions = members.positions.gather(kept, 0);
  Tensor rows = members.groupIds.gather(kept, 0).gather(firsts, 0);
  return asDeclared(node, {characters.gather(kept, 0), splits, positions.gather(firsts, 0),
                           positions.gather(splits.slice(0, 1, firsts.count()) - 1, 0) + 1,
                           getSplits(countMembers(rows, lengths.count()))});
}

static Results lowerByteSplit(Node &node) {
  Emitter &emit = node.emit;
  Tensor texts = flatten(node.input(0));
  Tensor lengths = callEach(emit.builder.getI64Type(), "string_length", {texts, emit.integer(0)});
  Tensor positions = listMembers(lengths).positions;
  Tensor joined = callFor(texts.element(), {}, "string_join_rows", {makeText(node, ""), texts.insertAxis(0)});
  Tensor bytes = callFor(node.outputType(), positions.shape(), "decode_raw", {joined, emit.integer(1)});
  return asDeclared(node, {bytes, getSplits(lengths), positions, positions + 1});
}

static Results lowerByteSplitByOffsets(Node &node) {
  Emitter &emit = node.emit;
  Tensor begins = flatten(node.input(1)).toIndex();
  Tensor ends = flatten(node.input(2)).toIndex().withShape(begins.shape(), "the numbers of starts and ends");
  Tensor texts = flatten(node.input(0));
  Tensor lengths =
      getLengths(flatten(node.input(3)), begins.count()).withShape(texts.shape(), "the numbers of rows");
  Tensor wholes = texts.gather(listMembers(lengths, begins.count()).groupIds, 0);
  emit.requireAll((begins >= 0) & (begins <= ends) &
                      (ends <= callEach(ends.element(), "string_length", {wholes, emit.integer(0)})),
                  "the offsets must be within their string, and in order");
  return {callEach(texts.element(), "substring", {wholes, begins, ends - begins, emit.integer(0)}),
          node.input(3)};
}

//===-- WordPiece --===//

static Results lowerWordpiece(Node &node) {
  SmallVector<Tensor> inputs = loadVocabulary(node, 1);
  std::optional<int64_t> givesSplits =
      choose(node, "output_row_partition_type", {"row_lengths", "row_splits"});
  if (inputs.empty() || !givesSplits)
    return {};
  inputs.insert(inputs.begin(), node.input(0));
  for (StringRef name : {"suffix_indicator", "max_bytes_per_word", "max_chars_per_token", "use_unknown_token",
                         "unknown_token", "split_unknown_characters"})
    inputs.push_back(passAttribute(node, name));
  Tokens tokens = callTokenizer("wordpiece", inputs);
  return {tokens.texts, *givesSplits ? tokens.splits : getLengths(tokens.splits, tokens.texts.count()),
          tokens.begins, tokens.ends};
}

static Results lowerFastWordpiece(Node &node) {
  Tokens tokens = callTokenizer("fast_wordpiece", node.inputs());
  return {tokens.texts, tokens.ids, tokens.splits, tokens.begins, tokens.ends};
}

static Size countRows(Tensor splits) {
  return splits.getEmitter().requireNonNegative(splits.count() - 1, "the number of rows");
}

static Results lowerFastWordpieceJoin(Node &node) {
  return callFor(node.outputType(), countRows(node.input(1)), "fast_wordpiece_join",
                 {node.input(0).toIndex(), node.input(1), node.input(2)});
}

//===-- SentencePiece --===//

static Results lowerSentencepieceModel(Node &node) {
  if (runtime::Message problem; !runtime::checkSentencePieceModel(node.text("model"), problem))
    return node.fail("{0}", problem.text());
  node.outputs.front() = passAttribute(node, "model");
  return {};
}

static Tensor getFlag(Node &node, StringRef name) {
  return getSingle(node, node.findInput(name).value_or(0)).toIndex();
}

static Results lowerSentencepieceTokenize(Node &node) {
  Tensor model = getHeldStrings(node, 0);
  if (!model || !isOneOf(node, node.outputType(), {SLUICE_INT32, SLUICE_STRING}) ||
      node.input(2).rank() > 1 || node.input(3).rank() > 1)
    return node.fail("nbest_size and alpha must be scalars or vectors");
  Tensor texts = flatten(node.input(1));
  Tokens tokens =
      callTokenizer("sentencepiece_encode",
                    {texts, model, getFlag(node, "reverse"), getFlag(node, "add_bos"),
                     getFlag(node, "add_eos"), node.input(2).broadcastTo(texts.shape()),
                     node.input(3).broadcastTo(texts.shape()), passAttribute(node, "return_nbest")},
                    node.flag("return_nbest"));
  return asDeclared(node, {isString(node.outputType()) ? tokens.texts : tokens.ids, tokens.splits,
                           tokens.begins, tokens.ends});
}

static Results lowerSentencepieceDetokenize(Node &node) {
  Tensor model = getHeldStrings(node, 0);
  if (!model || !isOneOf(node, node.input(1).element(), {SLUICE_INT32, SLUICE_STRING}))
    return {};
  return callFor(node.outputType(), countRows(node.input(2)), "sentencepiece_decode",
                 {node.input(1), model, getFlag(node, "reverse"), node.input(2).toIndex()});
}

template <bool givesSize>
static Results lowerSentencepieceIds(Node &node) {
  Tensor model = getHeldStrings(node, 0);
  if (!model)
    return {};
  Tensor pieces = givesSize ? makeText(node, "") : node.input(1);
  return node.emit.call("sentencepiece_ids", {pieces, model},
                        {{node.outputType(), pieces.shape()}, {node.outputType(), {}}})[givesSize ? 1 : 0];
}

static Results lowerSentencepiecePieces(Node &node) {
  Tensor model = getHeldStrings(node, 0);
  return model ? callEach(node.outputType(), "sentencepiece_pieces", {node.input(1), model}) : Results();
}

//===-- Rows of tokens --===//

/// The segments take turns to keep one element each, up to the limit.
template <bool givesMasks>
static Results lowerRoundRobin(Node &node) {
  size_t count = node.inputs().size() / 2;
  SmallVector<Tensor> lengths;
  for (size_t segment = 0; segment < count; ++segment) {
    lengths.push_back(getLengths(flatten(node.input(1 + count + segment)), node.input(1 + segment).count()));
    lengths.back() = lengths.back().withShape(lengths.front().shape(), "the numbers of rows");
  }
  Results results(givesMasks ? count : 2 * count);
  for (size_t segment = 0; segment < count; ++segment) {
    Tensor values = flatten(node.input(1 + segment));
    Members members = listMembers(lengths[segment], values.count());
    Tensor earlier = node.emit.integer(0);
    for (auto [other, length] : llvm::enumerate(lengths))
      earlier =
          earlier + min(length.gather(members.groupIds, 0), members.positions + (other < segment ? 1 : 0));
    results[segment] = earlier < getSingle(node, 0).toIndex();
    if (givesMasks)
      continue;
    Tensor kept = findTrue(results[segment]);
    results[segment] = values.gather(kept, 0);
    results[count + segment] =
        getSplits(countMembers(members.groupIds.gather(kept, 0), lengths[segment].count()));
  }
  return asDeclared(node, results);
}

static Results lowerNgrams(Node &node) {
  Emitter &emit = node.emit;
  Tensor words = node.input(0);
  bool isRagged = node.inputs().size() > 1;
  if (!isBetween(node, "width", 1) || !isBetween(node, "axis", -1, -1) || !node.hasRankAtLeast(0, 1))
    return {};
  Shape shape = words.shape();
  Tensor splits = isRagged ? flatten(node.inputs().back()).toIndex()
                           : emit.iota(product(ArrayRef(shape).drop_back()) + 1) * emit.integer(shape.back());
  Tensor none = makeText(node, "");
  auto [ngrams, newSplits] =
      callRagged(words.element(), countRows(splits), "string_ngrams",
                 {flatten(words), splits, flatten(passAttribute(node, "width")),
                  passAttribute(node, "string_separator"), none, none, emit.integer(0), emit.integer(0)});
  shape.back() = maximum(shape.back() - node.integer("width") + 1, 0);
  if (!isRagged)
    return ngrams.reshape(shape);
  Results results(node.inputs().begin(), node.inputs().end());
  results.front() = ngrams;
  results.back() = newSplits;
  return asDeclared(node, results);
}

ArrayRef<OpRecord> getTokenizerOps() {
  using enum Trait;
  static constexpr StringLiteral kIcu = "Links in ICU";
  static constexpr StringLiteral kLibrary = "Links in SentencePiece";
  static constexpr StringLiteral kSampling = "Links in SentencePiece. Its sampling does not follow `--seed`";
  static constexpr OpRecord kOps[] = {
      {"CaseFoldUTF8", lowerCaseFold, KeepsRank, kIcu},
      {"FastBertNormalize", lowerFastNormalize, takesRanks(1, 1)},
      {"FastWordpieceTokenizeWithOffsets", lowerFastWordpiece, takesRanks(1, 1), kIcu},
      {"FindSourceOffsets", lowerSourceOffsets, {}, kIcu},
      {"NormalizeUTF8", lowerNormalize, KeepsRank, kIcu},
      {"NormalizeUTF8WithOffsetsMap", lowerNormalize, Splits, kIcu},
      {"RegexSplitWithOffsets", lowerRegexSplit, takesRanks(1, 0, 0), "Links in RE2"},
      {"SentencepieceDetokenizeOp", lowerSentencepieceDetokenize, OnlyReads, kLibrary},
      {"SentencepieceIdToStringOp", lowerSentencepiecePieces, OnlyReads, kLibrary},
      {"SentencepieceOp", lowerSentencepieceModel},
      {"SentencepieceStringToIdOp", lowerSentencepieceIds<false>, OnlyReads, kLibrary},
      {"SentencepieceTokenizeOp", lowerSentencepieceTokenize, OnlyReads, kSampling},
      {"SentencepieceTokenizeWithOffsetsOp", lowerSentencepieceTokenize, OnlyReads, kSampling},
      {"SentencepieceVocabSizeOp", lowerSentencepieceIds<true>, OnlyReads, kLibrary},
      {"TFText>ByteSplitByOffsets", lowerByteSplitByOffsets},
      {"TFText>ByteSplitWithOffsets", lowerByteSplit},
      {"TFText>FastWordpieceDetokenize", lowerFastWordpieceJoin, {}, kIcu},
      {"TFText>NgramsStringJoin", lowerNgrams},
      {"TFText>RoundRobinGenerateMasks", lowerRoundRobin<true>},
      {"TFText>RoundRobinTrim", lowerRoundRobin<false>},
      {"TFText>WhitespaceTokenizeWithOffsetsV2", lowerSplitAtSpaces, takesRanks(1)},
      {"UnicodeScriptTokenizeWithOffsets", lowerSplitCharacters<true>, {}, kIcu},
      {"WhitespaceTokenizeWithOffsets", lowerSplitCharacters<false>, {}, kIcu},
      {"WordpieceTokenizeWithOffsets", lowerWordpiece, OnlyReads | takesRanks(1),
       "The vocabulary must not be a mutable table"},
  };
  return kOps;
}

} // namespace sluice::lower
