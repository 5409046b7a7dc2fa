// The functions among the layers that compute, and the means to find any by its name.
#include "compiler/frontend/keras/layers/Application.h"

#include "llvm/ADT/StringExtras.h"

#include <numbers>

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static Operand getAxes(const Application &f, size_t position = 1) {
  Config axes = f.literal({"axis"}, position);
  return axes ? Operand(axes.integers()) : countTo(emit("Rank", {f.first()}));
}

static Tensor applyReduction(const Application &f, StringRef op, Tensor x) {
  x = op == "Any" || op == "All" ? convert(x, f.call.writer.builder.getI1Type()) : x;
  return reduce(op, x, getAxes(f), f.literal({"keepdims"}, 2).flag());
}

static Tensor computeVariance(const Application &f) {
  Tensor centered = f.first() - reduce("Mean", f.first(), getAxes(f), /*keepsAxes=*/true);
  return applyReduction(f, "Mean", centered * centered);
}

static Tensors applyLogSumExp(const Application &f) {
  Tensor peak = emit("StopGradient", {reduce("Max", f.first(), getAxes(f), /*keepsAxes=*/true)});
  peak = emit("SelectV2", {emit("IsFinite", {peak}), peak, 0.0});
  Tensor sum = applyReduction(f, "Sum", emit("Exp", {f.first() - peak}));
  return {emit("Log", {sum}) + reshape(peak, emit("Shape", {sum}))};
}

/// Keras's flattens where TensorFlow's takes the first axis, and their types differ.
static Tensor findExtreme(const Application &f, StringRef op) {
  Builder &builder = f.call.writer.builder;
  Config axis = f.literal({"axis"}, 1);
  bool isOwn = f.call.layer.isOperation;
  Type given = parseElement(f.literal({"output_type"}, SIZE_MAX), builder.getContext());
  Tensor places = emit(op, {isOwn && !axis ? reshape(f.first(), Integers{-1}) : f.first(), axis.integer()},
                       {{"output_type", given ? given : builder.getIntegerType(isOwn ? 32 : 64)}});
  return axis && f.literal({"keepdims"}, 2).flag() ? expand(places, axis.integer()) : places;
}

static Tensor accumulate(const Application &f, StringRef op) {
  Config axis = f.literal({"axis"}, 1);
  Tensor x = f.call.layer.isOperation && !axis ? reshape(f.first(), Integers{-1}) : f.first();
  return emit(op, {x, axis.integer()},
              {{"exclusive", f.literal({"exclusive"}, SIZE_MAX).flag()},
               {"reverse", f.literal({"reverse"}, SIZE_MAX).flag()}});
}

/// Keras's epsilon bounds the norm, and TensorFlow's its square.
static Tensors applyNormalize(const Application &f) {
  if (f.literal({"order"}, 2).integer(2) != 2)
    return {f.call.fail("only the Euclidean norm is supported")};
  Config epsilon = f.literal({"epsilon"}, SIZE_MAX);
  double least = f.call.layer.isOperation ? std::pow(epsilon.number(1e-7), 2) : epsilon.number(1e-12);
  Tensor x = f.first();
  return {x *
          emit("Rsqrt", {emit("Maximum", {reduce("Sum", x * x, getAxes(f), /*keepsAxes=*/true), least})})};
}

static Tensors applyEinsum(const Application &f) {
  SmallVector<Operand> operands;
  for (const Masked &input : f.call.inputs)
    operands.emplace_back(convert(input.tensor, f.findElement()));
  return {f.call.writer.add("Einsum", operands, {{"equation", f.literal({"subscripts"}, SIZE_MAX).text()}})};
}

static Tensors applyCast(const Application &f) {
  Type element = parseElement(f.literal({"dtype"}, 1), f.call.writer.builder.getContext());
  return {element ? convert(f.first(), element) : f.call.fail("its type is not supported")};
}

static Tensors applyMatmul(const Application &f) {
  return {emit(
      "BatchMatMulV2", {f.first(), f.second()},
      {{"adj_x", f.literal({"transpose_a"}, 2).flag()}, {"adj_y", f.literal({"transpose_b"}, 3).flag()}})};
}

static Tensors applyClip(const Application &f) {
  Tensor least = f.toTensor(f.find({"x_min", "clip_value_min"}, 1), f.findElement());
  Tensor most = f.toTensor(f.find({"x_max", "clip_value_max"}, 2), f.findElement());
  return {emit("Minimum", {emit("Maximum", {f.first(), least}), most})};
}

static Tensors applyWhere(const Application &f) {
  Tensor condition = f.toTensor(f.find({"condition"}, 0), f.call.writer.builder.getI1Type());
  return {emit("SelectV2", {condition, f.toTensor(f.find({"x1", "x"}, 1), f.findElement()),
                            f.toTensor(f.find({"x2", "y"}, 2), f.findElement())})};
}

