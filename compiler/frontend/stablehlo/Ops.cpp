// The node for each of StableHLO's ops.
#include "compiler/frontend/stablehlo/Converter.h"
#include "compiler/frontend/stablehlo/Reader.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::stablehlo {

using Values = BodyConverter::Values;

/// The op that takes the same operands and attributes. Empty if there is none.
static StringRef findTwin(StringRef kind, bool givesBools) {
  static const llvm::StringMap<StringRef> kTwins = {
      {"abs", "Abs"},
      {"add", "AddV2"},
      {"and", "BitwiseAnd"},
      {"atan2", "Atan2"},
      {"cbrt", "_CubeRoot"},
      {"ceil", "Ceil"},
      {"cosine", "Cos"},
      {"count_leading_zeros", "_CountLeadingZeros"},
      {"divide", "Div"},
      {"dynamic_broadcast_in_dim", "_BroadcastInDim"},
      {"dynamic_pad", "XlaPad"},
      {"dynamic_reshape", "Reshape"},
      {"exponential", "Exp"},
      {"exponential_minus_one", "Expm1"},
      {"floor", "Floor"},
      {"is_finite", "IsFinite"},
      {"log", "Log"},
      {"log_plus_one", "Log1p"},
      {"logistic", "Sigmoid"},
      {"maximum", "Maximum"},
      {"minimum", "Minimum"},
      {"multiply", "Mul"},
      {"negate", "Neg"},
      {"not", "Invert"},
      {"or", "BitwiseOr"},
      {"power", "Pow"},
      {"real_dynamic_slice", "StridedSlice"},
      {"reduce_precision", "XlaReducePrecision"},
      {"remainder", "TruncateMod"},
      {"round_nearest_afz", "_RoundAway"},
      {"round_nearest_even", "Round"},
      {"rsqrt", "Rsqrt"},
      {"select", "SelectV2"},
      {"shift_left", "LeftShift"},
      {"sign", "Sign"},
      {"sine", "Sin"},
      {"sqrt", "Sqrt"},
      {"subtract", "Sub"},
      {"tan", "Tan"},
      {"tanh", "Tanh"},
      {"xor", "BitwiseXor"},
  };
  if (givesBools && (kind == "add" || kind == "multiply"))
    return kind == "add" ? "LogicalOr" : "LogicalAnd";
  return kTwins.lookup(kind);
}

static NamedAttribute resultTypeAs(BodyConverter &body, StringRef name) {
  return {name, TypeAttr::get(body.resultType().getElementType())};
}

static Value getStaticShape(BodyConverter &body) {
  if (!body.resultType().hasStaticShape())
    body.fail("the result must have a static shape");
  return body.addIntegers(body.resultType().getShape());
}

static Value castBits(BodyConverter &body, Value value, Type element) {
  return graph::getElement(value) == element ? value
                                             : body.add("Bitcast", value, {{"type", TypeAttr::get(element)}});
}

//===-- Element-wise --===//

static Values convertCompare(BodyConverter &body) {
  StringRef kind = llvm::StringSwitch<StringRef>(body.text("comparison_direction"))
                       .Case("EQ", "Equal")
                       .Case("NE", "NotEqual")
                       .Case("GE", "GreaterEqual")
                       .Case("GT", "Greater")
                       .Case("LE", "LessEqual")
                       .Default("Less");
  Values sides = {body.operand(0), body.operand(1)};
  auto order = body.op->getAttrOfType<StringAttr>("compare_type");
  if (order && order.getValue() == "TOTALORDER")
    for (Value &side : sides)
      side = body.add("_TotalOrder", side);
  return body.addAll(kind, sides);
}

/// TensorFlow's shift goes by the type's sign.
template <bool isArithmetic>
static Values convertShiftRight(BodyConverter &body) {
  auto type = dyn_cast<IntegerType>(body.resultType().getElementType());
  if (!type)
    return body.fail("it needs integers");
  Type as = IntegerType::get(type.getContext(), type.getWidth(),
                             isArithmetic ? IntegerType::Signless : IntegerType::Unsigned);
  Value shifted =
      body.add("RightShift", {castBits(body, body.operand(0), as), castBits(body, body.operand(1), as)});
  return {castBits(body, shifted, type)};
}

