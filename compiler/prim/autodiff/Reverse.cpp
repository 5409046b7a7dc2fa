#include "compiler/prim/autodiff/Reverse.h"

#include "compiler/prim/autodiff/Rules.h"
#include "compiler/prim/builder/Cleanup.h"
#include "compiler/prim/builder/Numerics.h"
#include "dialects/prim/RuntimeOps.h"
#include "dialects/prim/Sizes.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::autodiff {

using Values = SmallVector<Value>;

static SmallVector<Type> getTypes(ValueRange values) { return llvm::to_vector(values.getTypes()); }

static Values join(ValueRange first, ValueRange second) {
  Values both(first);
  llvm::append_range(both, second);
  return both;
}

static Values pick(ValueRange values, ArrayRef<size_t> places) {
  return llvm::map_to_vector<6>(places, [&](size_t place) { return values[place]; });
}

namespace {
class ReversePass {
public:
  ReversePass(GradientOp request, int64_t number, bool checksNumerics)
      : request(request), checksNumerics(checksNumerics), emit(request), activity(request),
        replay(request, emit), lists(request, number, activity, replay, emit) {
    // The gradient may be differentiated in its turn.
    emit.keepsRules = true;
  }

  LogicalResult run();

private:
  void pullBack(ArrayRef<Operation *> ops, Cotangents &cotangents);
  void pullBackPrimitive(Operation *op, Cotangents &cotangents);
  bool passRows(Operation *op, Cotangents &cotangents);
  void pullBackCall(prim::CallOp call, Cotangents &cotangents);
  void pullBackCustom(CustomGradientOp custom, Cotangents &cotangents);
  void addChecked(Value operand, Tensor dx, Tensor dy, ArrayRef<Tensor> inputs, Cotangents &cotangents);
  void pullBackBranch(scf::IfOp branch, Cotangents &cotangents);
  void pullBackLoop(scf::WhileOp loop, Cotangents &cotangents);
  Values pullBackBlock(Block &block, ValueRange given, ValueRange packed, ValueRange wanted);
  Values pack(ValueRange values, Cotangents &cotangents);
  void unpack(ValueRange values, ValueRange packed, Cotangents &cotangents);

  GradientOp request;
  bool checksNumerics;
  Emitter emit;
  Activity activity;
  Replay replay;
  ListRules lists;
  Shape iterations;
};
} // namespace

Values ReversePass::pack(ValueRange values, Cotangents &cotangents) {
  return llvm::map_to_vector<6>(values, [&](Value value) { return cotangents.pack(value); });
}

void ReversePass::unpack(ValueRange values, ValueRange packed, Cotangents &cotangents) {
  for (auto [value, carried] : llvm::zip_equal(values, packed))
    if (activity.isActive(value))
      cotangents.addPacked(value, carried);
}

void ReversePass::addChecked(Value operand, Tensor dx, Tensor dy, ArrayRef<Tensor> inputs,
                             Cotangents &cotangents) {
  if (!dx) {
    (void)emit.fail(
        "the op has none; cut the path with a --feed, or leave what lies before it out of --train");
    return;
  }
  cotangents.add(operand, dx);
  if (!checksNumerics || inputs.empty())
    return;
  SmallVector<Tensor> sources = {dy};
  llvm::append_range(sources, inputs);
  checkNumerics(sources, dx, iterations);
}

/// For the primitives that take whole rows of their operand, or all of it. A loop that reads one row in each
/// trip then adds to one row.
bool ReversePass::passRows(Operation *op, Cotangents &cotangents) {
  Value result = op->getResult(0);
  auto rule = dyn_cast<RuleOp>(op);
  Value input = op->getOperand(rule ? 1 : 0);
  if (isa<ReshapeOp, WatchOp>(op) || (rule && rule.getRule() == Rule::Through)) {
    if (input.getType() == result.getType() && getTensorType(input).getNumDynamicDims() <= 1)
      cotangents.pass(result, input);
    else
      cotangents.add(input, cotangents.get(result));
    return true;
  }
  if (auto gather = dyn_cast<GatherOp>(op); gather && gather.getAxis() == 0) {
    cotangents.addRows(input, replay.getTensor(gather.getIndices()), cotangents.get(result));
    return true;
  }
  auto slice = dyn_cast<SliceOp>(op);
  if (!slice || slice.getType().getRank() == 0 || slice.getType().getDimSize(0) != 1 ||
      getKnownInteger(slice.getStarts().front()) ||
      ArrayRef(getExtents(input)).drop_front() != ArrayRef(getExtents(result)).drop_front() ||
      llvm::any_of(slice.getStrides(), [](int64_t stride) { return stride != 1; }))
    return false;
  cotangents.addRows(input, emit.integer(emit.sizes.wrap(replay.lookup(slice.getStarts().front()))),
                     cotangents.get(result));
  return true;
}

