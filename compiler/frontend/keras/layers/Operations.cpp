// Functions that appear as layers: those of `keras.ops`, and TensorFlow's in Keras 2.
#include "compiler/frontend/keras/Call.h"

#include "llvm/ADT/StringExtras.h"

#include <numeric>

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

namespace {
/// The arguments of a function, which Keras 3 puts partly among the options.
struct Application {
  Argument find(ArrayRef<StringRef> names, size_t position) const;
  Config literal(ArrayRef<StringRef> names, size_t position) const { return find(names, position).literal; }
  /// A literal gets the type `element`.
  Tensor toTensor(const Argument &argument, Type element) const;
  Tensor first() const { return toTensor(find({"x", "x1", "input", "tensor"}, 0), findElement()); }
  Tensor second() const { return toTensor(find({"y", "x2", "b"}, 1), findElement()); }
  Tensor sizes(ArrayRef<StringRef> names, size_t position) const {
    return toTensor(find(names, position), call.writer.builder.getI32Type());
  }
  Tensors list() const;
  /// That of the tensors among the arguments, where floats win.
  Type findElement() const;
  /// An option that has not been asked for would change the result unnoticed.
  void refuseUnread() const;

  Call &call;
  mutable llvm::StringSet<> asked = {"name"};
};

using Function = Tensors (*)(const Application &);
} // namespace

Argument Application::find(ArrayRef<StringRef> names, size_t position) const {
  asked.insert_range(names);
  for (StringRef name : names)
    if (call.layer.isOperation && call.config[name])
      return {.literal = call.config[name]};
  for (StringRef name : names)
    if (const Argument &given = call.argument(name, position);
        given.value.tensor || given.literal || !given.items.empty())
      return given;
  return {};
}

void Application::refuseUnread() const {
  auto check = [&](StringRef name, Config value) {
    bool isPolicy = name == "dtype" && value.isObject();
    if (value && !isPolicy && (!value.isFlag() || value.flag()) && !asked.contains(name))
      call.fail("its argument '" + name + "' is not supported");
  };
  for (const auto &[name, argument] : call.arguments.named)
    check(name, argument.literal);
  for (StringRef name : call.layer.isOperation ? call.config.keys() : SmallVector<StringRef>())
    check(name, call.config[name]);
}

Type Application::findElement() const {
  Outputs tensors = call.inputs;
  for (const Argument &argument : llvm::make_second_range(call.arguments.named))
    tensors.append(listTensors(argument));
  for (const Masked &tensor : tensors)
    if (tensor.tensor.element().isFloat())
      return tensor.tensor.element();
  auto isFraction = [](const Argument &argument) { return std::fmod(argument.literal.number(), 1) != 0; };
  return tensors.empty() || llvm::any_of(call.arguments.positional, isFraction)
             ? call.element
             : tensors.back().tensor.element();
}

Tensor Application::toTensor(const Argument &argument, Type element) const {
  if (argument.value.tensor)
    return convert(argument.value.tensor, element);
  if (!listTensors(argument).empty())
    return emit("Pack", llvm::map_to_vector(argument.items, [&](const Argument &item) {
                  return Operand(toTensor(item, element));
                }));
  bool isTensor = argument.literal["class_name"].text() == "__tensor__";
  return makeLiteral(call.writer, isTensor ? argument.literal["config"]["value"] : argument.literal, element);
}

Tensors Application::list() const {
  Tensors tensors;
  for (const Argument &item : find({"xs", "x", "values"}, 0).items)
    tensors.push_back(toTensor(item, findElement()));
  return tensors.empty() ? Tensors{first()} : tensors;
}