static Values convertClamp(BodyConverter &body) {
  return body.addAll("Minimum", {body.add("Maximum", {body.operand(1), body.operand(0)}), body.operand(2)});
}

static Values convertWithResultType(BodyConverter &body, StringRef kind) {
  return body.addAll(kind, body.operands(), resultTypeAs(body, "Tout"));
}

//===-- Moving data --===//

static Values convertBroadcast(BodyConverter &body) {
  // The functions of reductions and sorts hold such ops, but have to work on any shape.
  if (body.resultType().getRank() == 0)
    return {body.operand(0)};
  return body.addAll("_BroadcastInDim", {body.operand(0), getStaticShape(body)});
}

static Values convertReshape(BodyConverter &body) {
  if (body.resultType() == body.operandType())
    return {body.operand(0)};
  return body.addAll("Reshape", {body.operand(0), getStaticShape(body)});
}

static Value packStarts(BodyConverter &body, size_t first) {
  Values starts = body.operands(first);
  return starts.empty() ? body.addIntegers({})
                        : body.convert(body.add("Pack", starts), body.builder.getI64Type());
}

static Values convertDynamicSlice(BodyConverter &body) {
  return body.addAll("XlaDynamicSlice", {body.operand(0), packStarts(body, 1), body.list("slice_sizes")});
}

static Values convertDynamicUpdateSlice(BodyConverter &body) {
  return body.addAll("XlaDynamicUpdateSlice", {body.operand(0), body.operand(1), packStarts(body, 2)});
}

static Values convertConcatenate(BodyConverter &body) {
  Values inputs = body.operands();
  inputs.push_back(body.addInteger(body.integer("dimension")));
  return body.addAll("ConcatV2", inputs);
}

static Values convertPad(BodyConverter &body) {
  return body.addAll("XlaPad", {body.operand(0), body.operand(1), body.list("edge_padding_low"),
                                body.list("edge_padding_high"), body.list("interior_padding")});
}

static Values convertSlice(BodyConverter &body) {
  return body.addAll("StridedSlice", {body.operand(0), body.list("start_indices"), body.list("limit_indices"),
                                      body.list("strides")});
}

static Values convertDimensionSize(BodyConverter &body) {
  return body.addAll("GatherV2", {body.add("Shape", body.operand(0)),
                                  body.addInteger(body.integer("dimension")), body.addInteger(0)});
}

static Values convertGather(BodyConverter &body, Value sizes) {
  Value indices = body.operand(1);
  // Small indices may not hold the sizes.
  if (graph::getElement(indices).isIntOrFloat() && graph::getElement(indices).getIntOrFloatBitWidth() < 32)
    indices = body.convert(indices, body.builder.getI32Type());
  return body.addAll("XlaGather",
                     {body.operand(0), indices, body.convert(sizes, graph::getElement(indices))});
}

static Values convertScatter(BodyConverter &body) {
  if (body.op->getNumOperands() != 3)
    return convertUnknown(body, "stablehlo.scatter of several tensors");
  Type element = body.resultType().getElementType();
  return body.addAll(
      "XlaScatter",
      {body.convert(body.operand(0), element), body.operand(1), body.convert(body.operand(2), element)},
      {{"update_computation", body.computation()}});
}

//===-- Reductions and contractions --===//

/// The tensors and then their first values, which may all be narrower than the results.
static Values getReduced(BodyConverter &body) {
  Values inputs = body.operands();
  if (inputs.size() != size_t{2} * body.op->getNumResults())
    return body.fail("the number of operands is wrong");
  for (auto [index, input] : llvm::enumerate(inputs))
    input = body.convert(input, body.resultType(index % body.op->getNumResults()).getElementType());
  return inputs;
}

static Values convertReduce(BodyConverter &body) {
  return body.addAll("XlaVariadicReduceV2", getReduced(body),
                     {{"dimensions_to_reduce", body.builder.getI64ArrayAttr(body.integers("dimensions"))},
                      {"reducer", body.computation()}});
}

static Values convertReduceWindow(BodyConverter &body) {
  Values inputs = getReduced(body);
  for (StringRef name :
       {"window_dimensions", "window_strides", "base_dilations", "window_dilations", "padding"})
    inputs.push_back(body.list(name));
  return body.addAll("_VariadicReduceWindow", inputs, {{"computation", body.computation()}});
}

