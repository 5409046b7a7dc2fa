// Ops that convert between strings and what they spell: numbers, characters, bytes, records and tensors.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/text/TextCalls.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

static Results lowerStringToNumber(Node &node) {
  if (!isOneOf(node, node.outputType(),
               {SLUICE_FLOAT32, SLUICE_FLOAT64, SLUICE_INT32, SLUICE_INT64, SLUICE_UINT32, SLUICE_UINT64}))
    return {};
  return callEach(node.outputType(), "string_to_number", node.input(0));
}

static Results lowerAsString(Node &node) {
  Emitter &emit = node.emit;
  bool isScientific = node.flag("scientific");
  bool isShortest = node.flag("shortest");
  if (!choose(node, "fill", {"", " ", "+", "-", "0", "#"}) || !isBetween(node, "width", INT32_MIN) ||
      !isBetween(node, "precision", INT32_MIN))
    return {};
  if (isa<IntegerType>(node.input(0).element()) &&
      (isScientific || isShortest || node.integer("precision") >= 0))
    return node.fail("scientific, shortest and precision are only for floating-point numbers");
  if (isScientific && isShortest)
    return node.fail("it cannot be both scientific and shortest");
  char letter = isShortest ? 'g' : 'f';
  return callEach(node.outputType(), "as_string",
                  {node.input(0), emit.integer(node.text("fill").empty() ? 0 : node.text("fill").front()),
                   emit.integer(std::max<int64_t>(node.integer("width"), 0)),
                   passAttribute(node, "precision"), emit.integer(isScientific ? 'e' : letter)});
}

static Results decodeRaw(Node &node, Size bytes) {
  if (isString(node.outputType()))
    return node.fail("it cannot give strings");
  int64_t elementBytes = getElementBytes(node.outputType());
  node.emit.require(isEqual(floorMod(bytes, elementBytes), 0),
                    "{} bytes are no whole number of elements of {} bytes", {bytes, elementBytes});
  Shape shape = node.input(0).shape();
  shape.push_back(floorDiv(bytes, elementBytes));
  return callFor(node.outputType(), shape, "decode_raw",
                 {node.input(0), passAttribute(node, "little_endian")});
}

static Results lowerDecodeRaw(Node &node) {
  Size bytes = callFor(node.emit.builder.getI64Type(), {}, "common_length", node.input(0)).toSizes().front();
  SizeAlgebra::assumeNonNegative(bytes);
  return decodeRaw(node, bytes);
}

static Results lowerDecodePaddedRaw(Node &node) {
  std::optional<Size> bytes = node.size(1);
  if (!bytes)
    return {};
  node.emit.require(*bytes > 0, "fixed_length is {}, but must be positive", *bytes);
  return decodeRaw(node, *bytes);
}

static Results lowerDecodeBase64(Node &node) {
  return callEach(node.outputType(), "decode_base64", node.input(0));
}

static Results lowerEncodeBase64(Node &node) {
  return callEach(node.outputType(), "encode_base64", {node.input(0), passAttribute(node, "pad")});
}

static Results lowerDecodeCsv(Node &node) {
  Axes selected = node.integers("select_cols");
  if (node.text("field_delim").size() != 1)
    return node.fail("field_delim must be one byte");
  if (!selected.empty() && (selected.size() != node.outputs.size() || selected.front() < 0 ||
                            llvm::adjacent_find(selected, std::greater_equal()) != selected.end()))
    return node.fail("select_cols must ascend from 0 or more, and name a column for each default");
  SmallVector<Tensor> inputs = {node.input(0)};
  for (StringRef name : {"field_delim", "use_quote_delim", "na_value"})
    inputs.push_back(passAttribute(node, name));
  inputs.push_back(node.emit.fromSizes(Shape(selected.begin(), selected.end()),
                                       node.emit.builder.getI64Type(), std::ssize(selected)));
  SmallVector<std::pair<Type, Shape>> columns;
  for (Tensor fallback : node.inputs().drop_front()) {
    if (!isOneOf(node, fallback.element(),
                 {SLUICE_FLOAT32, SLUICE_FLOAT64, SLUICE_INT32, SLUICE_INT64, SLUICE_STRING}))
      return {};
    node.emit.require(fallback.count() <= 1, "a default must have one element or none, but has {}",
                      fallback.count());
    inputs.push_back(fallback);
    columns.emplace_back(fallback.element(), node.input(0).shape());
  }
  SmallVector<Tensor> results = node.emit.call("decode_csv", inputs, columns);
  return Results(results.begin(), results.end());
}

static Results lowerSerializeTensor(Node &node) {
  return callFor(node.outputType(), {}, "serialize_tensor", node.input(0));
}

/// What the graph says of the rank that a `ParseTensor` gives: by the node before it, or one after it.
static std::optional<int64_t> findParsedRank(Node &node) {
  auto source = node.input(0).getValue().getDefiningOp<prim::CallOp>();
  if (source && source.getCallee() == "serialize_tensor")
    return cast<RankedTensorType>(source.getInputs().front().getType()).getRank();
  if (TensorType recorded = findRecordedShape(node))
    return recorded.getRank();
  return chooseParsedRank(node, node.input(0));
}