/// TensorFlow's take the last axis if they are given none, and Keras's all.
static Tensor applySoftmaxFunction(const Application &f, bool takesLogarithm) {
  Config axis = f.literal({"axis"}, 1);
  if (axis.integer(f.call.layer.isOperation ? 0 : -1) == -1)
    return emit(takesLogarithm ? "LogSoftmax" : "Softmax", {f.first()});
  Tensor shifted =
      f.first() - emit("StopGradient", {reduce("Max", f.first(), getAxes(f), /*keepsAxes=*/true)});
  Tensor powers = emit("Exp", {shifted});
  Tensor sum = reduce("Sum", powers, getAxes(f), /*keepsAxes=*/true);
  return takesLogarithm ? shifted - emit("Log", {sum}) : powers / sum;
}

static Tensors applyRound(const Application &f) {
  double scale = std::pow(10, f.literal({"decimals"}, 1).number());
  return {emit("Round", {f.first() * scale}) / scale};
}

static const llvm::StringMap<Function> &getFunctions() {
  using F = const Application &;
  static const llvm::StringMap<Function> kFunctions = {
      {"argmax", [](F f) -> Tensors { return {findExtreme(f, "ArgMax")}; }},
      {"argmin", [](F f) -> Tensors { return {findExtreme(f, "ArgMin")}; }},
      {"cast", applyCast},
      {"clip", applyClip},
      {"cumprod", [](F f) -> Tensors { return {accumulate(f, "Cumprod")}; }},
      {"cumsum", [](F f) -> Tensors { return {accumulate(f, "Cumsum")}; }},
      {"einsum", applyEinsum},
      {"gelu", [](F f) -> Tensors { return {gelu(f.first(), f.literal({"approximate"}, 1).flag())}; }},
      {"leaky_relu",
       [](F f) -> Tensors {
         return {emit("LeakyRelu", {f.first()},
                      {{"alpha", f.literal({"negative_slope", "alpha"}, 1).number(0.2)}})};
       }},
      {"log10", [](F f) -> Tensors { return {emit("Log", {f.first()}) * std::numbers::log10e}; }},
      {"log2", [](F f) -> Tensors { return {emit("Log", {f.first()}) * std::numbers::log2e}; }},
      {"log_softmax", [](F f) -> Tensors { return {applySoftmaxFunction(f, /*takesLogarithm=*/true)}; }},
      {"logsumexp", applyLogSumExp},
      {"matmul", applyMatmul},
      {"normalize", applyNormalize},
      {"round", applyRound},
      {"softmax", [](F f) -> Tensors { return {applySoftmaxFunction(f, /*takesLogarithm=*/false)}; }},
      {"std", [](F f) -> Tensors { return {emit("Sqrt", {computeVariance(f)})}; }},
      {"var", [](F f) -> Tensors { return {computeVariance(f)}; }},
      {"where", applyWhere},
  };
  return kFunctions;
}

static const llvm::StringMap<StringRef> &getUnaryOps() {
  static const llvm::StringMap<StringRef> kOps = {{"absolute", "Abs"},
                                                  {"arccos", "Acos"},
                                                  {"arccosh", "Acosh"},
                                                  {"arcsin", "Asin"},
                                                  {"arcsinh", "Asinh"},
                                                  {"arctan", "Atan"},
                                                  {"arctanh", "Atanh"},
                                                  {"ceil", "Ceil"},
                                                  {"cos", "Cos"},
                                                  {"convert_to_tensor", "Identity"},
                                                  {"cosh", "Cosh"},
                                                  {"erf", "Erf"},
                                                  {"erfc", "Erfc"},
                                                  {"expm1", "Expm1"},
                                                  {"exp", "Exp"},
                                                  {"floor", "Floor"},
                                                  {"identity", "Identity"},
                                                  {"isfinite", "IsFinite"},
                                                  {"isinf", "IsInf"},
                                                  {"isnan", "IsNan"},
                                                  {"log", "Log"},
                                                  {"log1p", "Log1p"},
                                                  {"logical_not", "LogicalNot"},
                                                  {"negative", "Neg"},
                                                  {"ones_like", "OnesLike"},
                                                  {"reciprocal", "Reciprocal"},
                                                  {"rsqrt", "Rsqrt"},
                                                  {"sign", "Sign"},
                                                  {"sin", "Sin"},
                                                  {"sinh", "Sinh"},
                                                  {"sqrt", "Sqrt"},
                                                  {"square", "Square"},
                                                  {"stop_gradient", "StopGradient"},
                                                  {"tan", "Tan"},
                                                  {"zeros_like", "ZerosLike"}};
  return kOps;
}

