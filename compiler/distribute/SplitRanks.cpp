#include "compiler/distribute/Passes.h"
#include "compiler/distribute/Tokens.h"
#include "compiler/emit/Cleanup.h"
#include "dialects/common/Ranks.h"
#include "dialects/prim/Messages.h"
#include "dialects/prim/Sizes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_SPLITRANKSPASS
#include "compiler/distribute/Passes.h.inc"

namespace {

/// What all ranks' functions have to agree on. Transfers are numbered in the order of their sends.
struct Plan {
  Plan(func::FuncOp function, int64_t rankCount, bool compresses)
      : needs(function, rankCount), tokens(findTokens(function, needs, rankCount)), compresses(compresses) {
    for (const Token &token : tokens) {
      tokensAfter[token.after].push_back(&token);
      tokensBefore[token.before].push_back(&token);
    }
    number(function.front());
  }

  void number(ValueRange values) {
    for (Value value : values)
      for (int64_t receiver : needs.getReceivers(value))
        numbers.try_emplace({value.getAsOpaquePointer(), receiver}, numbers.size());
  }

  void number(Block &block) {
    number(block.getArguments());
    for (Operation &op : block) {
      if (op.getNumRegions() > 0)
        skeletons.try_emplace(&op, skeletons.size());
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          number(inner);
      number(op.getResults());
      for (const Token *token : tokensAfter.lookup(&op))
        numbers.try_emplace({token, token->receiver}, numbers.size());
    }
  }

  Needs needs;
  SmallVector<Token> tokens;
  bool compresses;
  DenseMap<Operation *, SmallVector<const Token *>> tokensAfter;
  DenseMap<Operation *, SmallVector<const Token *>> tokensBefore;
  /// By a value or a token, and its receiver.
  DenseMap<std::pair<const void *, int64_t>, int64_t> numbers;
  DenseMap<Operation *, int64_t> skeletons;
};

/// Copies what one rank runs. Its own ops keep their order; all else is made or received when first needed.
class RankBuilder {
public:
  RankBuilder(const Plan &plan, int64_t rank) : plan(plan), needs(plan.needs), rank(rank) {}

  void copyBlock(Block &source, Block &target);

private:
  OpBuilder getBuilder(Block *source) const;
  bool isOwn(Operation *op) const;
  Value get(Value value);
  SmallVector<Value> getCarried(ValueRange sources, ValueRange targets);
  void copy(Operation *op);
  void copyWithRegions(Operation *op);
  void copyTerminator(Operation *op);
  RankedTensorType getWireType(Value value) const;
  Value makeHeader(ImplicitLocOpBuilder &builder, const void *subject, int64_t receiver, int64_t peer) const;
  void send(ValueRange values);
  Value receive(Value value);
  void passTokens(ArrayRef<const Token *> tokens, Operation *op);

  const Plan &plan;
  const Needs &needs;
  int64_t rank;
  IRMapping copies;
  DenseMap<Block *, Block *> blocks;
};

} // namespace

OpBuilder RankBuilder::getBuilder(Block *source) const {
  OpBuilder builder(source->getParent()->getContext());
  builder.setInsertionPointToEnd(blocks.lookup(source));
  return builder;
}

bool RankBuilder::isOwn(Operation *op) const {
  bool hasHome = op->getNumResults() > 0 && needs.getHome(op->getResult(0));
  return needs.runs(op, rank) && (hasHome || op->getNumRegions() > 0 || !isMemoryEffectFree(op));
}

Value RankBuilder::get(Value value) {
  for (SmallVector<Value> pending = {value}; !pending.empty();) {
    Value next = pending.back();
    if (copies.contains(next)) {
      pending.pop_back();
      continue;
    }
    bool isRemote = !needs.makes(next, rank);
    ValueRange inputs;
    if (!isRemote)
      inputs = next.getDefiningOp()->getOperands();
    else if (isTensor(next))
      inputs = getDynamicSizes(next);
    size_t count = pending.size();
    llvm::copy_if(llvm::reverse(inputs), std::back_inserter(pending),
                  [&](Value input) { return !copies.contains(input); });
    if (pending.size() > count)
      continue;
    if (isRemote)
      copies.map(next, receive(next));
    else
      getBuilder(next.getParentBlock()).clone(*next.getDefiningOp(), copies);
  }
  return copies.lookup(value);
}

/// Those of `sources` whose target this rank passes on.
SmallVector<Value> RankBuilder::getCarried(ValueRange sources, ValueRange targets) {
  SmallVector<Value> carried;
  for (auto [source, target] : llvm::zip_equal(sources, targets))
    if (needs.makes(target, rank))
      carried.push_back(get(source));
  return carried;
}

