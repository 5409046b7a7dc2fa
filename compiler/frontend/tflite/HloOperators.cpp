// What the converter leaves of a JAX function: those of StableHLO's ops that LiteRT can run.
#include "compiler/frontend/tflite/Operators.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::tflite {

/// An option that is left out has `fallback` for each of `count` items.
static Tensor getList(SubgraphConverter &op, StringRef option, size_t count = 0, int64_t fallback = 0) {
  Integers numbers;
  for (auto number : cast<ArrayAttr>(op.options.get(option)).getAsRange<IntegerAttr>())
    numbers.push_back(number.getInt());
  return op.writer.addOperand(numbers.empty() ? Integers(count, fallback) : numbers, {});
}

static Tensor getIndices(SubgraphConverter &op) {
  return convert(op.stored(1), op.writer.builder.getI32Type());
}

static SmallVector<Setting> passOptions(const SubgraphConverter &op, ArrayRef<StringRef> names) {
  return llvm::map_to_vector(names, [&](StringRef name) { return Setting{name, op.options.get(name)}; });
}

static Tensors convertHloGather(SubgraphConverter &op) {
  return {emit("XlaGather", {op.aligned(0), getIndices(op), getList(op, "slice_sizes")},
               passOptions(op, {"offset_dims", "collapsed_slice_dims", "start_index_map", "index_vector_dim",
                                "indices_are_sorted"}))};
}

static Tensors convertHloScatter(SubgraphConverter &op) {
  FlatSymbolRefAttr body = op.parent.convertFunction(op.integer("body")).symbol;
  if (!body)
    return {};
  SmallVector<Setting> settings =
      passOptions(op, {"update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims",
                       "index_vector_dim", "indices_are_sorted"});
  settings.push_back({"update_computation", Attribute(body)});
  return {emit("XlaScatter", {op.stored(0), getIndices(op), op.stored(2)}, settings)};
}

static Tensors convertHloPad(SubgraphConverter &op) {
  return {emit("XlaPad", {op.aligned(0), reshape(op.aligned(1), Integers()), getList(op, "low"),
                          getList(op, "high"), getList(op, "interior")})};
}

static Tensors convertDilate(SubgraphConverter &op) {
  Tensor zeros = emit("ZerosLike", {op.stored(1)});
  return {
      emit("XlaPad", {op.aligned(0), reshape(op.aligned(2), Integers()), zeros, zeros, op.stored(1) - 1.0})};
}

static Tensors convertHloReduceWindow(SubgraphConverter &op) {
  FlatSymbolRefAttr body = op.parent.convertFunction(op.integer("body")).symbol;
  if (!body)
    return {};
  size_t rank = op.inputInfo(0).shape.size();
  return {
      emit("XlaReduceWindow",
           {op.stored(0), reshape(op.stored(1), Integers()), getList(op, "sizes"),
            getList(op, "strides", rank, 1), getList(op, "base_dilations", rank, 1),
            getList(op, "dilations", rank, 1), reshape(getList(op, "padding", 2 * rank), Integers{-1, 2})},
           {{"computation", Attribute(body)}})};
}

static Tensors convertReduceWindow(SubgraphConverter &op) {
  enum Input : uint8_t { Data, First, Sizes, Strides, Dilations };
  static constexpr StringLiteral kFunctions[] = {"AddV2",   "Mul",        "Minimum",
                                                 "Maximum", "LogicalAnd", "LogicalOr"};
  size_t function = op.integer("function") - 1;
  if (function >= std::size(kFunctions))
    return {op.writer.fail("its function is unknown")};
  Tensor x = op.real(Data);
  Tensors pair = op.writer.beginFunction({x.element(), x.element()});
  GraphWriter::Function body = op.writer.endFunction(emit(kFunctions[function], {pair[0], pair[1]}));
  Tensor ones = emit("OnesLike", {op.stored(Sizes)});
  return {emit("XlaReduceWindow",
               {x, reshape(op.real(First), Integers()), op.stored(Sizes), op.stored(Strides), ones,
                op.stored(Dilations), emit("ZerosLike", {emit("Pack", {ones, ones}, {{"axis", 1}})})},
               {{"computation", Attribute(FlatSymbolRefAttr::get(body.op))}})};
}

static Tensors convertHloAnd(SubgraphConverter &op) {
  return {
      emit(op.stored(0).element().isInteger(1) ? "LogicalAnd" : "BitwiseAnd", {op.stored(0), op.stored(1)})};
}

ArrayRef<OperatorRecord> getHloOperators() {
  static const OperatorRecord kRecords[] = {
      {.code = 163, .name = "STABLEHLO_ADD", .op = "AddV2"},
      {.code = 165, .name = "STABLEHLO_MULTIPLY", .op = "Mul"},
      {.code = 166, .name = "STABLEHLO_MAXIMUM", .op = "Maximum"},
      {176, "STABLEHLO_AND", "", convertHloAnd},
      {.code = 181, .name = "STABLEHLO_MINIMUM", .op = "Minimum"},
      {190, "STABLEHLO_SCATTER",
       "indices_are_sorted:bool update_window_dims:longs inserted_window_dims:longs "
       "scatter_dims_to_operand_dims:longs "
       "index_vector_dim:long unique_indices:bool body:int",
       convertHloScatter},
      {195, "STABLEHLO_PAD", "low:longs high:longs interior:longs", convertHloPad},
      {198, "STABLEHLO_REDUCE_WINDOW",
       "sizes:longs strides:longs base_dilations:longs dilations:longs padding:longs body:int",
       convertHloReduceWindow},
      {201, "STABLEHLO_GATHER",
       "offset_dims:longs collapsed_slice_dims:longs start_index_map:longs index_vector_dim:long "
       "slice_sizes:longs "
       "indices_are_sorted:bool",
       convertHloGather},
      {203, "DILATE", "", convertDilate},
      {205, "REDUCE_WINDOW", "function:int", convertReduceWindow},
  };
  return kRecords;
}

} // namespace sluice::tflite
