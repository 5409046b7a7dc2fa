// How each primitive's result depends on the batch.
#include "compiler/prim/distribute/RowFlow.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

using enum Dependence::Kind;

static Type getElement(Operation *op) { return getTensorType(op->getResult(0)).getElementType(); }

/// With a fixed batch, the number of elements that a sum has added for each of its own.
static int64_t countTerms(ReduceOp reduce) {
  int64_t terms = 1;
  for (int64_t axis : reduce.getAxes())
    terms *= std::max<int64_t>(getTensorType(reduce.getInput()).getDimSize(axis), 0);
  return terms;
}

Dependence RowFlow::followReshape(ReshapeOp reshape) {
  Value input = reshape.getInput();
  Dependence rows = get(input);
  Dependence lost = {.kind = rows.isUniform ? None : Unknown, .taint = rows.taint, .degree = rows.degree};
  if (rows.place.axis == 0 || hasExtents(input)) {
    if (std::optional<Split> split = batch.follow(reshape, 0, rows.place)) {
      rows.place = *split->result;
      return rows;
    }
  }
  std::optional<BatchAxis> found = findBatchAxis(reshape);
  bool isCast = succeeded(verifyCompatibleShape(getTensorType(input), reshape.getType()));
  if (isCast && (!found || found->axis == rows.place.axis || !hasExtents(input))) {
    // It gives the batch a size that has been checked to be equal.
    if (Value size = getExtents(reshape)[rows.place.axis].value; size && !found && get(size).degree == 0)
      hasChanged |= batchSizes.insert(size).second;
    return rows;
  }
  bool isOrderKnown = rows.hasOwnRows() && rows.place.outer != Dependence::kUnknownOrder && hasExtents(input);
  bool cutsRowsApart = isOrderKnown && found && found->outer == 1;
  return cutsRowsApart ? rows.mix(getElement(reshape)) : lost;
}

/// The input has its rows along the axis that is gathered from.
Dependence RowFlow::followGatherOfRows(GatherOp gather) {
  Dependence input = get(gather.getInput());
  Dependence indices = get(gather.getIndices());
  if (indices.kind == None && gather->getParentOfType<scf::WhileOp>() &&
      gather.getIndices().getType().getRank() == 0)
    return {.kind = OneRow, .taint = input.taint};
  // With a fixed batch, the positions of the rows are constants like any others.
  bool findsOwnRows =
      indices.taint == Dependence::Position || indices.kind == Unknown ||
      (fixedBatch > 0 && indices.taint == Dependence::Clean && findBatchAxis(gather.getIndices()));
  if (!findsOwnRows || indices.taint == Dependence::Mixed)
    return input.with(indices.taint).mix(getElement(gather));
  if (indices.kind != Rows)
    return {.kind = Unknown, .taint = input.taint, .degree = input.degree};
  input.place = {gather.getAxisAttr().getInt() + indices.place.axis, indices.place.outer};
  return input;
}

Dependence RowFlow::followScatter(ScatterOp scatter) const {
  Dependence target = get(scatter.getInput());
  Dependence indices = get(scatter.getIndices());
  Dependence updates = get(scatter.getUpdates());
  if (target.isConstant() && indices.isConstant() && updates.isConstant())
    return {};
  Dependence::Taint taint = std::max(target.taint, updates.taint);
  if (indices.taint == Dependence::Mixed || target.kind == Reduced || updates.kind == Reduced)
    taint = Dependence::Mixed;
  if (target.kind == OneRow || indices.kind == OneRow || updates.kind == OneRow)
    return {.kind = OneRow, .taint = taint};
  Extent length = getExtents(scatter).front();
  bool mayHoldBatch = target.kind != None || (length.value && !get(length.value).isConstant()) ||
                      (fixedBatch > 0 && indices.kind == None && length.fixed % fixedBatch == 0);
  if (mayHoldBatch)
    return {.kind = Unknown, .taint = taint, .degree = updates.degree};
  bool isSum = scatter.getFunction() == Function::Add && target.known == Dependence::Zero &&
               indices.kind == Rows && (fixedBatch == 0 || length.fixed % fixedBatch != 0);
  if (!isSum)
    return {.kind = Unknown, .taint = Dependence::Mixed};
  return Dependence{.kind = Reduced, .taint = taint, .degree = updates.degree + 1, .terms = 0}.with(
      indices.taint);
}

