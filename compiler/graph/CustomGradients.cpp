#include "compiler/graph/CustomGradients.h"

#include "compiler/graph/GradientFunctions.h"
#include "compiler/graph/NodeOrder.h"
#include "compiler/graph/Variables.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace sluice::graph {

static size_t countListed(NodeOp node, StringRef types) {
  auto list = node.getSettings().getAs<ArrayAttr>(types);
  return list ? list.size() : 0;
}

ValueRange getGradientTargets(NodeOp node) {
  ValueRange inputs = node.getInputs();
  return inputs.drop_front(std::min(node.getOutputs().size(), inputs.size()))
      .take_front(countListed(node, "Tx"));
}

static NodeOp follow(NodeOp node, StringRef name, const std::optional<GradientFunction> &gradient) {
  OpBuilder builder(node->getNextNode());
  auto listTypes = [&](ValueRange values) {
    return builder.getTypeArrayAttr(llvm::map_to_vector(values, getElement));
  };
  ValueRange targets = gradient ? ValueRange(gradient->targets) : ValueRange(node.getInputs());
  ValueRange captures = gradient ? ValueRange(gradient->captures) : ValueRange();
  SmallVector<NamedAttribute> settings = {
      {"Ty", listTypes(node.getOutputs())}, {"Tx", listTypes(targets)}, {"Tcaptures", listTypes(captures)}};
  if (gradient) {
    settings.append({{"f", FlatSymbolRefAttr::get(gradient->function)},
                     {"captures_first", builder.getBoolAttr(gradient->takesCapturesFirst)}});
  } else {
    settings.emplace_back(
        "refusal",
        builder.getStringAttr(
            "it has the custom gradient '" + name +
            "', which the file does not hold in a form that can be run; export a SavedModel with "
            "its custom gradients, or take the derivative of what it computes with --plain-gradient '" +
            node.getName() + "'"));
  }
  SmallVector<Value> inputs = node.getOutputs();
  llvm::append_range(inputs, targets);
  llvm::append_range(inputs, captures);
  return createNode(builder, node.getLoc(), "_CustomGradient", node.getName(), inputs, {},
                    node.getOutputs().getTypes(), settings);
}

static void takeOver(NodeOp node, NodeOp custom) {
  for (auto [output, copy] : llvm::zip_equal(node.getOutputs(), custom.getOutputs()))
    if (!isa<ResourceType, VariantType>(getElement(output)))
      output.replaceAllUsesExcept(copy, custom);
  node.setName((node.getName() + "/forward").str());
}

/// TensorFlow 2 marks each call with a name that only stands for the gradient of the function's own nodes.
static StringRef getGradientName(NodeOp node) {
  StringRef name = getTextSetting(node, kGradientNameSetting);
  return name.starts_with("PartitionedCall") || name == node.getOp() ? "" : name;
}

void addCustomGradients(SymbolTable &symbols, SignatureTable &signatures, ArrayRef<llvm::GlobPattern> plain) {
  GradientFunctions functions(symbols, signatures);
  SmallVector<NodeOp> nodes;
  symbols.getOp()->walk([&](NodeOp node) { nodes.push_back(node); });
  SmallVector<std::pair<NodeOp, NodeOp>> followed;
  for (NodeOp node : nodes) {
    bool isNamed = !getGradientName(node).empty();
    StringRef name = isNamed ? getGradientName(node) : functions.getNameForCallee(node);
    auto isMeant = [&](const llvm::GlobPattern &glob) {
      return glob.match(node.getName()) || glob.match(name);
    };
    if (name.empty() || node.getInputs().empty() || node.getOutputs().empty() || llvm::any_of(plain, isMeant))
      continue;
    followed.emplace_back(
        node, follow(node, name, isNamed ? functions.findByName(node, name) : functions.findForCallee(node)));
  }
  // Only now, since a new node may use the output of any other that has one.
  for (auto [node, custom] : followed)
    takeOver(node, custom);
}

/// The nodes that depend on what a `_Gradient` differentiates by.
static DenseSet<Operation *> findVaried(FuncOp function, ValueRange xs) {
  llvm::StringSet<> variables;
  for (Value x : xs)
    if (NodeOp variable = findVariable(x))
      variables.insert(getVariableSymbol(variable));
  SmallVector<Value> pending(xs);
  for (NodeOp node : function.getOps<NodeOp>())
    if (isVariable(node) && variables.contains(getVariableSymbol(node)))
      llvm::append_range(pending, node.getOutputs());
  DenseSet<Operation *> varied;
  while (!pending.empty())
    for (Operation *user : pending.pop_back_val().getUsers())
      if (varied.insert(user).second)
        llvm::append_range(pending, user->getResults());
  return varied;
}

static SmallVector<NodeOp> findIdle(FuncOp function) {
  auto idle = llvm::filter_to_vector<6>(function.getOps<NodeOp>(), isCustomGradient);
  for (NodeOp request : function.getOps<NodeOp>()) {
    if (request.getOp() != "_Gradient" || idle.empty())
      continue;
    ValueRange inputs = request.getInputs();
    DenseSet<Operation *> needed = findNeeded(inputs.take_front(countListed(request, "Ty")));
    DenseSet<Operation *> varied = findVaried(function, inputs.take_back(countListed(request, "Tx")));
    llvm::erase_if(idle, [&](NodeOp node) { return needed.contains(node) && varied.contains(node); });
  }
  return idle;
}

void dropIdleGradients(FuncOp function) {
  SmallVector<NodeOp> idle = findIdle(function);
  for (NodeOp node : idle) {
    auto forward = node.getInputs().empty() ? nullptr : node.getInputs().front().getDefiningOp<NodeOp>();
    for (auto [copy, output] : llvm::zip(node.getOutputs(), node.getInputs()))
      copy.replaceAllUsesWith(output);
    if (forward)
      node.getDone().replaceAllUsesWith(forward.getDone());
  }
  if (!idle.empty())
    eraseUnneeded(function);
}

void refuseIdleGradients(FuncOp function) {
  for (NodeOp node : findIdle(function)) {
    NamedAttrList settings(node.getSettings());
    settings.erase("f");
    settings.set("refusal",
                 StringAttr::get(node.getContext(),
                                 "it has a custom gradient within another one, which is not supported"));
    node.setSettingsAttr(settings.getDictionary(node.getContext()));
  }
}

} // namespace sluice::graph
