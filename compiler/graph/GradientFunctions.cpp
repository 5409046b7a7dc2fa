#include "compiler/graph/GradientFunctions.h"

#include "compiler/graph/NodeBuilder.h"
#include "compiler/graph/Variables.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace sluice::graph {

static ValueRange getResults(FuncOp function) {
  return cast<ReturnOp>(function.getBody()->getTerminator()).getValues();
}

/// Empty unless the function takes and gives as many tensors as it is meant to.
static std::optional<GradientFunction> checkCounts(NodeOp node, GradientFunction gradient) {
  FuncOp function = gradient.function;
  if (!function || function.getName() == kMainGraph ||
      function.getBody()->getNumArguments() != node.getOutputs().size() + gradient.captures.size() ||
      getResults(function).size() != gradient.targets.size())
    return std::nullopt;
  return gradient;
}

StringRef GradientFunctions::getNameForCallee(NodeOp call) const {
  auto named = has(call, Trait::Calls) ? call.getSettings().getAs<FlatSymbolRefAttr>("f") : nullptr;
  auto callee = symbols.lookup<FuncOp>(named ? named.getValue() : call.getOp());
  return callee ? callee.getGradient().value_or("") : "";
}

std::optional<GradientFunction> GradientFunctions::findForCallee(NodeOp call) const {
  return checkCounts(call,
                     {symbols.lookup<FuncOp>(getNameForCallee(call)), call.getInputs(), call.getInputs(),
                      /*takesCapturesFirst=*/true});
}

std::optional<GradientFunction> GradientFunctions::findByName(NodeOp node, StringRef name) {
  if (std::optional<GradientFunction> borrowed = borrowFromOp(node, name))
    return borrowed;
  auto all = symbols.getOp()->getAttrOfType<DictionaryAttr>(kHeldGradientsAttribute);
  auto held = all ? all.getAs<DictionaryAttr>(name) : nullptr;
  return held ? findHeld(node, held) : std::nullopt;
}

std::optional<GradientFunction> GradientFunctions::findHeld(NodeOp node, DictionaryAttr held) {
  GradientFunction gradient{symbols.lookup<FuncOp>(held.getAs<StringAttr>("function"))};
  for (int64_t input : held.getAs<DenseI64ArrayAttr>("inputs").asArrayRef()) {
    if (std::cmp_greater_equal(input, node.getInputs().size()))
      return std::nullopt;
    gradient.targets.push_back(node.getInputs()[input]);
  }
  for (DictionaryAttr capture : held.getAs<ArrayAttr>("captures").getAsRange<DictionaryAttr>())
    if (!gradient.captures.emplace_back(findCapture(node, capture)))
      return std::nullopt;
  return checkCounts(node, gradient);
}

/// As `gradient_override_map` does, it applies that op's formula to this node's own inputs and output.
std::optional<GradientFunction> GradientFunctions::borrowFromOp(NodeOp node, StringRef op) {
  const OpTraits &traits = getTraits(node.getContext(), op);
  std::optional<OutputGradient> fromOutput = traits.outputGradient;
  Type element = getElement(node.getResult(0));
  if ((!fromOutput && !traits.has(Trait::GradientFromInputs)) || node.getOutputs().size() != 1 ||
      node.getInputs().size() != signatures.find(op)->inputs.size() ||
      llvm::any_of(node.getInputs(), [&](Value input) { return getElement(input) != element; }))
    return std::nullopt;

  OpBuilder builder(node.getContext());
  auto function = FuncOp::create(builder, node.getLoc(), ("<gradient of " + op + ">").str(), nullptr, nullptr,
                                 false, nullptr);
  symbols.insert(function);
  Block *body = builder.createBlock(&function.getRegion());
  auto end = ReturnOp::create(builder, node.getLoc(), ValueRange(), ValueRange());
  auto addArgument = [&] { return body->addArgument(UnrankedTensorType::get(element), node.getLoc()); };
  NodeBuilder nodes(function, signatures);
  Value dy = addArgument();
  if (fromOutput) {
    Value y = addArgument();
    SmallVector<Value> inputs =
        fromOutput->takesOutputFirst ? SmallVector<Value>{y, dy} : SmallVector<Value>{dy, y};
    end.getValuesMutable().assign(nodes.apply(fromOutput->op, node.getName(), inputs));
    return GradientFunction{function, node.getInputs(), node.getOutputs()};
  }
  auto xs = llvm::map_to_vector(node.getInputs(),
                                [&](Value) { return nodes.apply("_Watch", node.getName(), addArgument()); });
  SmallVector<Value> inputs = {nodes.apply(op, node.getName(), xs), dy};
  inputs.append(xs);
  Attribute types = nodes.listTypes(xs);
  end.getValuesMutable().assign(nodes
                                    .add("_Gradient", node.getName(), inputs,
                                         {{"Ty", nodes.listTypes(dy)}, {"Tx", types}, {"Tdx", types}})
                                    .getOutputs());
  return GradientFunction{function, node.getInputs(), node.getInputs()};
}

