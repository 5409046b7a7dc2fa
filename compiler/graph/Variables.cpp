#include "compiler/graph/Variables.h"

#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace sluice::graph {

/// TensorFlow writes this as the `shared_name` of a variable that is shared with none.
static constexpr StringLiteral kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

SmallVector<FuncOp> getGraphEntries(ModuleOp module) {
  return llvm::filter_to_vector<6>(module.getOps<FuncOp>(),
                                   [](FuncOp function) { return function.isEntry(); });
}

bool isAnonymous(NodeOp variable) {
  return has(variable, Trait::Anonymous) ||
         (variable.getOp() == "VarHandleOp" && getTextSetting(variable, "shared_name") == kAnonymous);
}

std::string getVariableSymbol(NodeOp variable) {
  std::string name = getTextSetting(variable, "shared_name").str();
  if (name.empty() || name == kAnonymous)
    name = isAnonymous(variable) ? getNodePath(variable) : variable.getName().str();
  return (getTextSetting(variable, "container") + ":" + name).str();
}

NodeOp findVariable(Value handle) {
  auto node = skipIdentities(handle).getDefiningOp<NodeOp>();
  return node && isVariable(node) ? node : nullptr;
}

VariableOp declareVariable(NodeOp variable, SymbolTable &symbols) {
  std::string symbol = getVariableSymbol(variable);
  if (auto declared = symbols.lookup<VariableOp>(symbol))
    return declared;
  OpBuilder builder(variable.getContext());
  auto dtype = variable.getSettings().getAs<TypeAttr>("dtype");
  bool hasElement = dtype && TensorType::isValidElementType(dtype.getValue());
  TensorType type = UnrankedTensorType::get(hasElement ? dtype.getValue() : builder.getType<UnknownType>());
  // The oldest op cannot tell a scalar from an unknown shape.
  TensorType shape = getShapeSetting(variable, "shape");
  if (shape && shape.hasRank() && (shape.getRank() > 0 || variable.getOp() != "Variable"))
    type = type.clone(shape.getShape());
  StringAttr key = builder.getStringAttr(kOwnKeyPrefix + "variables/" + getVariableName(symbol));
  auto declared = VariableOp::create(builder, variable.getLoc(), symbol, type, nullptr, key, nullptr,
                                     /*optional=*/true, /*frozen=*/false);
  symbols.insert(declared, symbols.getOp()->getRegion(0).front().begin());
  return declared;
}

bool matches(const llvm::GlobPattern &pattern, VariableOp variable) {
  StringRef name = getVariableName(variable.getName());
  return pattern.match(name) || pattern.match((name + ":0").str()) ||
         (variable.getKey() && pattern.match(*variable.getKey()));
}

bool isDifferentiatedBy(NodeOp variable) {
  return llvm::any_of(variable->getUsers(), [](Operation *user) {
    auto node = dyn_cast<NodeOp>(user);
    return node && node.getOp() == "_Gradient";
  });
}

} // namespace sluice::graph
