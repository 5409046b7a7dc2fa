#include "compiler/backend/cuda/specialize/Placement.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/common/Processes.h"
#include "dialects/prim/RuntimeOps.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

/// Enough for a shape that is computed in floats.
static constexpr int64_t kMostFloatsOnHost = 8;
/// Each is an argument of the kernels that use it.
static constexpr size_t kMostScalarsToPass = 16;

bool isReproducible(Value tensor) {
  while (isa_and_nonnull<BroadcastOp, ReshapeOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  if (auto scalars = tensor.getDefiningOp<FromScalarsOp>())
    return scalars.getScalars().size() <= kMostScalarsToPass;
  return isa_and_nonnull<ConstantOp, IotaOp, UndefinedOp>(tensor.getDefiningOp());
}

static bool onlyHostHolds(Type tensor) {
  Type element = cast<RankedTensorType>(tensor).getElementType();
  return isa<ListType>(element) || isString(element);
}

/// Whether the host may compute with it. Large tensors of integers are mostly indices.
static bool isLight(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  return isa<IntegerType, ListType>(type.getElementType()) ||
         (type.hasStaticShape() && type.getNumElements() <= kMostFloatsOnHost);
}

static bool hasGpuVersion(prim::CallOp call) {
  return calls(call, RuntimeOp::HasGpuVersion) && !isKeptOnHost(call) &&
         llvm::none_of(call.getInputs().getTypes(), onlyHostHolds);
}

/// The runtime keeps the floats of all lists on the GPU, so writers and readers agree without an analysis.
static bool isItemOnGpu(prim::CallOp call, Value tensor) {
  return calls(call, RuntimeOp::OnLists) && isa<FloatType>(getTensorType(tensor).getElementType());
}

Placement::Placement(ModuleOp module) : variables(module) {
  module.walk([&](Operation *op) { visit(op); });
  propagate();
}

std::optional<Device> Placement::getDevice(OpOperand &use) const {
  const Node *reader = readers.lookup(&use);
  return reader ? std::optional(reader->getDevice()) : std::nullopt;
}

Placement::Node &Placement::getNode(const void *key) {
  Node *&node = nodesByKey[key];
  if (!node)
    node = &nodes.emplace_back();
  return *node;
}

Placement::Node &Placement::getNode(Value tensor) {
  tensor = skipReshapes(tensor);
  if (auto load = tensor.getDefiningOp<LoadOp>())
    return getNode(variables.lookup(load.getVariable()));
  if (auto call = tensor.getDefiningOp<prim::CallOp>(); call && hasGpuVersion(call))
    tensor = call.getResult(0);
  if (auto argument = dyn_cast<BlockArgument>(tensor))
    if (auto loop = dyn_cast<scf::WhileOp>(argument.getOwner()->getParentOp());
        loop && argument.getOwner() == loop.getAfterBody())
      tensor = loop.getResult(argument.getArgNumber());
  Node &node = getNode(tensor.getAsOpaquePointer());
  node.isOnHost |= onlyHostHolds(tensor.getType()) || isReproducible(tensor);
  return node;
}

void Placement::connect(OpOperand &use, Node &user) {
  if (!isTensor(use.get()))
    return;
  readers[&use] = &user;
  if (isReproducible(use.get()))
    return;
  Node &source = getNode(use.get());
  source.users.push_back(&user);
  user.sources.push_back(&source);
}

/// For what a branch or a loop passes on.
void Placement::connect(MutableArrayRef<OpOperand> uses, ValueRange targets) {
  for (auto [use, target] : llvm::zip_equal(uses, targets)) {
    if (!isTensor(target))
      continue;
    getNode(target).needsGpu |= !isLight(target.getType());
    connect(use, getNode(target));
  }
}

void Placement::visitComputation(Operation *op) {
  Node &node = getNode(op->getResult(0));
  node.needsGpu |= !isLight(op->getResult(0).getType());
  for (OpOperand &use : op->getOpOperands()) {
    connect(use, node);
    if (!isTensor(use.get()))
      continue;
    node.isOnHost |= onlyHostHolds(use.get().getType());
    node.needsGpu |= !isLight(use.get().getType());
  }
}

void Placement::visitCall(prim::CallOp call) {
  if (hasGpuVersion(call) && !calls(call, RuntimeOp::Draws))
    return visitComputation(call);
  // A checkpoint is written too rarely to decide where a variable lives.
  Node &reader = call.getCallee() == "save" ? saver : host;
  for (OpOperand &use : call.getInputsMutable())
    connect(use, isItemOnGpu(call, use.get()) ? gpu : reader);
  for (Value result : call.getResults()) {
    if (hasGpuVersion(call))
      getNode(result).needsGpu = !isLight(result.getType());
    else if (isItemOnGpu(call, result))
      getNode(result).needsGpu = true;
    else
      getNode(result).isOnHost = true;
  }
}

void Placement::visit(Operation *op) {
  if (auto variable = dyn_cast<VariableOp>(op)) {
    getNode(op).isOnHost = variable.getRole() == Role::Table || variable.getRole() == Role::Frozen ||
                           onlyHostHolds(variable.getType()) || isKeptOnHost(op);
    getNode(op).needsGpu = !isLight(variable.getType());
  } else if (auto store = dyn_cast<StoreOp>(op)) {
    connect(store.getValueMutable(), getNode(variables.lookup(store.getVariable())));
  } else if (auto call = dyn_cast<prim::CallOp>(op)) {
    visitCall(call);
  } else if (isa<ExtractOp>(op)) {
    connect(op->getOpOperand(0), host);
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    connect(loop->getOpOperands(), loop.getBeforeArguments());
    connect(loop.getYieldOp()->getOpOperands(), loop.getBeforeArguments());
    connect(loop.getConditionOp()->getOpOperands().drop_front(), loop.getResults());
  } else if (isa<scf::YieldOp>(op) && isa<scf::IfOp>(op->getParentOp())) {
    connect(op->getOpOperands(), op->getParentOp()->getResults());
  } else if (op->hasTrait<SizedResult>() && !isa<ReshapeOp>(op) && !isReproducible(op->getResult(0))) {
    visitComputation(op);
    getNode(op->getResult(0)).isOnHost |= isa<FromScalarsOp>(op) || isKeptOnHost(op);
  }
}

void Placement::propagate() {
  auto spread = [&](llvm::function_ref<bool(const Node &)> isMarked, auto neighbours,
                    llvm::function_ref<bool(Node &)> mark) {
    SmallVector<Node *> pending = llvm::filter_to_vector<6>(llvm::make_pointer_range(nodes),
                                                            [&](Node *node) { return isMarked(*node); });
    if (isMarked(host))
      pending.push_back(&host);
    while (!pending.empty())
      for (Node *next : pending.pop_back_val()->*neighbours)
        if (!next->isOnHost && !next->needsGpu && mark(*next))
          pending.push_back(next);
  };
  spread([](const Node &node) { return node.needsGpu && !node.isOnHost; }, &Node::users,
         [](Node &node) { return node.needsGpu = true; });
  spread([](const Node &node) { return node.isOnHost; }, &Node::sources,
         [](Node &node) { return node.isOnHost = true; });
}

} // namespace sluice
