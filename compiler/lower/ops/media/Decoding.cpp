// Ops that read and write image files.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/text/Strings.h"
#include "compiler/lower/ops/text/TextCalls.h"

using namespace mlir;

namespace sluice::lower {

/// `formats` are those that the file may have. An op without the attributes for JPEG has their defaults.
static Tensor decodeImage(Node &node, StringRef formats, int64_t rank, bool takesFirstFrame = false) {
  Emitter &emit = node.emit;
  bool hasJpegOptions = node.has("ratio");
  int64_t channels = node.has("channels") ? node.integer("channels") : 3;
  int64_t ratio = hasJpegOptions ? node.integer("ratio") : 1;
  if (!llvm::is_contained({0, 1, 3, 4}, channels) || !llvm::is_contained({1, 2, 4, 8}, ratio))
    (void)node.fail("channels must be 0, 1, 3 or 4, and ratio 1, 2, 4 or 8");
  if (hasJpegOptions)
    choose(node, "dct_method", {"", "INTEGER_FAST", "INTEGER_ACCURATE"});
  if (emit.hasFailed() || !node.hasRank(0, 0) ||
      !isOneOf(node, node.outputType(), {SLUICE_UINT8, SLUICE_UINT16, SLUICE_FLOAT32}))
    return {};

  bool isReal = node.outputType().isF32();
  Tensor window = node.inputs().size() > 1 ? node.input(1).toIndex() : emit.iota(0);
  auto passFlag = [&](bool truth) { return emit.integer(truth ? 1 : 0); };
  Tensor inputs[] = {
      node.input(0),
      makeText(node, formats),
      makeText(node, takesFirstFrame ? "first" : "refuse"),
      emit.integer(channels),
      emit.integer(isReal ? 0x101 : 0x100),
      emit.integer(ratio),
      passFlag(!hasJpegOptions || node.flag("fancy_upscaling")),
      passFlag(hasJpegOptions && node.text("dct_method") == "INTEGER_ACCURATE"),
      passFlag(node.flag("try_recover_truncated")),
      emit.scalar(emit.builder.getF32Type(), hasJpegOptions ? node.real("acceptable_fraction") : 1),
      window};
  Axes shape(rank, ShapedType::kDynamic);
  if (channels != 0)
    shape.back() = channels;
  Type sample = isReal ? emit.builder.getIntegerType(16, /*isSigned=*/false) : node.outputType();
  Tensor image =
      emit.wrap(emit.callAllocating("image_decode", inputs, RankedTensorType::get(shape, sample)).front());
  return isReal ? image.to(node.outputType()) / UINT16_MAX : image;
}

/// Graphs rely on it that the ops for these three formats take each other's files.
static constexpr StringLiteral kCompressedFormats = "JPEG, PNG or GIF";

static Results lowerDecodeStill(Node &node) { return decodeImage(node, kCompressedFormats, 3); }

static Results lowerDecodeGif(Node &node) { return decodeImage(node, kCompressedFormats, 4); }

static Results lowerDecodeBmp(Node &node) { return decodeImage(node, "BMP", 3); }

/// If it expands animations, the file decides the rank, unless the graph has recorded one.
static Results lowerDecodeImage(Node &node) {
  bool expands = node.flag("expand_animations");
  std::optional<int64_t> rank = 3;
  if (TensorType recorded = findRecordedShape(node); expands && recorded)
    rank = recorded.getRank();
  else if (expands && node.hasRank(0, 0))
    rank = node.state.choose(&node.state, {3, 4}, "the rank of the image", [&] {
      Tensor start =
          callEach(node.input(0).element(), "substring",
                   {node.input(0), node.emit.integer(0), node.emit.integer(3), node.emit.integer(0)});
      return 3 + readSize(areEqual(start, makeText(node, "GIF")).toIndex());
    });
  if (!rank)
    return {};
  return rank == 4 ? decodeImage(node, "GIF", 4)
                   : decodeImage(node, "JPEG, PNG, GIF or BMP", 3, /*takesFirstFrame=*/!expands);
}

static Results lowerDecodeAndCropJpeg(Node &node) {
  std::optional<Shape> window = node.hasRank(1, 1) ? node.sizes(1, 4) : std::nullopt;
  Tensor image = window ? decodeImage(node, "JPEG", 3) : Tensor();
  if (!image)
    return {};
  return image.withSize(0, (*window)[2], "the heights").withSize(1, (*window)[3], "the widths");
}

static Results lowerExtractJpegShape(Node &node) {
  if (!node.hasRank(0, 0) || !isOneOf(node, node.outputType(), {SLUICE_INT32, SLUICE_INT64}))
    return {};
  return callFor(node.emit.builder.getI64Type(), Size(3), "jpeg_shape", node.input(0)).to(node.outputType());
}

/// `options` are the inputs of the runtime's op that follow the quality.
static Results encodeJpeg(Node &node, Size quality, ArrayRef<Tensor> options) {
  Size channels = node.input(0).size(2);
  node.emit.require(isEqual(channels, 1) || isEqual(channels, 3),
                    "the image must have 1 or 3 channels, not {}", channels);
  node.emit.require(quality >= 0 && quality <= 100, "the quality is {}, but must be from 0 to 100", quality);
  SmallVector<Tensor> inputs = {node.input(0), node.emit.integer(quality)};
  llvm::append_range(inputs, options);
  return callFor(node.outputType(), {}, "jpeg_encode", inputs);
}

static Results lowerEncodeJpeg(Node &node) {
  std::optional<int64_t> format = choose(node, "format", {"", "grayscale", "rgb"});
  std::optional<int64_t> unit = choose(node, "density_unit", {"in", "cm"});
  if (!format || !unit || !node.hasRank(0, 3))
    return {};
  if (*format != 0)
    node.emit.requireEqual(node.input(0).size(2), *format == 1 ? 1 : 3,
                           "the channels of the image and the format");
  std::string metadata = node.text("xmp_metadata").str();
  if (!metadata.empty())
    metadata = std::string("http://ns.adobe.com/xap/1.0/") + '\0' + metadata;
  return encodeJpeg(node, node.integer("quality"),
                    {passAttribute(node, "progressive"), passAttribute(node, "optimize_size"),
                     passAttribute(node, "chroma_downsampling"), node.emit.integer(*unit + 1),
                     passAttribute(node, "x_density"), passAttribute(node, "y_density"),
                     makeText(node, metadata)});
}

static Results lowerEncodeJpegVariableQuality(Node &node) {
  std::optional<Size> quality = node.size(1);
  if (!quality || !node.hasRank(0, 3))
    return {};
  Tensor no = node.emit.integer(0);
  Tensor yes = node.emit.integer(1);
  Tensor density = node.emit.integer(300);
  return encodeJpeg(node, *quality, {no, no, yes, /*inches*/ yes, density, density, makeText(node, "")});
}

static Results lowerEncodePng(Node &node) {
  Tensor images = node.input(0);
  if (!node.hasRankAtLeast(0, 3) || !isOneOf(node, images.element(), {SLUICE_UINT8, SLUICE_UINT16}) ||
      !isBetween(node, "compression", -1, 9))
    return {};
  Size channels = images.size(-1);
  node.emit.require(channels >= 1 && channels <= 4, "an image must have 1 to 4 channels, not {}", channels);
  Shape batch = images.shape();
  batch.pop_back_n(3);
  return callFor(node.outputType(), batch, "png_encode",
                 {images.reshape({product(batch), images.size(-3), images.size(-2), channels}),
                  passAttribute(node, "compression")});
}

ArrayRef<OpRecord> getDecodingOps() {
  static constexpr llvm::StringLiteral kNote = "Links in the image libraries";
  static constexpr OpRecord kOps[] = {
      {"DecodeAndCropJpeg", lowerDecodeAndCropJpeg, {}, kNote},
      {"DecodeBmp", lowerDecodeBmp, takesRanks(0), kNote},
      {"DecodeGif", lowerDecodeGif, takesRanks(0),
       "Links in the image libraries. A file that is cut short is an error"},
      {"DecodeImage", lowerDecodeImage, takesRanks(0),
       "Links in the image libraries. If the graph declares rank 3 with `expand_animations`, a GIF of "
       "several "
       "frames is an error"},
      {"DecodeJpeg", lowerDecodeStill, takesRanks(0), kNote},
      {"DecodePng", lowerDecodeStill, takesRanks(0), kNote},
      {"EncodeJpeg", lowerEncodeJpeg, {}, kNote},
      {"EncodeJpegVariableQuality", lowerEncodeJpegVariableQuality, {}, kNote},
      {"EncodePng", lowerEncodePng, {}, kNote},
      {"ExtractJpegShape", lowerExtractJpegShape, {}, kNote},
  };
  return kOps;
}

} // namespace sluice::lower
