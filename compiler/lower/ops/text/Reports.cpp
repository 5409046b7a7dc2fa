// Ops that report on a run: to people, and to TensorBoard.
#include "compiler/graph/Variables.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/text/TextCalls.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

static Tensor formatTensor(Node &node, Tensor tensor, bool isLikeNumPy) {
  return callFor(getStringType(tensor.element().getContext()), {}, "format_tensor",
                 {tensor, passAttribute(node, "summarize"), node.emit.integer(isLikeNumPy ? 1 : 0)});
}

static Results lowerStringFormat(Node &node) {
  SmallVector<StringRef> pieces;
  if (node.text("placeholder").empty())
    return node.fail("the placeholder is empty");
  node.text("template").split(pieces, node.text("placeholder"));
  if (pieces.size() != node.inputs().size() + 1)
    return node.fail("the template has {0} placeholders for {1} inputs", pieces.size() - 1,
                     node.inputs().size());
  SmallVector<Tensor> parts = {makeText(node, pieces.front())};
  for (auto [input, piece] : llvm::zip_equal(node.inputs(), llvm::drop_begin(pieces)))
    parts.append({formatTensor(node, input, /*isLikeNumPy=*/true), makeText(node, piece)});
  return joinStrings(node, "", parts);
}

static void print(Node &node, ArrayRef<Tensor> parts, StringRef stream) {
  node.emit.call("print", {joinStrings(node, "", parts), makeText(node, stream)}, {});
}

/// Counts the node's runs, across calls.
static Size countEarlierRuns(Node &node) {
  Object &counter = node.program.getOwnVariable(
      ":" + graph::kOwnKeyPrefix + "prints/" + graph::getNodePath(node.op), prim::Role::Optional,
      RankedTensorType::get({}, node.emit.builder.getI64Type()));
  Tensor runs = node.state.load(counter);
  node.state.store(counter, runs + 1);
  return runs.toSizes().front();
}

static Results lowerPrint(Node &node) {
  int64_t limit = node.integer("first_n");
  node.emit.when(limit < 0 ? Condition(true) : countEarlierRuns(node) < limit, [&] {
    SmallVector<Tensor> parts = {passAttribute(node, "message")};
    for (Tensor input : node.inputs().drop_front())
      parts.append(
          {makeText(node, "["), formatTensor(node, input, /*isLikeNumPy=*/false), makeText(node, "]")});
    parts.push_back(makeText(node, "\n"));
    print(node, parts, "stderr");
  });
  return node.input(0);
}

static Results lowerPrintV2(Node &node) {
  StringRef stream = node.text("output_stream");
  if (!stream.starts_with("file://") &&
      !choose(node, "output_stream", {"stdout", "stderr", "log(info)", "log(warning)", "log(error)"}))
    return {};
  if (node.hasRank(0, 0))
    print(node, {node.input(0), passAttribute(node, "end")}, stream.starts_with("log") ? "stderr" : stream);
  return {};
}

static bool holdsRealNumbers(Node &node, size_t index) {
  Type element = node.input(index).element();
  return (element.isIntOrFloat() && !isString(element)) ||
         succeeded(node.fail("it is not defined on {0}", describeElement(element)));
}

static Results lowerScalarSummary(Node &node) {
  if (!holdsRealNumbers(node, 1) || !node.hasRank(1, node.input(0).rank()))
    return {};
  Tensor values = node.input(1).withShape(node.input(0).shape(), "the sizes of the tags and the values");
  return callFor(node.outputType(), {}, "summary_scalars",
                 {node.input(0), values.to(node.emit.builder.getF32Type())});
}

static Results lowerHistogramSummary(Node &node) {
  if (!node.hasRank(0, 0) || !holdsRealNumbers(node, 1))
    return {};
  return callEach(node.outputType(), "summary_histogram",
                  {node.input(0), node.input(1).to(node.emit.builder.getF64Type())});
}

static Results lowerTensorSummary(Node &node) {
  if (!node.hasRank(0, 0) || !node.hasRank(2, 0))
    return {};
  Tensor serialized = callFor(node.outputType(), {}, "serialize_tensor", node.input(1));
  return callEach(node.outputType(), "summary_tensor", {node.input(0), serialized, node.input(2)});
}

/// The first items of the batch in input 1, of which the attribute `limit` allows so many, and a tag for
/// each.
static std::pair<Tensor, Tensor> takeItems(Node &node, StringRef limit, StringRef kind) {
  Size count = minimum(node.input(1).size(0), node.integer(limit));
  SmallVector<Tensor> parts = {node.input(0), makeText(node, kind)};
  if (node.integer(limit) > 1) {
    Tensor numbers = node.emit.iota(count);
    Tensor zero = node.emit.integer(0);
    parts.push_back(
        callEach(node.outputType(), "as_string", {numbers, zero, zero, node.emit.integer(-1), zero}));
  }
  return {node.input(1).slice(0, 0, count), joinStrings(node, "/", parts).broadcastTo(count)};
}

