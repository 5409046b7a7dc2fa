#include "compiler/graph/NodeOrder.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Variables.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace sluice::graph;

namespace sluice {

#define GEN_PASS_DEF_FREEZEVARIABLESPASS
#include "compiler/graph/Passes.h.inc"

static bool isRead(StringRef op) {
  return llvm::is_contained<StringRef>({"ReadVariableOp", "ResourceGather", "ResourceGatherNd",
                                        "VariableShape", "VarIsInitializedOp", "IsVariableInitialized",
                                        "DisableCopyOnRead"},
                                       op);
}

static bool isAssignment(StringRef op) {
  return op == "AssignVariableOp" || op == "AssignAddVariableOp" || op == "AssignSubVariableOp";
}

namespace {
/// Rewrites the accesses to variables. What it cannot rewrite it leaves for `lower` to refuse.
class VariableRewriter {
public:
  explicit VariableRewriter(ModuleOp module)
      : symbols(module), signatures(module.getContext()), builder(module.getContext()) {}

  void findWritten(FuncOp entry);
  LogicalResult rewrite(FuncOp entry);
  /// Whether a read or a write names the variable.
  bool isNamed(VariableOp variable) const { return named.contains(variable); }

private:
  bool isFrozen(VariableOp variable) const { return variable.getValue() && !written.contains(variable); }
  bool mayWrite(NodeOp node, unsigned input);
  LogicalResult rewriteAccess(NodeOp node, VariableOp variable);
  Operation *rewriteRead(NodeOp node, VariableOp variable);
  Operation *rewriteAssignment(NodeOp node, VariableOp variable);

  SmallVector<Value> getWaits(NodeOp node);
  Operation *createRead(NodeOp node, VariableOp variable);
  NodeOp createConstant(NodeOp node, ElementsAttr value, ValueRange after);
  NodeOp createLike(NodeOp node, StringRef op, ValueRange inputs, TypeRange outputs,
                    ArrayRef<NamedAttribute> settings);
  NamedAttribute typeSetting(StringRef name, Value value) {
    return builder.getNamedAttr(name, TypeAttr::get(getElement(value)));
  }