/// A function's arguments are named in lower case, with `_` for all else than letters and digits.
Value GradientFunctions::findTensor(FuncOp function, StringRef name) {
  auto [wanted, port] = parseTensorName(name);
  if (NodeOp node = lookups.try_emplace(function, function).first->second.lookup(wanted))
    return port < node.getOutputs().size() ? node.getResult(port) : Value();
  std::string plain = wanted.lower();
  std::ranges::replace_if(plain, [](char letter) { return !llvm::isAlnum(letter); }, '_');
  for (Value argument : function.getBody()->getArguments())
    if (auto location = dyn_cast<NameLoc>(argument.getLoc()); location && location.getName() == plain)
      return argument;
  return nullptr;
}

NodeOp GradientFunctions::findVariableByKey(StringRef key) const {
  for (NodeOp node : symbols.lookup<FuncOp>(kMainGraph).getOps<NodeOp>())
    if (auto variable = isVariable(node) ? symbols.lookup<VariableOp>(getVariableSymbol(node)) : nullptr;
        variable && variable.getKey() == key)
      return node;
  return nullptr;
}

/// Whether a loop's body gives an argument back unchanged.
static bool staysFixed(FuncOp body, size_t index) {
  if (!body || index >= getResults(body).size() || index >= body.getBody()->getNumArguments())
    return false;
  Value result = getResults(body)[index];
  if (auto copy = result.getDefiningOp<NodeOp>(); copy && copy.getOp() == "Identity" && isIdentity(copy))
    result = copy.getInputs().front();
  return result == body.getBody()->getArgument(index);
}

/// The arguments of functions that an input of a call, a branch or a loop becomes.
SmallVector<Value> GradientFunctions::findArguments(OpOperand &use) const {
  auto call = dyn_cast<NodeOp>(use.getOwner());
  if (!call)
    return {};
  StringRef op = call.getOp();
  op.consume_front("Stateless");
  size_t index = use.getOperandNumber() - (op == "If" || op == "Case" ? 1 : 0);
  SmallVector<StringRef> callees = {call.getOp()};
  if (op == "While") {
    auto body = call.getSettings().getAs<FlatSymbolRefAttr>("body");
    if (body && staysFixed(symbols.lookup<FuncOp>(body.getValue()), index))
      callees.push_back(body.getValue());
  } else if (op == "If" || op == "Case" || has(call, Trait::Calls)) {
    call.getSettings().walk([&](FlatSymbolRefAttr callee) { callees.push_back(callee.getValue()); });
  }
  SmallVector<Value> arguments;
  for (StringRef name : callees)
    if (auto callee = symbols.lookup<FuncOp>(name); callee && index < callee.getBody()->getNumArguments())
      arguments.push_back(callee.getBody()->getArgument(index));
  return arguments;
}

/// The argument by which `inner` has captured a tensor of a function around it, or null.
Value GradientFunctions::followInto(Value outer, FuncOp inner) const {
  llvm::SetVector<Value> reached;
  reached.insert(outer);
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    if (value.getParentBlock() == inner.getBody())
      return value;
    // Captures are a function's last arguments. An earlier one may be another tensor in another call.
    auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
    std::ranges::sort(uses, std::greater(), &OpOperand::getOperandNumber);
    for (OpOperand *use : uses)
      reached.insert_range(findArguments(*use));
  }
  return nullptr;
}

static bool hasGradientNamed(FuncOp function, Attribute name) {
  return llvm::any_of(function.getOps<NodeOp>(),
                      [&](NodeOp node) { return node.getSettings().get(kGradientNameSetting) == name; });
}

Value GradientFunctions::findCapture(NodeOp node, DictionaryAttr capture) {
  auto copyHere = [&](NodeOp source) -> Value {
    if (!source || source.getOutputs().empty())
      return nullptr;
    OpBuilder builder(node);
    return createNode(builder, node.getLoc(), source.getOp(), source.getName(), {}, {},
                      source.getOutputs().getTypes(), source.getSettings().getValue())
        .getResult(0);
  };
  if (auto key = capture.getAs<StringAttr>("key"))
    return copyHere(findVariableByKey(key));
  auto here = node->getParentOfType<FuncOp>();
  auto owner = symbols.lookup<FuncOp>(capture.getAs<StringAttr>("function"));
  // The file may hold copies of the node's function, of which it names only one.
  if (owner && owner != here && hasGradientNamed(owner, node.getSettings().get(kGradientNameSetting)))
    owner = here;
  Value tensor = owner ? findTensor(owner, capture.getAs<StringAttr>("tensor")) : Value();
  if (!tensor)
    return nullptr;
  return owner != here && getConstantValue(tensor) ? copyHere(tensor.getDefiningOp<NodeOp>())
                                                   : followInto(tensor, here);
}

} // namespace sluice::graph
