#include "compiler/prim/distribute/RowFlow.h"

#include "dialects/prim/Messages.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

using enum Dependence::Kind;

/// Each walk takes the rows once more around every loop.
static constexpr int kMostWalks = 32;

bool listsSizes(Value tensor) {
  auto call = tensor.getDefiningOp<CallOp>();
  return hasExtents(tensor) || (call && !call.getAllocates());
}

static bool holdsList(Value value) { return isTensor(value) && isList(value); }

static SmallVector<Value> findLists(Operation *op) {
  SmallVector<Value> found(op->getOperands());
  llvm::append_range(found, op->getResults());
  llvm::erase_if(found, std::not_fn(holdsList));
  return found;
}

RowFlow::RowFlow(func::FuncOp function, ArrayRef<int32_t> inputs, int64_t fixedBatch)
    : fixedBatch(fixedBatch), scratch(ModuleOp::create(function.getLoc())),
      emit(scratch->getBody(), scratch->getBody()->end(), function.getLoc()),
      batch(emit,
            fixedBatch > 0
                ? Value()
                : DimOp::create(emit.builder, emit.location, function.getArgument(inputs.front()), 0),
            fixedBatch) {
  for (int32_t input : inputs)
    values[function.getArgument(input)] = Dependence::ofRows({});
  groupLists(function);
  for (int walk = 0; walk < kMostWalks && std::exchange(hasChanged, false); ++walk)
    visitBlock(function.front());
}

void RowFlow::groupLists(func::FuncOp function) {
  auto unite = [&](ValueRange first, ValueRange second) {
    for (auto [a, b] : llvm::zip(first, second))
      if (holdsList(a))
        lists.unionSets(a, b);
  };
  function.walk([&](Operation *op) {
    if (auto loop = dyn_cast<scf::WhileOp>(op)) {
      unite(loop.getBeforeArguments(), loop.getInits());
      unite(loop.getBeforeArguments(), loop.getYieldOp().getOperands());
      unite(loop.getConditionOp().getArgs(), loop.getAfterArguments());
      unite(loop.getConditionOp().getArgs(), loop.getResults());
    } else if (isa<scf::YieldOp>(op) && isa<scf::IfOp>(op->getParentOp())) {
      unite(op->getOperands(), op->getParentOp()->getResults());
    } else if (isa<CallOp>(op)) {
      SmallVector<Value> all = findLists(op);
      for (Value list : all)
        lists.unionSets(all.front(), list);
    }
  });
}

Dependence RowFlow::get(Value value) const {
  return values.lookup(lists.contains(value) ? lists.getLeaderValue(value) : value);
}

void RowFlow::widen(Value value, const Dependence &more) {
  auto [entry, isNew] = values.try_emplace(lists.contains(value) ? lists.getLeaderValue(value) : value, more);
  Dependence wider = join(entry->second, more);
  hasChanged |= isNew ? holdsList(value) : wider != entry->second;
  entry->second = wider;
}

/// A number divides a fixed size by chance, so with a fixed batch only the first axis counts.
std::optional<BatchAxis> RowFlow::findBatchAxis(Value tensor) {
  if (!listsSizes(tensor))
    return std::nullopt;
  Shape shape = batch.getShape(tensor);
  if (fixedBatch > 0)
    return !shape.empty() && shape.front() == fixedBatch ? std::optional(BatchAxis()) : std::nullopt;
  auto holdsBatch = [&](Size size) { return size != 0 && divideExactly(size, batch.getSize()); };
  if (llvm::count_if(shape, holdsBatch) != 1)
    return std::nullopt;
  const Size *size = llvm::find_if(shape, holdsBatch);
  return BatchAxis{size - shape.begin(), *size == batch.getSize() ? 1 : Dependence::kUnknownOrder};
}

/// A constant that is repeated as often as the data says depends on that data.
Dependence::Kind RowFlow::findKindOfSizes(Value tensor) const {
  for (Value value : hasExtents(tensor) ? getDynamicSizes(tensor) : ValueRange())
    if (Dependence size = get(value); size.kind != None || size.taint != Dependence::Clean)
      return size.kind == OneRow ? OneRow : Unknown;
  return None;
}