static Values convertSelectAndScatter(BodyConverter &body) {
  return body.addAll("XlaSelectAndScatter",
                     {body.operand(0), body.list("window_dimensions"), body.list("window_strides"),
                      body.list("padding"), body.operand(1), body.operand(2)},
                     {{"select", body.computation(0)}, {"scatter", body.computation(1)}});
}

static Values convertSort(BodyConverter &body) {
  Values inputs = body.operands();
  inputs.push_back(body.addInteger(static_cast<int32_t>(body.integer("dimension")), 32));
  return body.addAll("XlaVariadicSort", inputs, {{"comparator", body.computation()}});
}

static Values convertConvolution(BodyConverter &body, Value padding) {
  SmallVector<int64_t> reversed;
  for (auto [axis, reverses] :
       llvm::zip(body.integers("kernel_spatial_dimensions"), body.integers("window_reversal")))
    if (reverses != 0)
      reversed.push_back(axis);
  Value filter = body.operand(1);
  if (!reversed.empty())
    filter = body.add("ReverseV2", {filter, body.addIntegers(reversed)});
  return body.addAll("XlaConvV2",
                     {body.operand(0), filter, body.list("window_strides"),
                      body.convert(padding, body.builder.getI64Type()), body.list("lhs_dilation"),
                      body.list("rhs_dilation"), body.addInteger(body.integer("feature_group_count"))},
                     resultTypeAs(body, "preferred_element_type"));
}

//===-- Signals, matrices and random numbers --===//

static Values convertFft(BodyConverter &body) {
  SmallVector<int64_t> lengths = body.integers("fft_length");
  StringRef type = body.text("fft_type");
  std::string kind = (type + (lengths.size() == 1 ? Twine() : Twine(lengths.size()) + "D")).str();
  if (!type.ends_with("FFT") || !body.module.signatures.find(kind))
    return body.fail("it must go over one to three axes");
  if (!type.contains('R'))
    return body.addAll(kind, body.operand(0));
  return body.addAll(kind,
                     {body.operand(0), body.convert(body.addIntegers(lengths), body.builder.getI32Type())},
                     resultTypeAs(body, type == "RFFT" ? "Tcomplex" : "Treal"));
}

static Value transposeIf(bool transposes, BodyConverter &body, Value matrices) {
  auto order = llvm::to_vector(llvm::seq(body.resultType().getRank()));
  if (!transposes || order.size() < 2)
    return matrices;
  std::swap(order.back(), order[order.size() - 2]);
  return body.add("Transpose", {matrices, body.addIntegers(order)});
}

static Values convertCholesky(BodyConverter &body) {
  bool isUpper = body.integer("lower") == 0;
  return {transposeIf(isUpper, body, body.add("Cholesky", transposeIf(isUpper, body, body.operand(0))))};
}

/// X A = B is solved as its transpose.
static Values convertTriangularSolve(BodyConverter &body) {
  Value a = body.operand(0);
  if (body.integer("unit_diagonal") != 0)
    a = body.add("MatrixSetDiag", {a, body.add("OnesLike", body.add("MatrixDiagPart", a))});
  if (body.text("transpose_a") == "ADJOINT" && isa<ComplexType>(graph::getElement(a)))
    a = body.add("Conj", a);
  bool isOnRight = body.integer("left_side") == 0;
  bool transposes = isOnRight == (body.text("transpose_a") == "NO_TRANSPOSE");
  Value x = body.add("MatrixTriangularSolve",
                     {transposeIf(transposes, body, a), transposeIf(isOnRight, body, body.operand(1))},
                     {{"lower", body.builder.getBoolAttr((body.integer("lower") != 0) != transposes)}});
  return {transposeIf(isOnRight, body, x)};
}

static Values convertRandomBits(BodyConverter &body) {
  constexpr int64_t kPhilox = 1;
  constexpr int64_t kThreeFry = 2;
  RankedTensorType bits = body.resultType(1);
  Value algorithm = body.addInteger(body.text("rng_algorithm") == "THREE_FRY" ? kThreeFry : kPhilox, 32);
  return body.addAll("XlaRngBitGenerator", {algorithm, body.operand(0), body.addIntegers(bits.getShape())},
                     {{"dtype", TypeAttr::get(bits.getElementType())}});
}