/// Keras 2 gives the parts of a slice as `slice_spec`, and Keras 3 as `key`.
static Tensors applyIndexing(const Application &f) {
  Argument key = f.find({"slice_spec", "key"}, 1);
  bool isOnePart = !key.literal.isList();
  auto parts = isOnePart ? SmallVector<Config, 4>{key.literal} : key.literal.items();
  if (!listTensors(key).empty() || parts.size() > 31)
    return {f.call.fail("only numbers and slices of numbers are supported as indices")};
  Integers begin;
  Integers end;
  Integers strides;
  llvm::StringMap<int64_t> masks;
  for (auto [index, part] : llvm::enumerate(parts)) {
    int64_t bit = int64_t{1} << index;
    auto markIf = [&](bool holds, StringRef mask) { masks[mask] |= holds ? bit : 0; };
    Config slice = part["config"].orElse(part);
    bool isEllipsis = part["class_name"].text() == "__ellipsis__" || part.text() == "...";
    if (part.isList() || slice["start"].isList() || slice["stop"].isList() || slice["start"].isObject() ||
        slice["stop"].isObject())
      return {f.call.fail("only numbers and slices of numbers are supported as indices")};
    begin.push_back(part.isNumber() ? part.integer() : slice["start"].integer());
    end.push_back(part.isNumber() ? part.integer() + 1 : slice["stop"].integer());
    strides.push_back(slice["step"].integer(1));
    markIf(part.isNumber(), "shrink_axis_mask");
    markIf(!part, "new_axis_mask");
    markIf(isEllipsis, "ellipsis_mask");
    markIf(part.isObject() && !slice["start"], "begin_mask");
    markIf(part.isObject() && !slice["stop"], "end_mask");
  }
  SmallVector<Setting> settings;
  for (const auto &mask : masks)
    settings.push_back({mask.first(), mask.second});
  return {emit("StridedSlice", {f.call.input(), begin, end, strides}, settings)};
}

static Tensor listAllAxes(Tensor x) { return emit("Range", {0, emit("Rank", {x}), 1}); }

static Tensor applyReduction(const Application &f, StringRef op) {
  Tensor x = op == "Any" || op == "All" ? convert(f.first(), f.call.writer.builder.getI1Type()) : f.first();
  Config axes = f.literal({"axis"}, 1);
  return reduce(op, x, axes ? Operand(axes.integers()) : listAllAxes(x), f.literal({"keepdims"}, 2).flag());
}

static Tensors applyCast(const Application &f) {
  Type element = parseElement(f.literal({"dtype"}, 1), f.call.writer.builder.getContext());
  return {element ? convert(f.first(), element) : f.call.fail("its type is not supported")};
}

static Tensors applyShape(const Application &f) {
  Tensor shape = emit("Shape", {f.first()});
  Type element = parseElement(f.literal({"out_type"}, SIZE_MAX), f.call.writer.builder.getContext());
  return {element ? convert(shape, element) : shape};
}

static Tensors applySplit(const Application &f) {
  Config parts = f.literal({"indices_or_sections", "num_or_size_splits"}, 1);
  int64_t axis = f.literal({"axis"}, 2).integer();
  if (!parts.isList())
    return split(f.first(), parts.integer(), axis);
  Integers sizes = parts.integers();
  // Keras gives the places of the cuts, and TensorFlow the sizes between them.
  if (f.call.layer.isOperation) {
    std::adjacent_difference(sizes.begin(), sizes.end(), sizes.begin());
    sizes.push_back(-1);
  }
  return f.call.writer.addAll("SplitV", {f.first(), sizes, axis}, {{"num_split", std::ssize(sizes)}});
}