static Results lowerParseTensor(Node &node) {
  if (!node.hasRank(0, 0))
    return {};
  bool isOnlyReshaped = llvm::all_of(node.op->getResult(0).getUses(), [](OpOperand &use) {
    auto user = dyn_cast<graph::NodeOp>(use.getOwner());
    return user && graph::isOp(user, "Reshape") && use.getOperandNumber() == 0;
  });
  std::optional<int64_t> rank = isOnlyReshaped ? 1 : findParsedRank(node);
  if (!rank)
    return {};
  auto type = RankedTensorType::get(Axes(*rank, ShapedType::kDynamic), node.outputType());
  return node.emit.wrap(
      node.emit
          .callAllocating("parse_tensor", {node.input(0), node.emit.integer(isOnlyReshaped ? 1 : 0)}, type)
          .front());
}

static bool hasErrorPolicy(Node &node) {
  return choose(node, "errors", {"strict", "replace", "ignore"}) &&
         isBetween(node, "replacement_char", 0, 0x10ffff);
}

/// The splits, the characters and their offsets. The splits are i64.
static Results decodeCharacters(Node &node) {
  if (!hasErrorPolicy(node))
    return {};
  Emitter &emit = node.emit;
  SmallVector<Tensor> inputs = {node.input(0)};
  for (StringRef name : {"input_encoding", "errors", "replacement_char", "replace_control_characters"})
    inputs.push_back(passAttribute(node, name));
  inputs.push_back(emit.integer(node.getOp() == "UnicodeTranscode" ? 1 : 0));
  std::string encoding = node.text("input_encoding").lower();
  Size rows = node.input(0).count();
  ValueRange outputs =
      emit.callAllocating(encoding == "utf-8" || encoding == "utf8" ? "utf8_decode" : "icu_decode", inputs,
                          {RankedTensorType::get(ShapedType::kDynamic, emit.builder.getI32Type()),
                           RankedTensorType::get(ShapedType::kDynamic, emit.builder.getI64Type()),
                           RankedTensorType::get((rows + 1).getStatic(), emit.builder.getI64Type())});
  Tensor characters = emit.wrap(outputs[0]);
  return {emit.wrap(outputs[2]).reshape(rows + 1), characters,
          emit.wrap(outputs[1]).reshape(characters.shape())};
}

static Results encodeCharacters(Node &node, Tensor characters, Tensor splits, ArrayRef<Size> shape) {
  std::optional<int64_t> encoding = choose(node, "output_encoding", {"UTF-8", "UTF-16-BE", "UTF-32-BE"});
  if (!encoding)
    return {};
  return callFor(node.outputType(), shape, "unicode_encode",
                 {characters, splits, node.emit.integer(1 << *encoding), passAttribute(node, "errors"),
                  passAttribute(node, "replacement_char"),
                  node.emit.integer(node.getOp() == "UnicodeEncode" ? 1 : 0)});
}

static Results lowerUnicodeDecode(Node &node) {
  Results results = decodeCharacters(node);
  if (results.empty())
    return {};
  results.front() = results.front().to(node.outputType(0));
  results.truncate(node.outputs.size());
  return results;
}

static Results lowerUnicodeEncode(Node &node) {
  if (!node.hasRank(0, 1) || !node.hasRank(1, 1) || !hasErrorPolicy(node))
    return {};
  Size rows = node.emit.requireNonNegative(node.input(1).count() - 1, "the number of rows");
  return encodeCharacters(node, node.input(0), node.input(1).toIndex(), rows);
}

static Results lowerUnicodeTranscode(Node &node) {
  Results decoded = decodeCharacters(node);
  return decoded.empty() ? Results() : encodeCharacters(node, decoded[1], decoded[0], node.input(0).shape());
}

static Results lowerUnicodeScript(Node &node) {
  return callEach(node.outputType(), "icu_script", node.input(0));
}

ArrayRef<OpRecord> getTextOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kDecodingNote = "An input encoding other than UTF-8 links in ICU";
  static constexpr OpRecord kOps[] = {
      {"AsString", lowerAsString},
      {"DecodeBase64", lowerDecodeBase64},
      {"DecodeCSV", lowerDecodeCsv, PassesText},
      {"DecodePaddedRaw", lowerDecodePaddedRaw},
      {"DecodeRaw", lowerDecodeRaw},
      {"EncodeBase64", lowerEncodeBase64},
      {"ParseTensor",
       lowerParseTensor,
       {},
       "The graph must give the result's rank, for example with an `EnsureShape`, unless it only reshapes "
       "the result"},
      {"SerializeTensor", lowerSerializeTensor},
      {"StringToNumber", lowerStringToNumber},
      {"UnicodeDecode", lowerUnicodeDecode, {}, kDecodingNote},
      {"UnicodeDecodeWithOffsets", lowerUnicodeDecode, {}, kDecodingNote},
      {"UnicodeEncode", lowerUnicodeEncode},
      {"UnicodeScript", lowerUnicodeScript, {}, "Links in ICU"},
      {"UnicodeTranscode", lowerUnicodeTranscode, {}, kDecodingNote},
  };
  return kOps;
}

} // namespace sluice::lower