RankedTensorType RankBuilder::getWireType(Value value) const {
  if (!isTensor(value))
    return RankedTensorType::get({}, value.getType());
  RankedTensorType type = getTensorType(value);
  bool isCompressed = plan.compresses && type.getElementType().isF32() && type.getRank() > 0;
  return isCompressed ? type.clone(BFloat16Type::get(value.getContext())) : type;
}

Value RankBuilder::makeHeader(ImplicitLocOpBuilder &builder, const void *subject, int64_t receiver,
                              int64_t peer) const {
  return ConstantOp::create(builder, builder.getI64TensorAttr({plan.numbers.at({subject, receiver}), peer}));
}

static Value convert(ImplicitLocOpBuilder &builder, Value tensor, RankedTensorType type) {
  return tensor.getType() == type
             ? tensor
             : MapOp::create(builder, type, Function::Convert, tensor, getDynamicSizes(tensor));
}

static CallOp createCall(ImplicitLocOpBuilder &builder, StringRef callee, ValueRange inputs,
                         TypeRange results = {}, ValueRange sizes = {}) {
  SmallVector<int64_t> owned(inputs.size() - 1, 1);
  return CallOp::create(builder, results, callee, inputs, sizes, "a transfer", owned, /*allocates=*/false,
                        /*pure=*/false);
}

/// The runtime takes only so many axes, and needs none.
static bool isTooDeep(RankedTensorType type) { return type.getRank() > SLUICE_MAX_RANK; }

static std::pair<RankedTensorType, Value> flatten(ImplicitLocOpBuilder &builder, RankedTensorType type,
                                                  ValueRange sizes) {
  int64_t fixed = 1;
  for (int64_t size : type.getShape())
    fixed *= ShapedType::isDynamic(size) ? 1 : size;
  Value count = arith::ConstantIntOp::create(builder, fixed, 64);
  for (Value size : sizes)
    count = arith::MulIOp::create(builder, count, size);
  return {type.clone({ShapedType::kDynamic}), count};
}

void RankBuilder::send(ValueRange values) {
  for (Value value : values) {
    SmallVector<int64_t> receivers = needs.getReceivers(value);
    if (receivers.empty() || needs.getHome(value) != rank)
      continue;
    ImplicitLocOpBuilder builder(value.getLoc(), getBuilder(value.getParentBlock()));
    Value own = copies.lookup(value);
    RankedTensorType type = getWireType(value);
    Value message = isTensor(value) ? convert(builder, own, type) : FromScalarsOp::create(builder, type, own);
    if (isTooDeep(type)) {
      auto [vector, count] = flatten(builder, type, getDynamicSizes(message));
      message = ReshapeOp::create(builder, vector, message, count);
    }
    for (int64_t receiver : receivers)
      createCall(builder, kSend,
                 {makeHeader(builder, value.getAsOpaquePointer(), receiver, receiver), message});
  }
}

Value RankBuilder::receive(Value value) {
  ImplicitLocOpBuilder builder(value.getLoc(), getBuilder(value.getParentBlock()));
  Value header = makeHeader(builder, value.getAsOpaquePointer(), rank, needs.getHome(value).value_or(0));
  RankedTensorType type = getWireType(value);
  if (!isTensor(value))
    return ExtractOp::create(builder, createCall(builder, kReceive, header, type).getResult(0), 0);
  auto sizes = llvm::map_to_vector(getDynamicSizes(value), [&](Value size) { return copies.lookup(size); });
  Value message;
  if (isTooDeep(type)) {
    auto [vector, count] = flatten(builder, type, sizes);
    message = createCall(builder, kReceive, header, vector, count).getResult(0);
  } else {
    message = createCall(builder, kReceive, header, type, sizes).getResult(0);
  }
  if (!hasExtents(message))
    message = ReshapeOp::create(builder, type, message, sizes);
  return convert(builder, message, getTensorType(value));
}

void RankBuilder::passTokens(ArrayRef<const Token *> tokens, Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), getBuilder(op->getBlock()));
  for (const Token *token : tokens) {
    if (token->after == op && token->sender == rank)
      createCall(builder, kSend, makeHeader(builder, token, token->receiver, token->receiver));
    if (token->before == op && token->receiver == rank)
      createCall(builder, kReceive, makeHeader(builder, token, rank, token->sender));
  }
}

