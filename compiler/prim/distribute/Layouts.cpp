#include "compiler/prim/distribute/Layouts.h"

#include "compiler/prim/distribute/Costs.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/NodeNames.h"
#include "dialects/common/Warnings.h"
#include "dialects/prim/RuntimeOps.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

static constexpr size_t kMostWarnings = 5;

static bool mayHoldBatch(Value value) {
  return isTensor(value) && getTensorType(value).getRank() > 0 &&
         !isString(getTensorType(value).getElementType());
}

/// A tensor that does not list its sizes is represented by the reshapes that do.
static bool listsSizesOf(Value tensor, llvm::function_ref<bool(Value)> isSource) {
  auto reshape = tensor.getDefiningOp<ReshapeOp>();
  bool standsIn = reshape && !hasExtents(reshape.getInput());
  return mayHoldBatch(tensor) && hasExtents(tensor) && isSource(standsIn ? reshape.getInput() : tensor);
}

static SmallVector<Value> findTensors(func::FuncOp function, llvm::function_ref<bool(Value)> isSource) {
  SmallVector<Value> tensors(function.getArguments());
  for (Operation &op : function.front())
    llvm::append_range(tensors, op.getResults());
  llvm::erase_if(tensors, [&](Value tensor) { return !listsSizesOf(tensor, isSource); });
  return tensors;
}

static bool comesFromPipeline(Value tensor) {
  auto call = tensor.getDefiningOp<CallOp>();
  return isa_and_nonnull<scf::IfOp, scf::WhileOp>(tensor.getDefiningOp()) || (call && !call.getPure());
}

/// An input may have been reshaped at once, so that its first size is a multiple of the batch.
static Extent findBatch(Value tensor) {
  Value input = skipReshapes(tensor);
  if (!getTensorType(input).isDynamicDim(0) || hasExtents(input))
    return hasExtents(input) ? getExtents(input).front() : Extent{getTensorType(input).getDimSize(0), {}};
  Extent first = getExtents(tensor).front();
  Operation *product = first.value ? first.value.getDefiningOp<arith::MulIOp>() : nullptr;
  for (Operation *user : input.getUsers())
    if (auto dim = dyn_cast<DimOp>(user);
        product && dim && dim.getAxis() == 0 && dim->getBlock() == product->getBlock())
      return {ShapedType::kDynamic, dim};
  return first;
}

Source findBatchSource(func::FuncOp function) {
  SmallVector<Value> tensors = findTensors(function, llvm::IsaPred<BlockArgument>);
  if (tensors.empty())
    tensors = findTensors(function, comesFromPipeline);
  llvm::erase_if(tensors, [](Value tensor) { return !mayHoldBatch(skipReshapes(tensor)); });
  if (tensors.empty())
    return {};
  Extent batch = findBatch(std::ranges::max(tensors, {}, estimateBytes));
  return {.tensors = tensors, .open = batch.value, .fixed = batch.fixed};
}

SmallVector<OpOperand *> getOuterUses(Operation *op) {
  SmallVector<OpOperand *> uses;
  op->walk([&](Operation *inner) {
    for (OpOperand &use : inner->getOpOperands())
      if (use.get().getParentBlock() == op->getBlock())
        uses.push_back(&use);
  });
  return uses;
}

Layouts::Layouts(func::FuncOp function, const Source &source) : body(function.front()) {
  auto ops = llvm::to_vector(llvm::make_pointer_range(body));
  // What it computes here is never used.
  Emitter scratch(body.getTerminator());
  Batch batch(scratch, source.open, source.fixed);
  for (Value tensor : source.tensors) {
    Operation *op = tensor.getDefiningOp();
    if (source.isSharded && isa<ReshapeOp>(op))
      splits[op] = {{BatchAxis()}, BatchAxis(), std::nullopt};
    else if (source.isSharded)
      splits[op] = {{getTensorOperands(op).size(), std::nullopt}, BatchAxis(), std::nullopt};
    else if (batch.isFirstAxisOf(tensor))
      wholeBatches[tensor] = {};
  }
  for (Operation *op : ops)
    if (!splits.contains(op) && !keepsPartial(op))
      splitForward(op, batch);
  for (Operation *op : llvm::reverse(ops))
    splitBackward(op, batch);
}

const Split *Layouts::find(Operation *op) const {
  auto found = splits.find(op);
  return found == splits.end() ? nullptr : &found->second;
}

std::optional<BatchAxis> Layouts::getAxis(Value value) const {
  if (const Split *split = find(value))
    return split->result;
  auto found = wholeBatches.find(value);
  return found == wholeBatches.end() ? std::nullopt : std::optional(found->second);
}