  SymbolTable symbols;
  SignatureTable signatures;
  OpBuilder builder;
  DenseSet<Operation *> written;
  DenseSet<Operation *> named;
};
} // namespace

/// A handle is written by anything but a known read, and a ref by an op that takes a ref.
bool VariableRewriter::mayWrite(NodeOp node, unsigned input) {
  if (isIdentity(node) || isRead(node.getOp()))
    return false;
  if (isa<ResourceType>(getElement(node.getInputs()[input])))
    return true;
  const Signature *signature = signatures.find(node.getOp());
  return signature && input < signature->inputs.size() && signature->inputs[input].isRef;
}

void VariableRewriter::findWritten(FuncOp entry) {
  for (NodeOp node : entry.getOps<NodeOp>())
    for (auto [index, input] : llvm::enumerate(node.getInputs()))
      if (NodeOp variable = mayWrite(node, index) ? findVariable(input) : nullptr)
        written.insert(declareVariable(variable, symbols));
}

/// The node's own control inputs, and those of the identities that its handle came through.
SmallVector<Value> VariableRewriter::getWaits(NodeOp node) {
  SmallVector<Value> waits(node.getAfter());
  for (Value handle = node.getInputs().empty() ? Value() : node.getInputs()[0]; handle;) {
    auto producer = handle.getDefiningOp<NodeOp>();
    llvm::append_range(waits, producer.getAfter());
    handle = isIdentity(producer) ? producer.getInputs()[cast<OpResult>(handle).getResultNumber()] : Value();
  }
  return waits;
}

NodeOp VariableRewriter::createLike(NodeOp node, StringRef op, ValueRange inputs, TypeRange outputs,
                                    ArrayRef<NamedAttribute> settings) {
  return NodeOp::create(builder, node.getLoc(), outputs, node.getDone().getType(), op, node.getName(), inputs,
                        ValueRange(), builder.getDictionaryAttr(settings));
}

NodeOp VariableRewriter::createConstant(NodeOp node, ElementsAttr value, ValueRange after) {
  Type element = value.getElementType();
  NodeOp constant = createLike(
      node, "Const", {}, UnrankedTensorType::get(element),
      {builder.getNamedAttr("dtype", TypeAttr::get(element)), builder.getNamedAttr("value", value)});
  constant.getAfterMutable().assign(after);
  return constant;
}

Operation *VariableRewriter::createRead(NodeOp node, VariableOp variable) {
  if (isFrozen(variable))
    return createConstant(node, variable.getValueAttr(), getWaits(node));
  named.insert(variable);
  return ReadOp::create(builder, node.getLoc(), UnrankedTensorType::get(variable.getType().getElementType()),
                        node.getDone().getType(), node.getName(), variable.getName(), getWaits(node));
}

Operation *VariableRewriter::rewriteRead(NodeOp node, VariableOp variable) {
  StringRef op = node.getOp();
  if (op == "DisableCopyOnRead") {
    NodeOp nothing = createLike(node, "NoOp", {}, {}, {});
    nothing.getAfterMutable().assign(getWaits(node));
    return nothing;
  }
  if (op.contains("Initialized")) {
    auto truth = DenseElementsAttr::get(RankedTensorType::get({}, builder.getI1Type()), true);
    return variable.getValue() ? createConstant(node, truth, getWaits(node)) : nullptr;
  }
  Operation *read = createRead(node, variable);
  if (op == "ReadVariableOp")
    return read;
  Value value = read->getResult(0);
  TypeRange outputs = node.getOutputs().getTypes();
  if (op == "VariableShape")
    return createLike(node, "Shape", value, outputs,
                      {typeSetting("T", value), typeSetting("out_type", node.getOutputs()[0])});

  Value indices = node.getInputs()[1];
  SmallVector<NamedAttribute> settings = {typeSetting("Tparams", value), typeSetting("Tindices", indices)};
  if (op == "ResourceGatherNd") {
    settings.push_back(builder.getNamedAttr("bad_indices_policy", builder.getStringAttr("")));
    return createLike(node, "GatherNd", {value, indices}, outputs, settings);
  }
  Attribute batchDims = node.getSettings().get("batch_dims");
  auto axisValue = DenseElementsAttr::get(RankedTensorType::get({}, builder.getI64Type()), batchDims);
  Value axis = createConstant(node, axisValue, {}).getOutputs()[0];
  settings.append({typeSetting("Taxis", axis), builder.getNamedAttr("batch_dims", batchDims)});
  return createLike(node, "GatherV2", {value, indices, axis}, outputs, settings);
}

Operation *VariableRewriter::rewriteAssignment(NodeOp node, VariableOp variable) {
  Value value = node.getInputs()[1];
  if (node.getOp() != "AssignVariableOp") {
    StringRef update = node.getOp() == "AssignAddVariableOp" ? "AddV2" : "Sub";
    Value old = createRead(node, variable)->getResult(0);
    value = createLike(node, update, {old, value}, old.getType(), typeSetting("T", old)).getOutputs()[0];
  }
  named.insert(variable);
  return WriteOp::create(builder, node.getLoc(), node.getDone().getType(), node.getName(), variable.getName(),
                         value, getWaits(node));
}

static void replace(NodeOp node, Operation *replacement) {
  if (!replacement)
    return;
  node->replaceAllUsesWith(replacement);
  node.erase();
}

LogicalResult VariableRewriter::rewriteAccess(NodeOp node, VariableOp variable) {
  if (failed(checkAgainstSignature(node, *signatures.find(node.getOp()))))
    return failure();
  builder.setInsertionPoint(node);
  replace(node, isRead(node.getOp()) ? rewriteRead(node, variable) : rewriteAssignment(node, variable));
  return success();
}

LogicalResult VariableRewriter::rewrite(FuncOp entry) {
  for (NodeOp node : llvm::to_vector(entry.getOps<NodeOp>())) {
    bool isAccess = (isRead(node.getOp()) || isAssignment(node.getOp())) && !node.getInputs().empty();
    NodeOp declaration = isAccess ? findVariable(node.getInputs()[0]) : nullptr;
    if (declaration && failed(rewriteAccess(node, declareVariable(declaration, symbols))))
      return failure();
  }
  // A ref variable is read by whatever takes it, so the node itself becomes the constant.
  for (NodeOp node : llvm::to_vector(entry.getOps<NodeOp>())) {
    if (!isVariable(node) || node.getOp() == "VarHandleOp" || node.getOutputs().size() != 1)
      continue;
    builder.setInsertionPoint(node);
    if (VariableOp variable = declareVariable(node, symbols); isFrozen(variable))
      replace(node, createConstant(node, variable.getValueAttr(), node.getAfter()));
  }
  eraseUnneeded(entry);
  return success();
}

namespace {
struct FreezeVariablesPass : impl::FreezeVariablesPassBase<FreezeVariablesPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto entries =
        llvm::filter_to_vector(module.getOps<FuncOp>(), [](FuncOp function) { return function.isEntry(); });
    VariableRewriter rewriter(module);
    for (FuncOp entry : entries)
      rewriter.findWritten(entry);
    for (FuncOp entry : entries)
      if (failed(rewriter.rewrite(entry)))
        return signalPassFailure();
    for (VariableOp variable : llvm::make_early_inc_range(module.getOps<VariableOp>()))
      if (!rewriter.isNamed(variable))
        variable.erase();
  }
};
} // namespace

} // namespace sluice