void RankBuilder::copy(Operation *op) {
  for (Value operand : op->getOperands())
    get(operand);
  getBuilder(op->getBlock()).clone(*op, copies)->removeAttr(kRankAttribute);
}

/// The op is added last, after all that its regions have needed from outside.
void RankBuilder::copyWithRegions(Operation *op) {
  auto loop = dyn_cast<scf::WhileOp>(op);
  OperationState state(op->getLoc(), op->getName());
  state.addOperands(loop ? getCarried(loop.getInits(), loop.getBeforeArguments())
                         : SmallVector{get(op->getOperand(0))});
  state.addAttribute(kSkeletonAttribute, Builder(op->getContext()).getI64IntegerAttr(plan.skeletons.at(op)));
  auto isCarried = [&](Value value) { return needs.makes(value, rank); };
  for (Region &region : op->getRegions()) {
    Region *target = state.addRegion();
    for (Block &block : region) {
      Block &copied = target->emplaceBlock();
      for (Value argument : llvm::make_filter_range(block.getArguments(), isCarried))
        copies.map(argument, copied.addArgument(argument.getType(), argument.getLoc()));
      copyBlock(block, copied);
    }
  }
  auto results = llvm::filter_to_vector<6>(ValueRange(op->getResults()), isCarried);
  state.addTypes(ValueRange(results).getTypes());
  copies.map(results, getBuilder(op->getBlock()).create(state)->getResults());
}

void RankBuilder::copyTerminator(Operation *op) {
  Operation *parent = op->getParentOp();
  SmallVector<Value> operands;
  if (auto condition = dyn_cast<scf::ConditionOp>(op)) {
    operands = getCarried(condition.getArgs(), parent->getResults());
    operands.insert(operands.begin(), get(condition.getCondition()));
  } else if (auto loop = dyn_cast<scf::WhileOp>(parent)) {
    operands = getCarried(op->getOperands(), loop.getBeforeArguments());
  } else if (isa<scf::IfOp>(parent)) {
    operands = getCarried(op->getOperands(), parent->getResults());
  } else if (rank == 0) {
    operands = llvm::map_to_vector(op->getOperands(), [&](Value output) { return get(output); });
  }
  getBuilder(op->getBlock()).create(op->getLoc(), op->getName().getIdentifier(), operands);
}

void RankBuilder::copyBlock(Block &source, Block &target) {
  blocks[&source] = &target;
  if (isa<func::FuncOp>(source.getParentOp()))
    copies.map(source.getArguments(), target.getArguments());
  send(source.getArguments());
  for (Operation &op : source) {
    passTokens(plan.tokensBefore.lookup(&op), &op);
    if (op.hasTrait<OpTrait::IsTerminator>())
      return copyTerminator(&op);
    if (!isOwn(&op))
      continue;
    op.getNumRegions() > 0 ? copyWithRegions(&op) : copy(&op);
    send(op.getResults());
    passTokens(plan.tokensAfter.lookup(&op), &op);
  }
}

static void split(func::FuncOp function, int64_t rankCount, bool compresses) {
  auto gpuRanks = function->getParentOp()->getAttrOfType<DenseI64ArrayAttr>(kGpuRanksAttribute);
  Plan plan(function, rankCount, compresses);
  OpBuilder builder(function);
  for (int64_t rank = 0; rank < (isQueueRunner(function) ? 1 : rankCount); ++rank) {
    func::FuncOp part = builder.cloneWithoutRegions(function);
    setRank(part, rank);
    if (gpuRanks && !gpuRanks.empty() && !llvm::is_contained(gpuRanks.asArrayRef(), rank))
      part->setAttr(kOnHostAttribute, builder.getUnitAttr());
    if (rank > 0) {
      part.setName(function.getName().str() + ":" + std::to_string(rank));
      part.setType(builder.getFunctionType(function.getArgumentTypes(), {}));
    }
    if (rank > 0 && isEntry(part)) {
      EntryInterface entry = getEntryInterface(part);
      entry.outputs.clear();
      setEntryInterface(part, entry);
    }
    RankBuilder(plan, rank).copyBlock(function.front(), *part.addEntryBlock());
  }
  function.erase();
}

namespace {
struct SplitRanksPass : impl::SplitRanksPassBase<SplitRanksPass> {
  using SplitRanksPassBase::SplitRanksPassBase;

  void runOnOperation() override {
    int64_t rankCount = countRanks(getOperation());
    if (rankCount > 1)
      for (func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
        split(function, rankCount, compresses);
  }
};
} // namespace

} // namespace sluice
