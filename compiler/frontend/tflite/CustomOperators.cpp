// The custom operators that many files have: TensorFlow's own ops, the end of a detector, and MediaPipe's.
#include "compiler/frontend/tensorflow/Attributes.h"
#include "compiler/frontend/tensorflow/Protobuf.h"
#include "compiler/frontend/tflite/Operators.h"

#include "llvm/Support/Endian.h"

#include <flatbuffers/flexbuffers.h>

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::tflite {

/// The options are copied, since their numbers may not be aligned in the file.
static flexbuffers::Reference readFlexBuffer(SubgraphConverter &op, std::vector<uint8_t> &bytes) {
  bytes.assign(op.op->customOptions.bytes_begin(), op.op->customOptions.bytes_end());
  std::vector<uint8_t> visited;
  if (bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE &&
      flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited))
    return flexbuffers::GetRoot(bytes);
  op.writer.fail("its options are damaged");
  return {};
}

/// The options hold the op's name and its node.
static Tensors convertSelectOp(SubgraphConverter &op) {
  std::vector<uint8_t> bytes;
  flexbuffers::String stored = readFlexBuffer(op, bytes).AsVector()[1].AsString();
  schema::Node node;
  if (!parseBinary(StringRef(stored.c_str(), stored.length()), node) || node.op().empty())
    return {op.writer.fail("its options are damaged")};
  NamedAttrList settings;
  for (schema::Node::Attr &attribute : *node.mutable_attr())
    if (!attribute.key().empty())
      settings.set(attribute.key(), importAttribute(*attribute.mutable_value(), op.writer.scope,
                                                    op.writer.builder.getContext()));
  const graph::Signature *signature = op.writer.signatures.find(node.op());
  return op.writer.addTyped(node.op(), op.allStored(), op.getOutputElements(), settings,
                            signature && signature->isStateful);
}

/// From offsets against the anchors' centres and sizes to corners.
static Tensor decodeBoxes(SubgraphConverter &op, const flexbuffers::Map &options) {
  auto getScales = [&](const char *first, const char *second) {
    return op.writer.addFloats({options[first].AsFloat(), options[second].AsFloat()});
  };
  Tensors offsets = split(emit("Slice", {op.real(0), Integers{0, 0, 0}, Integers{1, -1, 4}}), 2, -1);
  Tensors anchors = split(op.real(2), 2, -1);
  Tensor center = offsets[0] / getScales("y_scale", "x_scale") * anchors[1] + anchors[0];
  Tensor half = emit("Exp", {offsets[1] / getScales("h_scale", "w_scale")}) * anchors[1] * 0.5;
  return concatenate({center - half, center + half}, -1);
}

/// The outputs are boxes, classes and scores, which are padded with zeros, and their number.
static Tensors convertDetections(SubgraphConverter &op) {
  static constexpr int64_t kDefaultPerClass = 100;
  std::vector<uint8_t> bytes;
  flexbuffers::Map options = readFlexBuffer(op, bytes).AsMap();
  int64_t most = options["max_detections"].AsInt32();
  double overlap = options["nms_iou_threshold"].AsFloat();
  // A score that equals the threshold passes.
  double leastScore = std::nextafter(options["nms_score_threshold"].AsFloat(), -INFINITY);
  int64_t classes = options["max_classes_per_detection"].AsInt32();
  if (classes != 1 && options["use_regular_nms"].AsBool())
    return {op.writer.fail("regular suppression is supported only with one class for each detection")};

  Tensor boxes = decodeBoxes(op, options);
  // The background, if there is such a class, comes first.
  Tensor scores =
      emit("StridedSlice",
           {op.real(1), Integers{0, 0, -options["num_classes"].AsInt32()}, Integers(3, 0), Integers(3, 1)},
           {{"end_mask", 0b111}});
  if (options["use_regular_nms"].AsBool()) {
    flexbuffers::Reference perClass = options["detections_per_class"];
    Tensors found =
        op.writer.addAll("CombinedNonMaxSuppression",
                         {expand(boxes, 2), scores, perClass.IsNull() ? kDefaultPerClass : perClass.AsInt32(),
                          most, overlap, leastScore},
                         {{"clip_boxes", false}});
    return {found[0], found[2], found[1], toFloat32(found[3])};
  }
  Tensor best = reduce("Max", scores, -1);
  Tensors kept = op.writer.addAll(
      "NonMaxSuppressionV4",
      {reshape(boxes, Integers{-1, 4}), reshape(best, Integers{-1}), most, overlap, leastScore},
      {{"pad_to_max_output_size", true}});
  Tensor isUsed = expand(emit("Less", {op.writer.add("Range", {0, most, 1}), kept[1]}), -1);
  auto pick = [&](Tensor all) {
    return emit("SelectV2", {isUsed, emit("GatherV2", {all, kept[0], 1}), 0.0});
  };
  // A box is listed once for each of its best classes.
  Tensors top = op.writer.addAll("TopKV2", {scores, classes});
  return {repeat(pick(boxes), 1, classes), reshape(pick(toFloat32(top[1])), Integers{1, -1}),
          reshape(pick(top[0]), Integers{1, -1}), expand(toFloat32(kept[1]), 0)};
}

/// The options are a struct of C.
static Tensors convertTransposeConvWithBias(SubgraphConverter &op) {
  struct Options {
    llvm::support::little32_t padding;
    llvm::support::little32_t strideWidth;
    llvm::support::little32_t strideHeight;
  };
  static constexpr int32_t kSamePadding = 1;
  if (op.op->customOptions.size() < sizeof(Options))
    return {op.writer.fail("its options are damaged")};
  const auto &options = *reinterpret_cast<const Options *>(op.op->customOptions.data());
  bool isSame = options.padding == kSamePadding;
  Integers strides = {1, options.strideHeight, options.strideWidth, 1};
  Tensor x = op.real(0);
  Tensor filter = transpose(op.real(1), Integers{1, 2, 0, 3});
  auto getOutputSize = [&](int64_t axis) {
    auto stride = static_cast<double>(strides[axis]);
    Tensor size = getSize(x, axis) * stride;
    return isSame ? size : size - stride + getSize(filter, axis - 1);
  };
  Tensor shape = listSizes({getSize(x, 0), getOutputSize(1), getOutputSize(2), getSize(filter, 2)});
  return {emit("Conv2DBackpropInput", {shape, filter, x},
               {{"strides", strides}, {"padding", StringRef(isSame ? "SAME" : "VALID")}}) +
          op.real(2)};
}

static Tensors convertCustom(SubgraphConverter &op) {
  StringRef name = op.op->customName;
  if (name.starts_with("Flex"))
    return convertSelectOp(op);
  if (name == "TFLite_Detection_PostProcess")
    return convertDetections(op);
  if (name == "Convolution2DTransposeBias")
    return convertTransposeConvWithBias(op);
  if (llvm::is_contained({"edgetpu-custom-op", "ethos-u", "NeutronGraph", "DISPATCH_OP"}, name))
    return {op.writer.fail("it holds machine code for an accelerator in the place of the model's operators; "
                           "name the file that it was compiled from")};
  return convertUnknown(op);
}

ArrayRef<OperatorRecord> getCustomOperators() {
  static const OperatorRecord kRecords[] = {{32, "CUSTOM", "", convertCustom}};
  return kRecords;
}

} // namespace sluice::tflite