/// An op that has no cut operands and a partial result passes on partial ones.
static bool isLinear(const Split &split) {
  return split.combiner && llvm::none_of(split.operands, [](auto axis) { return axis.has_value(); });
}

bool Layouts::takesParts(OpOperand &use) const {
  const Split *user = find(use.getOwner());
  const Split *maker = find(use.get());
  if (!user || !maker)
    return false;
  return isLinear(*user) || (maker->result && user->operands[use.getOperandNumber()] == maker->result);
}

bool Layouts::isNeededWhole(Value value) const {
  return llvm::any_of(value.getUses(), [&](OpOperand &use) { return !takesParts(use); });
}

/// The terms of a shared weight's gradient are added before they travel.
bool Layouts::keepsPartial(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  if (!isa<ReshapeOp, TransposeOp>(op) && (!map || map.getFunction() != Function::Add))
    return false;
  SmallVector<Value> operands = getTensorOperands(op);
  const Split *first = find(operands.front());
  const Split *last = find(operands.back());
  if (!first || !last || !first->combiner ||
      (map && (first->combiner != Function::Add || last->combiner != Function::Add)))
    return false;
  Split split = {{operands.size(), std::nullopt}, std::nullopt, first->combiner};
  splits[op] = split;
  return true;
}

static bool holdsIntegers(Value value) {
  return !isTensor(value) || isa<IntegerType>(getTensorType(value).getElementType());
}

void Layouts::splitForward(Operation *op, Batch &batch) {
  SmallVector<Value> operands = op->hasTrait<SizedResult>() ? getTensorOperands(op) : SmallVector<Value>();
  std::optional<Split> best;
  double leastGathered = INFINITY;
  for (auto [index, operand] : llvm::enumerate(operands)) {
    std::optional<BatchAxis> axis = getAxis(operand);
    std::optional<Split> split = axis ? batch.splitByOperand(op, index, *axis) : std::nullopt;
    if (!split)
      continue;
    double gathered = 0;
    for (auto [other, wanted] : llvm::zip_equal(operands, split->operands))
      gathered += find(other) && getAxis(other) && getAxis(other) != wanted ? estimateBytes(other) : 0;
    if (gathered < leastGathered) {
      best = split;
      leastGathered = gathered;
    }
  }
  if (leastGathered > 0)
    explain(op);
  if (!best)
    return;
  // Labels and indices that every process has are cheaper to check whole than to agree on.
  bool isCheap =
      isa<ReshapeOp>(op) || (holdsIntegers(op->getResult(0)) && llvm::all_of(operands, holdsIntegers));
  if (!isCheap || llvm::any_of(operands, [&](Value operand) { return find(operand); }))
    splits[op] = *best;
  else if (best->result)
    wholeBatches[op->getResult(0)] = *best->result;
}

/// What is needed only in parts is made only in parts. So each replica draws just its own random numbers.
void Layouts::splitBackward(Operation *op, Batch &batch) {
  if (splits.contains(op) || op->getNumResults() != 1 || op->use_empty() || !isTensor(op->getResult(0)))
    return;
  auto getWanted = [&](OpOperand &use) {
    const Split *user = find(use.getOwner());
    return user ? user->operands[use.getOperandNumber()] : std::nullopt;
  };
  std::optional<BatchAxis> wanted = getWanted(*op->use_begin());
  if (wanted && llvm::all_of(op->getUses(), [&](OpOperand &use) { return getWanted(use) == wanted; }))
    if (std::optional<Split> split = batch.splitByResult(op, *wanted))
      splits[op] = *split;
}

void Layouts::explain(Operation *op) {
  // Rows that update a table are gathered, which costs less than a sum of whole tables.
  if (isa<func::ReturnOp, StoreOp, ScatterOp, DimOp, ExtractOp>(op))
    return;
  auto matters = [&](OpOperand *use) {
    return getAxis(use->get()) && (!holdsIntegers(use->get()) || op->getNumRegions() > 0);
  };
  SmallVector<StringRef> names = getNodeNames(op->getLoc());
  StringRef name = names.empty() ? "" : names.front();
  if (llvm::none_of(getOuterUses(op), matters) || explained.size() == kMostWarnings ||
      !explained.insert(name).second)
    return;
  StringRef reason = "it mixes the examples";
  if (op->getNumRegions() > 0)
    reason = "loops and branches are not split";
  else if (auto call = dyn_cast<CallOp>(op))
    reason = calls(call, RuntimeOp::OnLists) ? "lists are not split" : "it is one step of the runtime";
  warn(op->getLoc(), "unsplit-node") << "node '" << name << "' needs the whole batch, because " << reason
                                     << "; the results are right, but its work is not divided";
}

} // namespace sluice