static Tensors applyTranspose(const Application &f) {
  Config order = f.literal({"axes", "perm"}, 1);
  Tensor x = f.first();
  return {transpose(x, order ? emit("FloorMod", {order.integers(), emit("Rank", {x})})
                             : emit("ReverseV2", {listAllAxes(x), Integers{0}}))};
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

static Tensors applyLastAxis(const Application &f, StringRef op) {
  if (f.literal({"axis"}, 1).integer(-1) != -1)
    return {f.call.fail("only the last axis is supported")};
  return {emit(op, {f.first()})};
}

static const llvm::StringMap<Function> &getFunctions() {
  static const llvm::StringMap<Function> kFunctions = {
      {"cast", applyCast},
      {"clip", applyClip},
      {"concatenate",
       [](const Application &f) -> Tensors {
         return {concatenate(f.list(), f.literal({"axis"}, 1).integer())};
       }},
      {"expand_dims",
       [](const Application &f) -> Tensors {
         return {emit("ExpandDims", {f.first(), f.sizes({"axis"}, 1)})};
       }},
      {"gelu",
       [](const Application &f) -> Tensors {
         return {gelu(f.first(), f.literal({"approximate"}, 1).flag())};
       }},
      {"get_item", applyIndexing},
      {"leaky_relu",
       [](const Application &f) -> Tensors {
         return {emit("LeakyRelu", {f.first()},
                      {{"alpha", f.literal({"negative_slope", "alpha"}, 1).number(0.2)}})};
       }},
      {"log_softmax", [](const Application &f) { return applyLastAxis(f, "LogSoftmax"); }},
      {"matmul", applyMatmul},
      {"reshape",
       [](const Application &f) -> Tensors {
         return {reshape(f.first(), f.sizes({"newshape", "shape"}, 1))};
       }},
      {"shape", applyShape},
      {"softmax", [](const Application &f) { return applyLastAxis(f, "Softmax"); }},
      {"split", applySplit},
      {"squeeze",
       [](const Application &f) -> Tensors {
         return {emit("Squeeze", {f.first()}, {{"squeeze_dims", f.literal({"axis"}, 1).integers()}})};
       }},
      {"stack",
       [](const Application &f) -> Tensors {
         return {emit("Pack", llvm::to_vector_of<Operand>(f.list()),
                      {{"axis", f.literal({"axis"}, 1).integer()}})};
       }},
      {"transpose", applyTranspose},
      {"where", applyWhere},
  };
  return kFunctions;
}

static const llvm::StringMap<StringRef> &getUnaryOps() {
  static const llvm::StringMap<StringRef> kOps = {{"absolute", "Abs"},
                                                  {"ceil", "Ceil"},
                                                  {"cos", "Cos"},
                                                  {"erf", "Erf"},
                                                  {"exp", "Exp"},
                                                  {"floor", "Floor"},
                                                  {"identity", "Identity"},
                                                  {"log", "Log"},
                                                  {"log1p", "Log1p"},
                                                  {"logical_not", "LogicalNot"},
                                                  {"negative", "Neg"},
                                                  {"ones_like", "OnesLike"},
                                                  {"reciprocal", "Reciprocal"},
                                                  {"rsqrt", "Rsqrt"},
                                                  {"sign", "Sign"},
                                                  {"sin", "Sin"},
                                                  {"sqrt", "Sqrt"},
                                                  {"square", "Square"},
                                                  {"stop_gradient", "StopGradient"},
                                                  {"zeros_like", "ZerosLike"}};
  return kOps;
}

static const llvm::StringMap<StringRef> &getBinaryOps() {
  static const llvm::StringMap<StringRef> kOps = {{"add", "AddV2"},
                                                  {"divide", "RealDiv"},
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
  static const llvm::StringMap<StringRef> kSynonyms = {
      {"abs", "absolute"},          {"clip_by_value", "clip"}, {"concat", "concatenate"}, {"eq", "equal"},
      {"floordiv", "floor_divide"}, {"getitem", "get_item"},   {"ne", "not_equal"},       {"pow", "power"},
      {"true_divide", "divide"},    {"truediv", "divide"}};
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
  if (StringRef op = getUnaryOps().lookup(name); !op.empty())
    return {emit(op, {f.first()})};
  if (StringRef op = getReductions().lookup(name); !op.empty())
    return {applyReduction(f, op)};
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
