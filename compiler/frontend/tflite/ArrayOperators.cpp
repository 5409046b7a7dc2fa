// Operators on arrays whose inputs or options differ from those of TensorFlow's ops.
#include "compiler/frontend/tflite/Operators.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::tflite {

static Tensors convertConcatenation(SubgraphConverter &op) {
  Tensors parts = {op.aligned(0)};
  for (size_t input = 1; input < op.op->inputs.size(); ++input)
    parts.push_back(op.aligned(input));
  Tensor whole = concatenate(parts, op.integer("axis"));
  return {op.flag("activation") ? op.activate(dequantize(whole, op.outputInfo())) : whole};
}

/// It copies bytes, whatever the scales say. In old files the shape is an option, where `[0]` means a scalar.
static Tensors convertReshape(SubgraphConverter &op) {
  if (op.has(1) && op.inputInfo(1).shape.size() == 1)
    return {reshape(op.stored(0), op.stored(1))};
  Integers shape;
  for (auto size : cast<ArrayAttr>(op.options.get("new_shape")).getAsRange<IntegerAttr>())
    shape.push_back(size.getInt());
  return {reshape(op.stored(0), shape == Integers{0} ? Integers() : shape)};
}

/// Quantised weights may give floats.
static Tensor gather(SubgraphConverter &op, size_t table, size_t indices) {
  bool givesReals = op.getElement(op.outputInfo()).isFloat();
  return emit("GatherV2",
              {givesReals ? op.real(table) : op.aligned(table), op.stored(indices), op.integer("axis")},
              {{"batch_dims", op.integer("batch_dims")}});
}

static Tensors convertGather(SubgraphConverter &op) { return {gather(op, 0, 1)}; }
static Tensors convertEmbeddingLookup(SubgraphConverter &op) { return {gather(op, 1, 0)}; }

static Tensors convertStridedSlice(SubgraphConverter &op) {
  SmallVector<Setting> masks;
  for (StringRef mask : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"})
    masks.push_back({mask, op.integer(mask)});
  Tensor begin = op.stored(1);
  Tensor end = op.flag("offset") ? begin + op.stored(2) : op.stored(2);
  return {emit("StridedSlice", {op.aligned(0), begin, end, op.stored(3)}, masks)};
}

static Tensors convertMirrorPad(SubgraphConverter &op) {
  StringRef mode = op.flag("symmetric") ? "SYMMETRIC" : "REFLECT";
  return {emit("MirrorPad", {op.aligned(0), op.stored(1)}, {{"mode", mode}})};
}

static Tensors convertCast(SubgraphConverter &op) {
  return {convert(op.stored(0), op.getElement(op.outputInfo()))};
}

static Tensor emitWithOutputType(SubgraphConverter &op, StringRef kind, StringRef attribute) {
  return emit(kind, {op.stored(0)}, {{attribute, op.getElement(op.outputInfo())}});
}

static Tensors convertBitcast(SubgraphConverter &op) { return {emitWithOutputType(op, "Bitcast", "type")}; }
static Tensors convertImag(SubgraphConverter &op) { return {emitWithOutputType(op, "Imag", "Tout")}; }
static Tensors convertReal(SubgraphConverter &op) { return {emitWithOutputType(op, "Real", "Tout")}; }
static Tensors convertMagnitude(SubgraphConverter &op) {
  return {emitWithOutputType(op, "ComplexAbs", "Tout")};
}

static Tensor emitRandom(SubgraphConverter &op, StringRef kind) {
  return emit(kind, {op.stored(0)},
              {{"dtype", op.getElement(op.outputInfo())},
               {"seed", op.integer("seed")},
               {"seed2", op.integer("seed2")}});
}

static Tensors convertNormal(SubgraphConverter &op) { return {emitRandom(op, "RandomStandardNormal")}; }
static Tensors convertUniform(SubgraphConverter &op) { return {emitRandom(op, "RandomUniform")}; }

static Tensors suppress(SubgraphConverter &op, StringRef kind) {
  return op.writer.addAll(kind, llvm::to_vector_of<Operand>(op.allStored()),
                          {{"pad_to_max_output_size", true}});
}

static Tensors convertSuppressionV4(SubgraphConverter &op) { return suppress(op, "NonMaxSuppressionV4"); }
static Tensors convertSuppressionV5(SubgraphConverter &op) { return suppress(op, "NonMaxSuppressionV5"); }

ArrayRef<OperatorRecord> getArrayOperators() {
  static const OperatorRecord kRecords[] = {
      {2, "CONCATENATION", "axis:int activation:byte", convertConcatenation},
      {7, "EMBEDDING_LOOKUP", "", convertEmbeddingLookup},
      {22, "RESHAPE", "new_shape:ints", convertReshape},
      {36, "GATHER", "axis:int batch_dims:int", convertGather},
      {45, "STRIDED_SLICE",
       "begin_mask:int end_mask:int ellipsis_mask:int new_axis_mask:int shrink_axis_mask:int offset:bool",
       convertStridedSlice},
      {53, "CAST", "", convertCast},
      {100, "MIRROR_PAD", "symmetric:byte", convertMirrorPad},
      {120, "NON_MAX_SUPPRESSION_V4", "", convertSuppressionV4},
      {121, "NON_MAX_SUPPRESSION_V5", "", convertSuppressionV5},
      {133, "IMAG", "", convertImag},
      {134, "REAL", "", convertReal},
      {135, "COMPLEX_ABS", "", convertMagnitude},
      {146, "RANDOM_STANDARD_NORMAL", "seed:long seed2:long", convertNormal},
      {148, "RANDOM_UNIFORM", "seed:long seed2:long", convertUniform},
      {159, "BITCAST", "", convertBitcast},
  };
  return kRecords;
}

} // namespace sluice::tflite