void ReversePass::pullBackPrimitive(Operation *op, Cotangents &cotangents) {
  Value result = op->getResult(0);
  if (!cotangents.has(result) || passRows(op, cotangents))
    return;
  Tensor dy = cotangents.get(result);
  auto rule = dyn_cast<RuleOp>(op);
  // An op that only moves numbers cannot spoil them.
  SmallVector<Tensor> inputs;
  SmallVector<Value> operands = getTensorOperands(op);
  if (auto primitive = dyn_cast<Primitive>(op); rule || (primitive && primitive.getWork().operations > 0))
    for (Value input : llvm::drop_begin(operands, rule ? 1 : 0))
      inputs.push_back(replay.getTensor(input));
  for (OpOperand &operand : op->getOpOperands()) {
    if (!activity.isActive(operand.get()) || !passesGradient(operand))
      continue;
    unsigned number = operand.getOperandNumber();
    Tensor dx = rule ? pullBackRule(rule.getRule(), number - 1, inputs, replay.getTensor(result), dy)
                     : autodiff::pullBackPrimitive(replay.lookup(result).getDefiningOp(), number, dy);
    addChecked(operand.get(), dx, dy, inputs, cotangents);
  }
}

void ReversePass::pullBackCall(prim::CallOp call, Cotangents &cotangents) {
  if (!call.getSubject().empty())
    emit.setSubject(call.getLoc(), "the gradient of " + call.getSubject().str());
  if (calls(call, RuntimeOp::OnLists)) {
    if (!lists.pullBack(call, cotangents))
      (void)emit.fail("it passes through a list of lists, or two that are joined, which is not supported");
    return;
  }
  if (llvm::none_of(call.getResults(), [&](Value result) { return cotangents.has(result); }))
    return;
  auto inputs = llvm::map_to_vector(call.getInputs(), [&](Value input) { return replay.getTensor(input); });
  auto results =
      llvm::map_to_vector(call.getResults(), [&](Value result) { return replay.getTensor(result); });
  Tensor &y = results.front();
  // The call's own sizes are the ones that its inputs share.
  if (inputs.front().getType() == y.getType())
    y = y.reshape(inputs.front().shape());
  Tensor dy = cotangents.get(call.getResult(0)).reshape(y.shape());
  for (auto [number, input] : llvm::enumerate(call.getInputs()))
    if (activity.isActive(input))
      addChecked(input, autodiff::pullBackCall(call.getCallee(), number, inputs, results, dy), dy, inputs,
                 cotangents);
}

void ReversePass::pullBackCustom(CustomGradientOp custom, Cotangents &cotangents) {
  if (llvm::none_of(custom.getResults(), [&](Value result) { return cotangents.has(result); }))
    return;
  if (std::optional<StringRef> refusal = custom.getRefusal()) {
    (void)emit.fail("{0}", *refusal);
    return;
  }
  Block &formula = custom.getFormula().front();
  IRMapping copies;
  visitUsedValuesDefinedAbove(custom.getFormula(),
                              [&](OpOperand *use) { copies.map(use->get(), replay.lookup(use->get())); });
  copies.map(formula.getArguments(), pack(custom.getResults(), cotangents));
  for (Operation &op : formula.without_terminator())
    emit.builder.clone(op, copies);
  for (auto [input, dx] : llvm::zip_equal(custom.getInputs(), formula.getTerminator()->getOperands()))
    if (activity.isActive(input))
      cotangents.addPacked(input, copies.lookup(dx));
}

/// Emits the reverse of a region's block, from the packed cotangents of `given` to those of `wanted`.
Values ReversePass::pullBackBlock(Block &block, ValueRange given, ValueRange packed, ValueRange wanted) {
  replay.enter(block);
  size_t depth = iterations.size();
  for (auto call : block.getOps<prim::CallOp>())
    if (call.getCallee() == kIterationOp)
      iterations.push_back(replay.getTensor(call.getResult(0)).toSizes().front());
  Cotangents cotangents(emit, replay);
  unpack(given, packed, cotangents);
  pullBack(llvm::to_vector(llvm::make_pointer_range(block.without_terminator())), cotangents);
  iterations.truncate(depth);
  return pack(wanted, cotangents);
}