void RowFlow::setTensor(Value tensor, Dependence dependence) {
  if (Dependence::Kind kind = findKindOfSizes(tensor); dependence.kind == None && kind != None)
    dependence = {.kind = kind, .taint = dependence.taint};
  bool isPlaced = dependence.kind == Rows || dependence.kind == OneRow;
  std::optional<BatchAxis> place;
  if (!isPlaced && (fixedBatch == 0 || dependence.kind == Unknown))
    place = findBatchAxis(tensor);
  if (place) {
    dependence.isUniform = dependence.kind == None;
    dependence.taint = dependence.kind == Reduced ? Dependence::Mixed : dependence.taint;
    dependence.kind = Rows;
    dependence.place = *place;
  }
  values[tensor] = dependence;
}

void RowFlow::visitBlock(Block &block) {
  for (Operation &op : block.without_terminator())
    visit(&op);
}

void RowFlow::visit(Operation *op) {
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return visitBranch(branch);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return visitLoop(loop);
  if (auto call = dyn_cast<CallOp>(op))
    return visitCall(call);
  if (auto store = dyn_cast<StoreOp>(op)) {
    stored.insert(skipReshapes(store.getValue()));
    storesRows |= get(store.getValue()).kind != None;
  }
  if (op->getNumResults() != 1 || holdsList(op->getResult(0)))
    return;
  Value result = op->getResult(0);
  if (isTensor(result))
    return setTensor(result, followPrimitive(op));
  Dependence size = followSize(op);
  values[result] = size;
}

/// Such a branch gives either the batch's own statistics or stored ones, or what is computed with them.
static std::optional<Dependence> findCleanMode(const Dependence &plain, const Dependence &other) {
  bool isPlain = plain.taint <= Dependence::InOneMode &&
                 (plain.kind == Rows || (plain.kind == None && plain.known == Dependence::Any));
  bool mixes = other.kind == Reduced || other.taint == Dependence::Mixed;
  return isPlain && mixes ? std::optional(plain.with(Dependence::InOneMode)) : std::nullopt;
}

void RowFlow::visitBranch(scf::IfOp branch) {
  for (Region &region : branch->getRegions())
    if (!region.empty())
      visitBlock(region.front());
  Dependence condition = get(branch.getCondition());
  if (condition.kind != None)
    branch.walk([&](StoreOp) { storesRows = true; });
  for (auto [index, result] : llvm::enumerate(branch.getResults())) {
    Dependence first = get(branch.thenYield().getOperand(index));
    Dependence second = get(branch.elseYield().getOperand(index));
    Dependence either = join(first, second);
    if (condition.isConstant())
      either = findCleanMode(first, second).value_or(findCleanMode(second, first).value_or(either));
    if (condition.kind != None && (either.kind == None || either.kind == Reduced))
      either = {.kind = condition.kind == OneRow ? OneRow : Unknown, .taint = either.taint};
    bool decidesForAll = condition.kind != None && condition.kind != OneRow;
    if (!holdsList(result))
      values[result] = either.with(decidesForAll && condition.taint != Dependence::Clean ? Dependence::Mixed
                                                                                         : Dependence::Clean);
  }
}

/// The condition taints nothing. A loop often runs until the longest row has ended, and leaves the others
/// alone.
void RowFlow::visitLoop(scf::WhileOp loop) {
  auto assign = [&](ValueRange targets, ValueRange sources) {
    for (auto [target, source] : llvm::zip_equal(targets, sources))
      if (Dependence dependence = get(source); !holdsList(target))
        values[target] = dependence;
  };
  for (auto [argument, first] : llvm::zip_equal(loop.getBeforeArguments(), loop.getInits()))
    if (!holdsList(argument))
      widen(argument, get(first));
  visitBlock(*loop.getBeforeBody());
  assign(loop.getAfterArguments(), loop.getConditionOp().getArgs());
  visitBlock(*loop.getAfterBody());
  for (auto [argument, next] : llvm::zip_equal(loop.getBeforeArguments(), loop.getYieldOp().getOperands())) {
    Dependence carried = get(next);
    bool reachesNextRow = carried.kind == OneRow && !loop->getParentOfType<scf::WhileOp>();
    if (!holdsList(argument))
      widen(argument, carried.with(reachesNextRow ? Dependence::Mixed : Dependence::Clean));
  }
  assign(loop.getResults(), loop.getConditionOp().getArgs());
}