static const llvm::StringMap<StringRef> &getBinaryOps() {
  static const llvm::StringMap<StringRef> kOps = {{"add", "AddV2"},
                                                  {"arctan2", "Atan2"},
                                                  {"divide", "RealDiv"},
                                                  {"divide_no_nan", "DivNoNan"},
                                                  {"equal", "Equal"},
                                                  {"floor_divide", "FloorDiv"},
                                                  {"greater", "Greater"},
                                                  {"greater_equal", "GreaterEqual"},
                                                  {"less", "Less"},
                                                  {"less_equal", "LessEqual"},
                                                  {"logical_and", "LogicalAnd"},
                                                  {"logical_or", "LogicalOr"},
                                                  {"maximum", "Maximum"},
                                                  {"minimum", "Minimum"},
                                                  {"mod", "FloorMod"},
                                                  {"multiply", "Mul"},
                                                  {"not_equal", "NotEqual"},
                                                  {"power", "Pow"},
                                                  {"squared_difference", "SquaredDifference"},
                                                  {"subtract", "Sub"}};
  return kOps;
}

static const llvm::StringMap<StringRef> &getReductions() {
  static const llvm::StringMap<StringRef> kOps = {{"all", "All"},   {"any", "Any"}, {"max", "Max"},
                                                  {"mean", "Mean"}, {"min", "Min"}, {"prod", "Prod"},
                                                  {"sum", "Sum"}};
  return kOps;
}

/// The name that `keras.ops` has for the function.
static std::string getFunctionName(const Layer &layer) {
  static const llvm::StringMap<StringRef> kSynonyms = {{"abs", "absolute"},
                                                       {"clip_by_value", "clip"},
                                                       {"concat", "concatenate"},
                                                       {"eq", "equal"},
                                                       {"floordiv", "floor_divide"},
                                                       {"getitem", "get_item"},
                                                       {"ne", "not_equal"},
                                                       {"pow", "power"},
                                                       {"true_divide", "divide"},
                                                       {"amax", "max"},
                                                       {"amin", "min"},
                                                       {"acos", "arccos"},
                                                       {"asin", "arcsin"},
                                                       {"atan", "arctan"},
                                                       {"bias_add", "add"},
                                                       {"gather", "take"},
                                                       {"is_nan", "isnan"},
                                                       {"l2_normalize", "normalize"},
                                                       {"reverse", "flip"},
                                                       {"variance", "var"},
                                                       {"truediv", "divide"}};
  std::string name = llvm::convertToSnakeFromCamelCase(layer.kind);
  if (!layer.isOperation) {
    StringRef path = layer.config["function"].text();
    path = path.substr(path.rfind('.') + 1);
    path.consume_front("reduce_");
    name = path;
  }
  return kSynonyms.contains(name) ? kSynonyms.lookup(name).str() : name;
}

static Tensors applyByName(const Application &f) {
  Call &call = f.call;
  std::string name = getFunctionName(call.layer);
  if (Function function = getFunctions().lookup(name))
    return function(f);
  if (Function function = getArrayFunctions().lookup(name))
    return function(f);
  if (StringRef op = getUnaryOps().lookup(name); !op.empty())
    return {emit(op, {f.first()})};
  if (StringRef op = getReductions().lookup(name); !op.empty())
    return {applyReduction(f, op, f.first())};
  if (StringRef op = getBinaryOps().lookup(name); !op.empty()) {
    auto promote = [&](Tensor x) {
      return op == "RealDiv" && !x.element().isFloat() ? convert(x, call.element) : x;
    };
    return {emit(op, {promote(f.first()), promote(f.second())})};
  }
  // An activation with an option has other than its usual meaning.
  bool hasOptions = false;
  for (auto [option, usual] :
       {std::pair("alpha", 1.0), {"beta", 1}, {"threshold", 0.5}, {"axis", -1}, {"b", 4}})
    hasOptions |= f.literal(StringRef(option), SIZE_MAX).number(usual) != usual;
  Tensor activated = hasOptions ? Tensor() : applyActivation(name, f.first(), call.network);
  return {activated ? activated : call.fail("the function '" + name + "' is not supported")};
}

static Tensors applyFunction(Call &call) {
  Application application{call};
  Tensors results = applyByName(application);
  application.refuseUnread();
  return results;
}

std::vector<StringRef> listFunctions() {
  std::vector<StringRef> names;
  llvm::append_range(names, getFunctions().keys());
  llvm::append_range(names, getArrayFunctions().keys());
  for (const llvm::StringMap<StringRef> *ops : {&getUnaryOps(), &getBinaryOps(), &getReductions()})
    llvm::append_range(names, ops->keys());
  llvm::sort(names);
  return names;
}

const LayerRecord &getOperationRecord() {
  static const LayerRecord kRecord = {"keras.ops", applyFunction};
  return kRecord;
}

ArrayRef<LayerRecord> getOperationLayers() {
  static const LayerRecord kRecords[] = {{"SlicingOpLambda", applyFunction}, {"TFOpLambda", applyFunction}};
  return kRecords;
}

} // namespace sluice::keras