static Values convertConstant(BodyConverter &body) {
  auto value = body.op->getAttrOfType<ElementsAttr>("value");
  if (!isa_and_nonnull<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(value))
    return body.fail("it has no value");
  return {body.addConstant(value)};
}

static Values makeToken(BodyConverter &body) {
  return {body.addConstant(graph::makeScalar(body.builder.getBoolAttr(false)))};
}

Values convertOp(BodyConverter &body) {
  using Body = BodyConverter;
  static const llvm::StringMap<Values (*)(Body &)> kConverters = {
      {"after_all", makeToken},
      {"bitcast_convert",
       [](Body &body) -> Values {
         return {castBits(body, body.operand(0), body.resultType().getElementType())};
       }},
      {"broadcast_in_dim", convertBroadcast},
      {"call", [](Body &body) { return convertCall(body, body.text("callee")); }},
      {"case", convertBranch},
      {"cholesky", convertCholesky},
      {"clamp", convertClamp},
      {"compare", convertCompare},
      {"complex", [](Body &body) { return convertWithResultType(body, "Complex"); }},
      {"composite", convertComposite},
      {"concatenate", convertConcatenate},
      {"constant", convertConstant},
      {"convert",
       [](Body &body) -> Values {
         return {body.convert(body.operand(0), body.resultType().getElementType())};
       }},
      {"convolution", [](Body &body) { return convertConvolution(body, body.list("padding")); }},
      {"create_token", makeToken},
      {"custom_call", convertCustomCall},
      {"dot_general",
       [](Body &body) {
         return body.addAll("XlaDotV2", body.operands(), resultTypeAs(body, "preferred_element_type"));
       }},
      {"dynamic_conv", [](Body &body) { return convertConvolution(body, body.operand(2)); }},
      {"dynamic_gather", [](Body &body) { return convertGather(body, body.operand(2)); }},
      {"dynamic_iota",
       [](Body &body) { return body.addAll("_Iota", body.operand(0), resultTypeAs(body, "dtype")); }},
      {"dynamic_slice", convertDynamicSlice},
      {"dynamic_update_slice", convertDynamicUpdateSlice},
      {"fft", convertFft},
      {"gather", [](Body &body) { return convertGather(body, body.list("slice_sizes")); }},
      {"get_dimension_size", convertDimensionSize},
      {"if", convertBranch},
      {"imag", [](Body &body) { return convertWithResultType(body, "Imag"); }},
      {"iota",
       [](Body &body) { return body.addAll("_Iota", getStaticShape(body), resultTypeAs(body, "dtype")); }},
      {"optimization_barrier", [](Body &body) { return body.operands(); }},
      {"pad", convertPad},
      {"popcnt",
       [](Body &body) -> Values {
         return {
             body.convert(body.add("PopulationCount", body.operand(0)), body.resultType().getElementType())};
       }},
      {"real", [](Body &body) { return convertWithResultType(body, "Real"); }},
      {"reduce", convertReduce},
      {"reduce_window", convertReduceWindow},
      {"reshape", convertReshape},
      {"reverse",
       [](Body &body) { return body.addAll("ReverseV2", {body.operand(0), body.list("dimensions")}); }},
      {"rng_bit_generator", convertRandomBits},
      {"scatter", convertScatter},
      {"select_and_scatter", convertSelectAndScatter},
      {"shift_right_arithmetic", convertShiftRight<true>},
      {"shift_right_logical", convertShiftRight<false>},
      {"slice", convertSlice},
      {"sort", convertSort},
      {"transpose",
       [](Body &body) { return body.addAll("Transpose", {body.operand(0), body.list("permutation")}); }},
      {"triangular_solve", convertTriangularSolve},
      {"while", convertWhile},
  };
  StringRef kind = getKind(body.op);
  if (auto *converter = kConverters.lookup(kind))
    return converter(body);
  if (kind == "abs" && isa<ComplexType>(body.operandType().getElementType()))
    return convertWithResultType(body, "ComplexAbs");
  StringRef twin =
      findTwin(kind, body.op->getNumResults() == 1 && body.resultType().getElementType().isInteger(1));
  return twin.empty() ? convertUnknown(body, "stablehlo." + kind) : body.addAll(twin, body.operands());
}

} // namespace sluice::stablehlo
