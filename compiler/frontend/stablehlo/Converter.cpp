#include "compiler/frontend/stablehlo/Converter.h"

#include "compiler/frontend/stablehlo/Reader.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/DataTypes.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace sluice::stablehlo {

using Values = BodyConverter::Values;

static constexpr int kDeepestNesting = 200;

ModuleConverter::ModuleConverter(ModuleOp source, SymbolTable &symbols, graph::SignatureTable &signatures,
                                 ArrayRef<Attribute> calledFunctions)
    : signatures(signatures), calledFunctions(calledFunctions), symbols(symbols) {
  for (Operation &op : *source.getBody())
    if (auto name = op.getAttrOfType<StringAttr>("sym_name");
        name && getKind(&op) == "func" && op.getNumRegions() == 1 && op.getRegion(0).hasOneBlock())
      sources[name.getValue()] = &op;
}

graph::FuncOp ModuleConverter::addFunction(const Twine &name) {
  OpBuilder builder(symbols.getOp()->getContext());
  StringAttr symbol = builder.getStringAttr("<stablehlo " + name + ">");
  auto function =
      graph::FuncOp::create(builder, NameLoc::get(symbol), symbol, nullptr, nullptr, false, nullptr);
  function->setAttr(graph::kXlaMark, builder.getUnitAttr());
  builder.createBlock(&function.getRegion());
  graph::ReturnOp::create(builder, function.getLoc(), ValueRange(), ValueRange());
  symbols.insert(function);
  return function;
}

graph::FuncOp ModuleConverter::convertFunction(StringRef name) {
  Operation *source = sources.lookup(name);
  if (source && converted.try_emplace(name).second) {
    graph::FuncOp function = BodyConverter(*this, name).convert(source->getRegion(0));
    converted[name] = function;
  }
  if (!converted.lookup(name))
    fail("the function '" + name + (source ? "' calls itself" : "' is missing"));
  return converted.lookup(name);
}

graph::FuncOp ModuleConverter::convertMain(std::optional<int64_t> platform, size_t inputs) {
  graph::FuncOp main = convertFunction("main");
  if (!problem.empty())
    return nullptr;
  Block &source = sources.lookup("main")->getRegion(0).front();
  size_t platforms = platform ? 1 : 0;
  if (source.getNumArguments() < inputs + platforms) {
    fail("it takes fewer arguments than its node has");
    return nullptr;
  }
  size_t tokens = source.getNumArguments() - inputs - platforms;
  BodyConverter body(*this, "module");
  body.op = sources.lookup("main");
  Values arguments;
  for (BlockArgument argument : source.getArguments()) {
    auto type = cast<TensorType>(argument.getType());
    if (argument.getArgNumber() < platforms + tokens) {
      int64_t number = argument.getArgNumber() < platforms ? platform.value_or(0) : 0;
      arguments.push_back(body.convert(body.addInteger(number), type.getElementType()));
      continue;
    }
    // The module's ops rely on its static sizes.
    Type shape = type.clone(graph::UnknownType::get(type.getContext()));
    arguments.push_back(body.add("EnsureShape", body.addArgument(type), {{"shape", TypeAttr::get(shape)}}));
  }
  Values results = body.addCall("PartitionedCall", arguments, source.back().getOperandTypes(),
                                {{"f", FlatSymbolRefAttr::get(main)}}, hasEffects(main));
  return body.finish(ArrayRef(results).drop_front(std::min(tokens, results.size())));
}

bool hasEffects(graph::FuncOp function) {
  return function && !cast<graph::ReturnOp>(function.getBody()->getTerminator()).getAfter().empty();
}

BodyConverter::BodyConverter(ModuleConverter &module, const Twine &name)
    : module(module), function(module.addFunction(name)), nodes(function, module.signatures),
      builder(function.getContext()) {
  nodes.comesLast = false;
}

Values BodyConverter::fail(const Twine &message) {
  module.fail(op ? "in an op '" + getKind(op) + "', " + message : message);
  return {};
}

RankedTensorType BodyConverter::checkRanked(Type type) {
  if (auto ranked = dyn_cast_or_null<RankedTensorType>(type); ranked && !ranked.getElementType().isIndex())
    return ranked;
  fail("a value is missing, or is no tensor of a known rank");
  return RankedTensorType::get({}, builder.getI64Type());
}

Value BodyConverter::addArgument(Type type) {
  return function.getBody()->addArgument(UnrankedTensorType::get(checkRanked(type).getElementType()),
                                         function.getLoc());
}