/// For the items that are the rows of a tensor, and the reverse.
static Dependence shiftAxis(Dependence dependence, int64_t by) {
  if (dependence.kind == OneRow && by > 0)
    return Dependence::ofRows({}).with(dependence.taint);
  if (dependence.kind == Rows && dependence.place.axis + by < 0)
    return {.kind = dependence.isUniform ? None : OneRow, .taint = dependence.taint};
  dependence.place.axis += dependence.kind == Rows ? by : 0;
  return dependence;
}

void RowFlow::visitListCall(CallOp call) {
  Value list = findLists(call).front();
  if (calls(call, "list_set") || calls(call, "list_push") || calls(call, "list_scatter") ||
      calls(call, "list_split")) {
    Dependence item = shiftAxis(get(call.getInputs()[1]), calls(call, "list_scatter") ? -1 : 0);
    if (item.kind != None && !holdsList(call.getInputs()[1]))
      widen(list, calls(call, "list_split") ? Dependence{.kind = Unknown, .taint = item.taint} : item);
  }
  Dependence items = get(list);
  for (Value result : call.getOutputs()) {
    if (holdsList(result))
      continue;
    Dependence read = shiftAxis(items, calls(call, "list_gather") ? 1 : 0);
    bool keepsLayout = calls(call, "list_get") || calls(call, "list_pop") || calls(call, "list_gather");
    if (calls(call, "list_size") || calls(call, "list_element_shape"))
      read = {};
    // One list may hold tensors of several processes.
    else if (read.kind != None &&
             (!keepsLayout || (read.kind == Rows && read.place.axis >= getTensorType(result).getRank())))
      read = {.kind = Unknown, .taint = read.taint};
    setTensor(result, read);
  }
}

/// Most ops of the runtime treat each element, or each row of a matrix, by itself.
static bool mixesRows(CallOp call, Value input, const Dependence &dependence) {
  if (calls(call, "permutation"))
    return !dependence.isConstant() && dependence.kind != OneRow;
  if (dependence.kind == Reduced)
    return !isa<IntegerType>(getTensorType(input).getElementType());
  bool isAlongRows =
      dependence.hasOwnRows() && (dependence.place.axis > 0 || getTensorType(input).getRank() == 1);
  return isAlongRows && calls(call, RuntimeOp::WorksAlongRows);
}

void RowFlow::visitCall(CallOp call) {
  if (!findLists(call).empty())
    return visitListCall(call);
  Dependence result = {.kind = calls(call, RuntimeOp::Draws) ? Unknown : None};
  Value leader;
  for (Value input : call.getInputs()) {
    Dependence dependence = get(input);
    if (mixesRows(call, input, dependence))
      result = {.kind = Unknown, .taint = Dependence::Mixed};
    if (dependence.kind == None)
      continue;
    result.kind = dependence.kind == OneRow || result.kind == OneRow ? OneRow : Unknown;
    result = result.with(dependence.taint == Dependence::Mixed ? Dependence::Mixed : Dependence::Clean);
    if (!leader && dependence.kind == Rows && dependence.place.axis == 0 && listsSizes(input))
      leader = input;
  }
  if (result.kind == Unknown && calls(call, "unique"))
    result = result.with(Dependence::Position);
  storesRows |= result.kind != None && calls(call, "queue_enqueue");
  for (Value output : call.getOutputs()) {
    bool keepsRows = leader && listsSizes(output) && getTensorType(output).getRank() > 0 &&
                     batch.getShape(output).front() == batch.getShape(leader).front();
    setTensor(output, keepsRows ? Dependence::ofRows(get(leader).place).with(result.taint) : result);
  }
}

} // namespace sluice
