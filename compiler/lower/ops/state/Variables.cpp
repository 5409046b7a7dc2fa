// Ops that declare, read and write variables. Most have a form for refs and one for resources.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/array/StridedSlice.h"
#include "compiler/lower/ops/nn/Xla.h"
#include "compiler/lower/ops/state/Updates.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

static bool takesResource(const Node &node) {
  return isa<graph::ResourceType>(graph::getElement(node.op->getOperand(0)));
}

static Tensor load(Node &node, size_t input, prim::Status status) {
  Object *variable = node.object(input);
  if (!variable)
    return {};
  for (StringRef name : {"dtype", "T"})
    if (auto type = dyn_cast_or_null<TypeAttr>(node.get(name));
        type && getLoweredElement(type.getValue()) != variable->element)
      (void)node.fail("it takes {0}, but the variable is {1}", describeElement(type.getValue()),
                      describeElement(variable->element));
  Tensor value = node.state.load(*variable, status);
  return node.emit.hasFailed() ? Tensor() : value;
}

static Tensor loadForRead(Node &node) { return load(node, 0, prim::Status::FailedPrecondition); }

Tensor loadForUpdate(Node &node, size_t input) {
  return load(node, input, takesResource(node) ? prim::Status::NotFound : prim::Status::FailedPrecondition);
}

Results giveRef(Node &node) {
  if (!node.outputs.empty())
    node.outputs.front() = node.lowered(0);
  return {};
}

/// Stores what `change` makes of the variable's value.
static Results update(Node &node, llvm::function_ref<Results(Tensor)> change) {
  Tensor old = loadForUpdate(node);
  Results changed = old ? change(old) : Results();
  if (!changed.empty())
    node.state.store(*node.object(0), changed.front());
  return giveRef(node);
}

static Results lowerVariable(Node &node) {
  Object *object = node.program.getObject(node.emit, node.op);
  if (!object)
    return {};
  if (object->isFilled)
    node.state.store(*object->isFilled, node.emit.integer(0));
  node.outputs.front() = refer(*object);
  return {};
}

/// A SavedModel fills the tables of its main graph once, and so they last.
static Results lowerAnonymousTable(Node &node) {
  auto fills = [](Operation *user) {
    return isa<graph::NodeOp>(user) && has(cast<graph::NodeOp>(user), Trait::FillsTable);
  };
  if (isa<CallSiteLoc>(node.op->getLoc()) || llvm::any_of(node.op->getUsers(), fills))
    return lowerVariable(node);
  if (Object *table = node.program.getObject(node.emit, node.op))
    node.outputs.front() = refer(*table);
  return {};
}

static Results lowerDestroy(Node &node) {
  Object *object = node.lowered(0).objects.empty() ? nullptr : node.lowered(0).objects.front();
  if (!object || !object->isFilled)
    return node.fail("only a temporary or an anonymous variable or table can be destroyed");
  Results last = node.outputs.empty() ? Results() : loadForRead(node);
  node.state.store(*object->isFilled, node.emit.integer(0));
  return last;
}

static Results lowerRead(Node &node) { return loadForRead(node); }

static Results lowerNothing(Node &) { return {}; }

static Results lowerIsInitialized(Node &node) {
  // Freezing leaves a constant where the variable was.
  Object *variable = node.lowered(0).tensor ? nullptr : node.object(0);
  return node.emit.integer(select(variable ? node.state.hasValue(*variable) : true, 1, 0))
      .to(node.outputType());
}

static Results lowerVariableShape(Node &node) {
  Tensor value = load(node, 0, prim::Status::NotFound);
  if (!value || !isa<IntegerType>(node.outputType()))
    return node.fail("its output must be of an integer type");
  return node.emit.fromSizes(value.shape(), node.outputType(), value.rank());
}

static Results lowerResourceGather(Node &node) {
  Tensor value = loadForRead(node);
  int64_t batchRank = node.integer("batch_dims");
  batchRank += batchRank < 0 ? node.input(1).rank() : 0;
  return value ? gather(node, value, node.checkAxis(batchRank, value.rank()), batchRank) : Results();
}

static Results lowerResourceGatherNd(Node &node) {
  Tensor value = loadForRead(node);
  return value ? gatherNd(node, value) : Results();
}

static Results lowerAssign(Node &node) {
  State::Shapes otherwise = takesResource(node) ? State::Shapes::AsDeclared : State::Shapes::Any;
  if (Object *variable = node.object(0))
    node.state.assign(*variable, node.input(1),
                      node.flag("validate_shape") ? State::Shapes::MustMatch : otherwise);
  return giveRef(node);
}

template <Function function>
static Results lowerAccumulate(Node &node) {
  return update(node, [&](Tensor old) -> Results {
    node.emit.require(node.input(1).rank() == old.rank(), "the ranks of the variable and the update differ");
    if (node.emit.hasFailed())
      return {};
    return map(function,
               {old, node.input(1).withShape(old.shape(), "the sizes of the variable and the update")});
  });
}

static Results lowerCountUpTo(Node &node) {
  Tensor old = loadForUpdate(node);
  if (!old || old.rank() != 0 || old.isReal() || isString(old.element()))
    return node.fail("the variable must be an integer scalar");
  Size limit = node.integer("limit");
  node.emit.require(old.toSizes().front() < limit, "it has reached its limit of {}", limit,
                    prim::Status::OutOfRange);
  node.state.store(*node.object(0), old + 1);
  return old;
}