graph::FuncOp BodyConverter::finish(ValueRange results) {
  cast<graph::ReturnOp>(function.getBody()->getTerminator()).getValuesMutable().assign(results);
  return function;
}

graph::FuncOp BodyConverter::convert(Region &region, ArrayRef<Value> captures, bool keepsCaptures) {
  llvm::SaveAndRestore nesting(module.depth, module.depth + 1);
  if (!region.hasOneBlock() || region.front().empty() || getKind(&region.front().back()) != "return")
    fail("a region is not one block that ends in 'return'");
  if (module.depth > kDeepestNesting)
    fail("its calls and regions are nested too deeply");
  if (!module.problem.empty())
    return function;
  for (Value argument : region.getArguments())
    values[argument] = addArgument(argument.getType());
  for (Value capture : captures)
    values[capture] = addArgument(capture.getType());
  for (Operation &source : llvm::drop_end(region.front())) {
    op = &source;
    Values results = convertOp(*this);
    if (results.size() != op->getNumResults())
      fail("the number of results is wrong");
    for (auto [index, result, converted] :
         llvm::enumerate(op->getResults().take_front(results.size()),
                         ArrayRef(results).take_front(op->getNumResults()))) {
      if (graph::getElement(converted) != resultType(index).getElementType())
        fail("a result has the wrong type");
      values[result] = converted;
    }
    if (!module.problem.empty())
      return function;
  }
  op = &region.front().back();
  Values results = operands();
  for (Value capture : keepsCaptures ? captures : ArrayRef<Value>())
    results.push_back(lookup(capture));
  return finish(results);
}

/// JAX names an op by its path, as in `jit(f)/Dense_0/dot_general[...]`.
std::string BodyConverter::makeName() {
  auto location = op->getLoc()->findInstanceOf<NameLoc>();
  StringRef path = location ? location.getName().getValue().split('[').first : "";
  while (path.starts_with("jit(") && path.contains('/'))
    path = path.split('/').second;
  std::string name = (path.empty() || path.contains(':') ? getKind(op) : path).str();
  int uses = nameCounts[name]++;
  return uses == 0 ? name : name + "." + std::to_string(uses);
}

/// Null for what no setting can hold.
static Attribute toSetting(Attribute value) {
  Builder builder(value.getContext());
  if (auto numbers = dyn_cast<DenseI64ArrayAttr>(value))
    return builder.getI64ArrayAttr(numbers.asArrayRef());
  constexpr int64_t kLongestList = 1 << 10;
  if (auto numbers = dyn_cast<DenseIntElementsAttr>(value); numbers && numbers.size() <= kLongestList)
    return builder.getI64ArrayAttr(
        llvm::map_to_vector(numbers, [](const APInt &item) { return item.sextOrTrunc(64).getSExtValue(); }));
  if (auto number = dyn_cast<IntegerAttr>(value); number && !isa<BoolAttr>(value))
    return builder.getI64IntegerAttr(number.getValue().sextOrTrunc(64).getSExtValue());
  return isa<BoolAttr, FloatAttr, StringAttr>(value) ? value : nullptr;
}

Values BodyConverter::addAll(StringRef kind, ValueRange inputs, Settings settings) {
  NamedAttrList all(settings);
  for (const graph::AttributeSignature &attribute : module.signatures.find(kind)->attributes)
    if (Attribute own = op->getAttr(attribute.name); own && toSetting(own) && !all.get(attribute.name))
      all.set(attribute.name, toSetting(own));
  return nodes.add(kind, makeName(), inputs, all.getAttrs()).getOutputs();
}

Value BodyConverter::add(StringRef kind, ValueRange inputs, Settings settings) {
  Values outputs = addAll(kind, inputs, settings);
  if (outputs.empty())
    fail("the number of operands is wrong");
  return outputs.empty() ? addInteger(0) : outputs.front();
}

Values BodyConverter::addCall(StringRef kind, ValueRange inputs, TypeRange results, Settings settings,
                              bool hasEffects) {
  auto types = llvm::map_to_vector(results, [&](Type type) -> Type {
    return UnrankedTensorType::get(checkRanked(type).getElementType());
  });
  StringAttr name = builder.getStringAttr(makeName());
  // Effects keep their order.
  auto end = cast<graph::ReturnOp>(function.getBody()->getTerminator());
  Values after(hasEffects ? end.getAfter() : ValueRange());
  graph::NodeOp node =
      graph::createNode(nodes.builder, NameLoc::get(name), kind, name, inputs, after, types, settings);
  if (hasEffects)
    end.getAfterMutable().assign(node.getDone());
  return node.getOutputs();
}