/// Stretches each image to eight bits. Zero stays black, or becomes gray if there are negative values.
static Tensor toPixels(Tensor images, Tensor badColor) {
  Type stored = images.element();
  Type wide = isHalf(stored) ? images.getEmitter().builder.getF32Type() : stored;
  auto round = [&](Tensor x) { return x.to(stored).to(wide); };
  Tensor values = images.to(wide);
  Tensor isGood = (abs(values) < INFINITY).reduce(Function::Min, 3, /*keep=*/true);
  Tensor good = where(isGood, values, 0).to(images.getEmitter().builder.getF32Type());
  Tensor isSigned = good.reduce(Function::Min, {1, 2, 3}, /*keep=*/true) < 0;
  Tensor largest = abs(good).reduce(Function::Max, {1, 2, 3}, /*keep=*/true);
  Tensor scale = round(where(largest < 1e-6, 0, where(isSigned, largest.scalar(127.0), 255) / largest));
  // With two uses the product is rounded by itself. A fused sum could fall just below a whole number.
  Tensor stretched = round(values * scale);
  Tensor pixels = where(isSigned, round(stretched + 128), stretched);
  return where(isGood, pixels.to(badColor.element()), badColor);
}

static Results lowerImageSummary(Node &node) {
  Emitter &emit = node.emit;
  if (!node.hasRank(0, 0) || !node.hasRank(1, 4) || !isBetween(node, "max_images", 1) ||
      !isOneOf(node, node.input(1).element(), {SLUICE_UINT8, SLUICE_FLOAT16, SLUICE_FLOAT32, SLUICE_FLOAT64}))
    return {};
  auto [images, tags] = takeItems(node, "max_images", "image");
  Size channels = images.size(3);
  emit.require(isEqual(channels, 1) || isEqual(channels, 3) || isEqual(channels, 4),
               "the images must have 1, 3 or 4 channels, not {}", channels);
  if (images.isReal()) {
    auto color = dyn_cast_or_null<ElementsAttr>(node.get("bad_color"));
    if (!color || color.getShapedType().getRank() != 1 || !color.getElementType().isUnsignedInteger(8))
      return node.fail("bad_color must be a vector of uint8");
    emit.require(channels <= color.getNumElements(), "bad_color must have {} channels", channels);
    images = toPixels(images, emit.constant(color).slice(0, 0, channels));
  }
  Tensor files = callFor(tags.element(), tags.shape(), "png_encode", {images, emit.integer(-1)});
  return callFor(
      tags.element(), {}, "summary_images",
      {tags, files, emit.integer(images.size(1)), emit.integer(images.size(2)), emit.integer(channels)});
}

static Results lowerAudioSummary(Node &node) {
  Emitter &emit = node.emit;
  if (!node.hasRank(0, 0) || !node.hasRank(1, std::clamp<int64_t>(node.input(1).rank(), 2, 3)) ||
      !isBetween(node, "max_outputs", 1))
    return {};
  Tensor rate = node.findInput("sample_rate")
                    ? getSingle(node, 2)
                    : emit.scalar(emit.builder.getF32Type(), node.real("sample_rate"));
  emit.requireAll(rate > 0, "the sample rate must be positive");
  auto [sounds, tags] = takeItems(node, "max_outputs", "audio");
  if (sounds.rank() == 2)
    sounds = sounds.insertAxis(2);
  Tensor files = callFor(tags.element(), tags.shape(), "encode_wav",
                         {sounds, max(map(Function::Round, {rate}), 1).toIndex()});
  return callFor(tags.element(), {}, "summary_sounds",
                 {tags, files, emit.integer(sounds.size(1)), emit.integer(sounds.size(2)), rate});
}

static Results lowerMergeSummary(Node &node) {
  if (node.inputs().empty())
    return node.fail("it needs an input");
  return callFor(node.outputType(), {}, "summary_merge", node.inputs());
}

static Results lowerTimestamp(Node &node) {
  return node.emit.call("timestamp", {}, {{node.outputType(), {}}}).front();
}

ArrayRef<OpRecord> getReportOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"AudioSummary", lowerAudioSummary, Housekeeping},
      {"AudioSummaryV2", lowerAudioSummary, Housekeeping},
      {"HistogramSummary", lowerHistogramSummary, Housekeeping},
      {"ImageSummary", lowerImageSummary, Housekeeping, "Links in the image libraries"},
      {"MergeSummary", lowerMergeSummary, Housekeeping},
      {"Print", lowerPrint, {}, "Writes to the standard error, even from a library"},
      {"PrintV2",
       lowerPrintV2,
       {},
       "Writes even from a library. What TensorFlow would log goes to the standard error"},
      {"ScalarSummary", lowerScalarSummary, Housekeeping},
      {"StringFormat", lowerStringFormat, {}, "Shows complex numbers, where TensorFlow shows `?`"},
      {"TensorSummaryV2", lowerTensorSummary, Housekeeping},
      {"Timestamp", lowerTimestamp},
  };
  return kOps;
}

} // namespace sluice::lower