/// The updates have a row for each index, or are one scalar.
static Results scatterRows(Node &node, std::optional<Function> function) {
  return update(node, [&](Tensor old) -> Results {
    Tensor indices = node.input(1);
    Tensor updates = node.input(2);
    if (old.rank() == 0 || indices.isReal())
      return node.fail("it needs a variable with rows, and integer indices");
    Shape shape = join(indices.shape(), ArrayRef(old.shape()).drop_front());
    if (updates.rank() > 0 && !node.hasRank(2, std::ssize(shape)))
      return {};
    updates = updates.rank() == 0
                  ? updates.broadcastTo(shape)
                  : updates.withShape(shape, "the sizes of the updates and of the rows that they go to");
    if (function == Function::Div && !old.isReal())
      node.emit.requireAll(updates != 0, "integer division by zero");
    return old.scatter(function, xla::compiles(node) ? indices : checkIndices(indices, old.size(0)), updates);
  });
}

template <Function function>
static Results lowerScatter(Node &node) {
  return scatterRows(node, function);
}

static Results lowerScatterUpdate(Node &node) { return scatterRows(node, std::nullopt); }

template <Function function>
static Results lowerScatterNd(Node &node) {
  return update(node, [&](Tensor old) { return scatterAtIndices(node, function, old, 1); });
}

static Results lowerScatterNdUpdate(Node &node) {
  return update(node, [&](Tensor old) { return scatterAtIndices(node, std::nullopt, old, 1); });
}

static Results lowerSliceAssign(Node &node) {
  return update(node, [&](Tensor old) { return assignToSlice(node, old); });
}

ArrayRef<OpRecord> getVariableOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"AnonymousHashTable", lowerAnonymousTable, DeclaresTable | Anonymous},
      {"Assign", lowerAssign, KeepsRank | Assigns | PassesText},
      {"AssignAdd", lowerAccumulate<Function::Add>, KeepsRank | Assigns | Adds},
      {"AssignAddVariableOp", lowerAccumulate<Function::Add>, Assigns | Adds},
      {"AssignSub", lowerAccumulate<Function::Sub>, KeepsRank | Assigns | Subtracts},
      {"AssignSubVariableOp", lowerAccumulate<Function::Sub>, Assigns | Subtracts},
      {"AssignVariableOp", lowerAssign, Assigns},
      {"CountUpTo", lowerCountUpTo},
      {"DestroyResourceOp", lowerDestroy, {}, "Only of an anonymous variable or table"},
      {"DestroyTemporaryVariable", lowerDestroy},
      {"DisableCopyOnRead", lowerNothing, OnlyLooks | NoOp},
      {"HashTable", lowerVariable, DeclaresTable},
      {"HashTableV2", lowerVariable, DeclaresTable},
      {"IsVariableInitialized", lowerIsInitialized, OnlyLooks | AsksIfInitialized},
      {"ReadVariableOp", lowerRead, KeepsRank | OnlyReads | PassesText},
      {"ResourceCountUpTo", lowerCountUpTo},
      {"ResourceGather", lowerResourceGather, OnlyReads},
      {"ResourceGatherNd", lowerResourceGatherNd, OnlyReads},
      {"ResourceScatterAdd", lowerScatter<Function::Add>, Adds},
      {"ResourceScatterDiv", lowerScatter<Function::Div>},
      {"ResourceScatterMax", lowerScatter<Function::Max>},
      {"ResourceScatterMin", lowerScatter<Function::Min>},
      {"ResourceScatterMul", lowerScatter<Function::Mul>},
      {"ResourceScatterNdAdd", lowerScatterNd<Function::Add>, Adds},
      {"ResourceScatterNdMax", lowerScatterNd<Function::Max>},
      {"ResourceScatterNdMin", lowerScatterNd<Function::Min>},
      {"ResourceScatterNdSub", lowerScatterNd<Function::Sub>, Subtracts},
      {"ResourceScatterNdUpdate", lowerScatterNdUpdate},
      {"ResourceScatterSub", lowerScatter<Function::Sub>, Subtracts},
      {"ResourceScatterUpdate", lowerScatterUpdate},
      {"ResourceStridedSliceAssign", lowerSliceAssign},
      {"ScatterAdd", lowerScatter<Function::Add>, KeepsRank | Adds},
      {"ScatterDiv", lowerScatter<Function::Div>, KeepsRank},
      {"ScatterMax", lowerScatter<Function::Max>, KeepsRank},
      {"ScatterMin", lowerScatter<Function::Min>, KeepsRank},
      {"ScatterMul", lowerScatter<Function::Mul>, KeepsRank},
      {"ScatterNdAdd", lowerScatterNd<Function::Add>, KeepsRank | Adds},
      {"ScatterNdMax", lowerScatterNd<Function::Max>, KeepsRank},
      {"ScatterNdMin", lowerScatterNd<Function::Min>, KeepsRank},
      {"ScatterNdSub", lowerScatterNd<Function::Sub>, KeepsRank | Subtracts},
      {"ScatterNdUpdate", lowerScatterNdUpdate, KeepsRank},
      {"ScatterSub", lowerScatter<Function::Sub>, KeepsRank | Subtracts},
      {"ScatterUpdate", lowerScatterUpdate, KeepsRank},
      {"StridedSliceAssign", lowerSliceAssign, PassesText},
      {"TemporaryVariable", lowerVariable, DeclaresVariable | Anonymous},
      {"VarHandleOp", lowerVariable, DeclaresVariable},
      {"Variable", lowerVariable, DeclaresVariable},
      {"VariableShape", lowerVariableShape, OnlyLooks},
      {"VariableV2", lowerVariable, DeclaresVariable},
      {"VarIsInitializedOp", lowerIsInitialized, OnlyLooks | AsksIfInitialized},
  };
  return kOps;
}

} // namespace sluice::lower