Value BodyConverter::addConstant(ElementsAttr value) {
  std::string name = "constant." + std::to_string(nameCounts["constant"]++ + 1);
  return graph::createConstant(nodes.builder, NameLoc::get(builder.getStringAttr(name)), name, value)
      .getResult(0);
}

Value BodyConverter::addIntegers(ArrayRef<int64_t> numbers) {
  return addConstant(builder.getI64TensorAttr(numbers));
}

Value BodyConverter::addInteger(int64_t number, unsigned bits) {
  return addConstant(graph::makeScalar(builder.getIntegerAttr(builder.getIntegerType(bits), number)));
}

Value BodyConverter::convert(Value value, Type element) {
  return graph::getElement(value) == element ? value : add("Cast", value, {{"DstT", TypeAttr::get(element)}});
}

Value BodyConverter::lookup(Value source) {
  if (Value known = values.lookup(source))
    return known;
  Operation *outer = source.getDefiningOp();
  if (auto value =
          outer && getKind(outer) == "constant" ? outer->getAttrOfType<ElementsAttr>("value") : nullptr)
    return values[source] = addConstant(value);
  fail("a value is used where it is not defined");
  return addInteger(0);
}

Value BodyConverter::operand(size_t index) {
  operandType(index);
  return index < op->getNumOperands() ? lookup(op->getOperand(index)) : addInteger(0);
}

Values BodyConverter::operands(size_t first) {
  Values converted;
  for (size_t index = first; index < op->getNumOperands(); ++index)
    converted.push_back(operand(index));
  return converted;
}

RankedTensorType BodyConverter::operandType(size_t index) {
  return checkRanked(index < op->getNumOperands() ? op->getOperand(index).getType() : nullptr);
}

RankedTensorType BodyConverter::resultType(size_t index) {
  return checkRanked(index < op->getNumResults() ? op->getResult(index).getType() : nullptr);
}

template <typename Kind>
static Kind getSetting(BodyConverter &body, StringRef name) {
  Attribute value = body.op->getAttr(name);
  auto setting = value ? dyn_cast_or_null<Kind>(toSetting(value)) : nullptr;
  if (!setting)
    body.fail("the attribute '" + name + "' is missing, or of the wrong kind");
  return setting;
}

int64_t BodyConverter::integer(StringRef name) {
  auto number = getSetting<IntegerAttr>(*this, name);
  return number ? static_cast<int64_t>(number.getValue().getZExtValue()) : 0;
}

SmallVector<int64_t> BodyConverter::integers(StringRef name) {
  SmallVector<int64_t> numbers;
  if (auto list = getSetting<ArrayAttr>(*this, name))
    for (auto item : list.getAsRange<IntegerAttr>())
      numbers.push_back(item.getInt());
  return numbers;
}

StringRef BodyConverter::text(StringRef name) {
  if (auto symbol = op->getAttrOfType<FlatSymbolRefAttr>(name))
    return symbol.getValue();
  auto words = getSetting<StringAttr>(*this, name);
  return words ? words.getValue() : "";
}

Attribute BodyConverter::computation(size_t region) {
  if (region < op->getNumRegions())
    return FlatSymbolRefAttr::get(BodyConverter(module, getKind(op)).convert(op->getRegion(region)));
  fail("a region is missing");
  return builder.getUnitAttr();
}

Values convertUnknown(BodyConverter &body, const Twine &name) {
  NamedAttrList settings;
  for (NamedAttribute attribute : body.op->getAttrs())
    if (Attribute setting = toSetting(attribute.getValue()))
      settings.set(attribute.getName(), setting);
  SmallVector<Type> shapes;
  for (size_t index = 0; index < body.op->getNumResults(); ++index)
    shapes.push_back(graph::getShapeType(body.builder.getContext(), body.resultType(index).getShape()));
  settings.set("_output_shapes", body.builder.getTypeArrayAttr(shapes));
  bool hasEffects = settings.get("has_side_effect") == body.builder.getBoolAttr(true) || shapes.empty();
  return body.addCall(name.str(), body.operands(), body.op->getResultTypes(), settings.getAttrs(),
                      hasEffects);
}

} // namespace sluice::stablehlo
