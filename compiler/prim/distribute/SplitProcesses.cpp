#include "compiler/prim/builder/Cleanup.h"
#include "compiler/prim/distribute/Passes.h"
#include "compiler/prim/distribute/Tokens.h"
#include "dialects/common/Processes.h"
#include "dialects/prim/Messages.h"
#include "dialects/prim/Sizes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_SPLITPROCESSESPASS
#include "compiler/prim/distribute/Passes.h.inc"

namespace {

/// What all processes' functions have to agree on. Transfers are numbered in the order of their sends.
struct Plan {
  Plan(func::FuncOp function, int64_t processCount, bool compresses)
      : needs(function, processCount), tokens(findTokens(function, needs, processCount)),
        compresses(compresses) {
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
        controlFlowIds.try_emplace(&op, controlFlowIds.size());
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
  DenseMap<Operation *, int64_t> controlFlowIds;
};

/// Copies what one process runs. Its own ops keep their order; all else is made or received when first
/// needed.
class ProcessBuilder {
public:
  ProcessBuilder(const Plan &plan, int64_t process) : plan(plan), needs(plan.needs), process(process) {}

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
  int64_t process;
  IRMapping copies;
  DenseMap<Block *, Block *> blocks;
};

} // namespace

OpBuilder ProcessBuilder::getBuilder(Block *source) const {
  OpBuilder builder(source->getParent()->getContext());
  builder.setInsertionPointToEnd(blocks.lookup(source));
  return builder;
}

bool ProcessBuilder::isOwn(Operation *op) const {
  bool hasHome = op->getNumResults() > 0 && needs.getHome(op->getResult(0));
  return needs.runs(op, process) && (hasHome || op->getNumRegions() > 0 || !isMemoryEffectFree(op));
}

Value ProcessBuilder::get(Value value) {
  for (SmallVector<Value> pending = {value}; !pending.empty();) {
    Value next = pending.back();
    if (copies.contains(next)) {
      pending.pop_back();
      continue;
    }
    bool isRemote = !needs.makes(next, process);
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

/// Those of `sources` whose target this process passes on.
SmallVector<Value> ProcessBuilder::getCarried(ValueRange sources, ValueRange targets) {
  SmallVector<Value> carried;
  for (auto [source, target] : llvm::zip_equal(sources, targets))
    if (needs.makes(target, process))
      carried.push_back(get(source));
  return carried;
}

RankedTensorType ProcessBuilder::getWireType(Value value) const {
  if (!isTensor(value))
    return RankedTensorType::get({}, value.getType());
  RankedTensorType type = getTensorType(value);
  bool isCompressed = plan.compresses && type.getElementType().isF32() && type.getRank() > 0;
  return isCompressed ? type.clone(BFloat16Type::get(value.getContext())) : type;
}

Value ProcessBuilder::makeHeader(ImplicitLocOpBuilder &builder, const void *subject, int64_t receiver,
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

void ProcessBuilder::send(ValueRange values) {
  for (Value value : values) {
    SmallVector<int64_t> receivers = needs.getReceivers(value);
    if (receivers.empty() || needs.getHome(value) != process)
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

Value ProcessBuilder::receive(Value value) {
  ImplicitLocOpBuilder builder(value.getLoc(), getBuilder(value.getParentBlock()));
  Value header = makeHeader(builder, value.getAsOpaquePointer(), process, needs.getHome(value).value_or(0));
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

void ProcessBuilder::passTokens(ArrayRef<const Token *> tokens, Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), getBuilder(op->getBlock()));
  for (const Token *token : tokens) {
    if (token->after == op && token->sender == process)
      createCall(builder, kSend, makeHeader(builder, token, token->receiver, token->receiver));
    if (token->before == op && token->receiver == process)
      createCall(builder, kReceive, makeHeader(builder, token, process, token->sender));
  }
}

void ProcessBuilder::copy(Operation *op) {
  for (Value operand : op->getOperands())
    get(operand);
  getBuilder(op->getBlock()).clone(*op, copies)->removeAttr(kProcessAttribute);
}

/// The op is added last, after all that its regions have needed from outside.
void ProcessBuilder::copyWithRegions(Operation *op) {
  auto loop = dyn_cast<scf::WhileOp>(op);
  OperationState state(op->getLoc(), op->getName());
  state.addOperands(loop ? getCarried(loop.getInits(), loop.getBeforeArguments())
                         : SmallVector{get(op->getOperand(0))});
  state.addAttribute(kControlFlowIdAttribute,
                     Builder(op->getContext()).getI64IntegerAttr(plan.controlFlowIds.at(op)));
  auto isCarried = [&](Value value) { return needs.makes(value, process); };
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

void ProcessBuilder::copyTerminator(Operation *op) {
  Operation *parent = op->getParentOp();
  SmallVector<Value> operands;
  if (auto condition = dyn_cast<scf::ConditionOp>(op)) {
    operands = getCarried(condition.getArgs(), parent->getResults());
    operands.insert(operands.begin(), get(condition.getCondition()));
  } else if (auto loop = dyn_cast<scf::WhileOp>(parent)) {
    operands = getCarried(op->getOperands(), loop.getBeforeArguments());
  } else if (isa<scf::IfOp>(parent)) {
    operands = getCarried(op->getOperands(), parent->getResults());
  } else if (process == 0) {
    operands = llvm::map_to_vector(op->getOperands(), [&](Value output) { return get(output); });
  }
  getBuilder(op->getBlock()).create(op->getLoc(), op->getName().getIdentifier(), operands);
}

void ProcessBuilder::copyBlock(Block &source, Block &target) {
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

static void split(func::FuncOp function, int64_t processCount, bool compresses) {
  auto gpuProcesses = function->getParentOp()->getAttrOfType<DenseI64ArrayAttr>(kGpuProcessesAttribute);
  Plan plan(function, processCount, compresses);
  OpBuilder builder(function);
  for (int64_t process = 0; process < (isQueueRunner(function) ? 1 : processCount); ++process) {
    func::FuncOp part = builder.cloneWithoutRegions(function);
    setProcess(part, process);
    if (gpuProcesses && !gpuProcesses.empty() && !llvm::is_contained(gpuProcesses.asArrayRef(), process))
      part->setAttr(kOnHostAttribute, builder.getUnitAttr());
    if (process > 0) {
      part.setName(function.getName().str() + ":" + std::to_string(process));
      part.setType(builder.getFunctionType(function.getArgumentTypes(), {}));
    }
    if (process > 0 && isEntry(part)) {
      EntryInterface entry = getEntryInterface(part);
      entry.outputs.clear();
      setEntryInterface(part, entry);
    }
    ProcessBuilder(plan, process).copyBlock(function.front(), *part.addEntryBlock());
  }
  function.erase();
}

namespace {
struct SplitProcessesPass : impl::SplitProcessesPassBase<SplitProcessesPass> {
  using SplitProcessesPassBase::SplitProcessesPassBase;

  void runOnOperation() override {
    int64_t processCount = countProcesses(getOperation());
    if (processCount > 1)
      for (func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
        split(function, processCount, compresses);
  }
};
} // namespace

} // namespace sluice