/// The op works along the axis of the batch.
Dependence RowFlow::followAcrossRows(Operation *op, ArrayRef<Dependence> operands, size_t leader) {
  Dependence rows = operands[leader];
  if (rows.isUniform && !isa<ScanOp, PoolOp, PadOp, ConcatOp>(op))
    return {.taint = rows.taint, .degree = rows.degree};
  if (isa<BroadcastOp>(op))
    return {.kind = Unknown, .taint = rows.taint, .degree = rows.degree};
  if (auto gather = dyn_cast<GatherOp>(op))
    return followGatherOfRows(gather);
  auto getLength = [&](Value tensor) { return batch.getShape(tensor)[rows.place.axis]; };
  // Batches that are joined along their axis, and cut apart again, are several runs through the rows.
  auto isAnotherRun = [&](Value tensor) {
    return get(tensor).kind == Rows && get(tensor).place == rows.place &&
           getLength(tensor) == getLength(op->getOperand(0));
  };
  if (auto concat = dyn_cast<ConcatOp>(op); concat && llvm::all_of(concat.getInputs(), isAnotherRun)) {
    for (const Dependence &operand : operands)
      rows = rows.with(operand.taint);
    rows.place.outer *= std::ssize(operands);
    return rows;
  }
  auto slice = dyn_cast<SliceOp>(op);
  if (!slice || slice.getStrides()[rows.place.axis] != 1)
    return Dependence{.kind = Unknown, .taint = rows.taint}.mix(getElement(op));
  Value start = slice.getStarts()[rows.place.axis];
  if (getLength(slice) == 1 && !getKnownInteger(start) && op->getParentOfType<scf::WhileOp>())
    return {.kind = OneRow, .taint = rows.taint};
  std::optional<Size> run = divideExactly(getLength(slice.getInput()), rows.place.outer);
  std::optional<Size> runs = run ? divideExactly(getLength(slice), *run) : std::nullopt;
  if (!runs || runs->getKnown() <= 0 || !divideExactly(batch.trace(start), *run))
    return rows.mix(getElement(op));
  rows.place.outer = runs->getStatic();
  return rows;
}

Dependence RowFlow::followRows(Operation *op, ArrayRef<Dependence> operands, size_t leader) {
  if (auto reshape = dyn_cast<ReshapeOp>(op))
    return followReshape(reshape);
  Dependence result = operands[leader];
  std::optional<Split> split = batch.follow(op, leader, result.place);
  if (!split)
    return followAcrossRows(op, operands, leader);
  for (auto [index, other] : llvm::enumerate(operands)) {
    if (index == leader)
      continue;
    std::optional<BatchAxis> wanted = split->operands[index];
    if (other.hasOwnRows() && (!wanted || wanted->axis != other.place.axis))
      return {.kind = Unknown, .taint = Dependence::Mixed};
    result = result.with(other.kind == Reduced ? Dependence::Mixed : other.taint);
    result.degree += isa<Contraction>(op) ? other.degree : 0;
    result.isUniform &= other.kind == None || other.isUniform;
    result.known = Dependence::Any;
  }
  if (split->result) {
    result.place = *split->result;
    return result;
  }
  bool adds = split->combiner == Function::Add;
  auto reduce = dyn_cast<ReduceOp>(op);
  return {.kind = result.isUniform && split->combiner != Function::Mul ? None : Reduced,
          .taint = result.taint,
          .combiner = *split->combiner,
          .degree = result.degree + (adds ? 1 : 0),
          .terms = reduce ? countTerms(reduce) : fixedBatch};
}

/// No operand has rows.
Dependence RowFlow::followOthers(Operation *op, ArrayRef<Dependence> operands) {
  auto gather = dyn_cast<GatherOp>(op);
  Dependence result = operands.front();
  if (gather && operands.back().kind == None && result.kind != Unknown)
    return result.with(operands.back().taint);
  for (Dependence other : operands.drop_front()) {
    if (gather && other.taint == Dependence::Position && result.kind != None)
      other.taint = Dependence::Clean;
    int degree = result.degree + other.degree;
    if (isa<Contraction>(op))
      result.degree = other.degree = degree;
    result = join(result, other);
  }
  if (!isa<ReshapeOp, BroadcastOp, TransposeOp, SliceOp>(op))
    result.known = Dependence::Any;
  if (result.kind != Reduced || isa<ReshapeOp, BroadcastOp, TransposeOp, SliceOp, PadOp, ConcatOp>(op))
    return result;
  auto reduce = dyn_cast<ReduceOp>(op);
  if (reduce)
    result.terms *= countTerms(reduce);
  bool isLinear = isa<Contraction>(op) && result.combiner == Function::Add &&
                  operands.front().kind != operands.back().kind;
  return isLinear || (reduce && reduce.getFunction() == result.combiner) ? result
                                                                         : result.mix(getElement(op));
}

Dependence RowFlow::followPrimitive(Operation *op) {
  Value result = op->getResult(0);
  if (isa<UndefinedOp>(op) || (isa<ConstantOp>(op) && getSplatNumber(result) == 0))
    return {.known = Dependence::Zero};
  if (isa<IotaOp>(op)) {
    Value length = getExtents(result).front().value;
    Dependence::Kind kind = length ? get(length).kind : None;
    if (!length || get(length).isConstant() || kind == OneRow)
      return {.kind = kind};
    return {.kind = Unknown, .taint = kind == None ? Dependence::Position : Dependence::Clean};
  }
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return followScatter(scatter);
  SmallVector<Value> sources =
      isa<FromScalarsOp>(op) ? llvm::to_vector_of<Value>(op->getOperands()) : getTensorOperands(op);
  auto operands = llvm::map_to_vector(sources, [&](Value source) { return get(source); });
  if (operands.empty())
    return {};
  if (auto map = dyn_cast<MapOp>(op))
    return applyFunction(map, operands, fixedBatch);
  auto *leader = llvm::find_if(operands, std::mem_fn(&Dependence::hasOwnRows));
  if (leader == operands.end())
    leader = std::ranges::find(operands, Rows, &Dependence::kind);
  if (leader == operands.end())
    return followOthers(op, operands);
  // Positions that find rows in data of an unknown layout have served their purpose.
  if (isa<GatherOp>(op) && operands.front().kind == Unknown && leader->taint == Dependence::Position)
    leader->taint = Dependence::Clean;
  return followRows(op, operands, leader - operands.begin());
}

} // namespace sluice