void ReversePass::pullBackBranch(scf::IfOp branch, Cotangents &cotangents) {
  ArrayRef<Value> captured = activity.getCaptured(branch);
  auto places = llvm::filter_to_vector(llvm::seq<size_t>(branch.getNumResults()),
                                       [&](size_t place) { return cotangents.has(branch.getResult(place)); });
  Values earlier = llvm::filter_to_vector<6>(captured, [&](Value value) { return cotangents.has(value); });
  Values packed = pack(join(earlier, pick(branch.getResults(), places)), cotangents);
  auto reverse = scf::IfOp::create(emit.builder, branch.getLoc(), getTypes(captured),
                                   replay.lookup(branch.getCondition()),
                                   /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (auto [forward, backward] : llvm::zip_equal(branch->getRegions(), reverse->getRegions())) {
    Emitter::Scope scope(emit, &backward.front());
    Values given = join(earlier, pick(forward.front().getTerminator()->getOperands(), places));
    scf::YieldOp::create(emit.builder, branch.getLoc(),
                         pullBackBlock(forward.front(), given, packed, captured));
  }
  for (Value value : captured)
    cotangents.erase(value);
  unpack(captured, reverse.getResults(), cotangents);
}

/// A loop runs its regions B A B ... B, which reads the same backwards. So the reverse is a loop again, which
/// carries the cotangents of what the first carries, and the sums for what that captures.
void ReversePass::pullBackLoop(scf::WhileOp loop, Cotangents &cotangents) {
  ArrayRef<Value> captured = activity.getCaptured(loop);
  auto entering = llvm::filter_to_vector(llvm::seq<size_t>(loop.getNumOperands()), [&](size_t place) {
    return activity.isActive(loop.getBeforeArguments()[place]);
  });
  auto leaving = llvm::filter_to_vector(llvm::seq<size_t>(loop.getNumResults()), [&](size_t place) {
    return activity.isActive(loop.getResult(place)) || activity.isActive(loop.getAfterArguments()[place]);
  });
  auto with = [&](ValueRange carried, ArrayRef<size_t> places) {
    return join(captured, pick(carried, places));
  };
  auto addBlock = [&](Region &region, ValueRange models) {
    region.emplaceBlock().addArguments(models.getTypes(),
                                       SmallVector<Location>(models.size(), loop.getLoc()));
    return &region.front();
  };

  Value trips = replay.makeTripStack(loop);
  Values initial = pack(with(loop.getResults(), leaving), cotangents);
  auto reverse =
      scf::WhileOp::create(emit.builder, loop.getLoc(), getTypes(with(loop.getInits(), entering)), initial);
  {
    Emitter::Scope scope(emit, addBlock(reverse.getBefore(), initial));
    Values packed = pullBackBlock(*loop.getBeforeBody(), with(loop.getConditionOp().getArgs(), leaving),
                                  reverse.getBeforeArguments(), with(loop.getBeforeArguments(), entering));
    scf::ConditionOp::create(emit.builder, loop.getLoc(), replay.popTrip(trips).getValue(), packed);
  }
  {
    Emitter::Scope scope(emit, addBlock(reverse.getAfter(), reverse.getResults()));
    Values packed = pullBackBlock(*loop.getAfterBody(), with(loop.getYieldOp().getOperands(), entering),
                                  reverse.getAfterArguments(), with(loop.getAfterArguments(), leaving));
    scf::YieldOp::create(emit.builder, loop.getLoc(), packed);
  }
  for (Value value : captured)
    cotangents.erase(value);
  unpack(with(loop.getInits(), entering), reverse.getResults(), cotangents);
}

void ReversePass::pullBack(ArrayRef<Operation *> ops, Cotangents &cotangents) {
  for (Operation *op : llvm::reverse(ops)) {
    if (!activity.isActive(op) || emit.hasFailed())
      continue;
    auto name = op->getLoc()->findInstanceOf<NameLoc>();
    emit.setSubject(op->getLoc(), "the gradient of node '" + (name ? name.getName().str() : "") + "'");
    if (auto branch = dyn_cast<scf::IfOp>(op))
      pullBackBranch(branch, cotangents);
    else if (auto loop = dyn_cast<scf::WhileOp>(op))
      pullBackLoop(loop, cotangents);
    else if (auto custom = dyn_cast<CustomGradientOp>(op))
      pullBackCustom(custom, cotangents);
    else if (auto call = dyn_cast<prim::CallOp>(op))
      pullBackCall(call, cotangents);
    else
      pullBackPrimitive(op, cotangents);
  }
}

LogicalResult ReversePass::run() {
  auto ops = llvm::to_vector(
      llvm::make_pointer_range(llvm::make_range(request->getBlock()->begin(), request->getIterator())));
  Cotangents cotangents(emit, replay);
  for (auto [y, dy] : llvm::zip_equal(request.getYs(), request.getDys()))
    if (activity.isActive(y))
      cotangents.add(y, emit.wrap(dy));
  pullBack(ops, cotangents);
  for (auto [x, dx] : llvm::zip_equal(request.getXs(), request.getDxs()))
    replaceTensor(dx, cotangents.pack(x));
  if (emit.hasFailed())
    return failure();
  replay.finish(ops.empty() ? request->getBlock()->begin() : std::next(ops.back()->getIterator()));
  return success();
}

LogicalResult expandGradient(GradientOp request, int64_t number, bool checksNumerics) {
  return ReversePass(request, number, checksNumerics).run();
}

} // namespace sluice::autodiff
