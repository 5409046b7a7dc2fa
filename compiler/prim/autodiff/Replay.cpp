#include "compiler/prim/autodiff/Replay.h"

#include "compiler/prim/builder/Cleanup.h"
#include "compiler/prim/builder/Lists.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::autodiff {

/// On a proxy that cannot compute its value: the number of its source.
static constexpr StringLiteral kSourceAttribute = "source";

Replay::Replay(GradientOp request, Emitter &emit) : request(request), emit(emit) {
  for (Operation &op : llvm::make_range(request->getBlock()->begin(), request->getIterator()))
    op.walk([&](StoreOp store) { stored.insert(store.getVariableAttr()); });
}

void Replay::mark(Operation *proxy, Source source) {
  proxy->setAttr(kSourceAttribute, emit.builder.getI64IntegerAttr(std::ssize(sources)));
  sources.push_back(source);
}

Value Replay::addPlaceholder(Type type, Source source) {
  Operation *placeholder =
      UnrealizedConversionCastOp::create(emit.builder, source.value.getLoc(), type, ValueRange());
  mark(placeholder, source);
  return placeholder->getResult(0);
}

/// Its sizes have proxies of their own, so that a rule which needs only those keeps no tensor.
void Replay::addOpaque(Value value) {
  proxies.map(value, addPlaceholder(value.getType(), {value}));
  if (!isTensor(value))
    return;
  Shape &shape = shapes[value];
  for (auto [axis, size] : llvm::enumerate(getTensorType(value).getShape())) {
    Source source{value, static_cast<int64_t>(axis)};
    shape.push_back(ShapedType::isDynamic(size)
                        ? emit.sizes.wrap(addPlaceholder(emit.builder.getI64Type(), source))
                        : size);
  }
}

bool Replay::isFixed(Value value, Block &block) const {
  return value.getParentBlock() != &block || fixed.contains(value);
}

bool Replay::isCheap(Operation &op) const {
  if (auto load = dyn_cast<LoadOp>(op))
    return !stored.contains(load.getVariableAttr());
  // Keeping the whole of a tensor that changes would cost more than keeping a part.
  if (isa<SliceOp, GatherOp>(op))
    return isFixed(op.getOperand(0), *op.getBlock());
  if (isa<RuleOp, DimOp>(op))
    return llvm::all_of(op.getOperands(), [&](Value operand) { return isFixed(operand, *op.getBlock()); });
  return isa<arith::ArithDialect>(op.getDialect()) ||
         isa<ConstantOp, IotaOp, FromScalarsOp, UndefinedOp, ReshapeOp, BroadcastOp, TransposeOp, WatchOp>(
             op);
}

void Replay::enter(Block &block) {
  for (Value argument : block.getArguments())
    addOpaque(argument);
  for (Operation &op : block.without_terminator()) {
    auto dim = dyn_cast<DimOp>(op);
    if (dim && shapes.contains(dim.getInput())) {
      proxies.map(dim.getResult(), shapes[dim.getInput()][dim.getAxis()].getValue());
    } else if (auto custom = dyn_cast<CustomGradientOp>(op)) {
      for (auto [result, value] : llvm::zip_equal(custom.getResults(), custom.getValues()))
        proxies.map(result, lookup(value));
    } else if (isCheap(op)) {
      emit.builder.clone(op, proxies);
      if (llvm::all_of(op.getOperands(), [&](Value operand) { return isFixed(operand, block); }))
        fixed.insert_range(op.getResults());
    } else if (op.hasTrait<SizedResult>()) {
      mark(emit.builder.clone(op, proxies), {op.getResult(0)});
    } else {
      for (Value result : op.getResults())
        addOpaque(result);
    }
  }
}

Shape Replay::getShape(Value value) const {
  auto known = shapes.find(value);
  return known == shapes.end() ? emit.wrap(lookup(value)).shape() : known->second;
}

Tensor Replay::getTensor(Value value) const {
  Value proxy = lookup(value);
  if (hasExtents(proxy))
    return {emit, proxy};
  return emit.create<ReshapeOp>(getTensorType(value).getElementType(), getShape(value), proxy);
}

Value Replay::makeStack() const {
  Block *block = request->getBlock();
  Emitter start(block, block->begin(), request->getLoc());
  return makeList(start, 0, runtime::kChangesInPlace, -1, start.integer(-1)).getValue();
}

static void push(Emitter &forward, Value stack, Tensor item) {
  forward.call("list_push", {Tensor(forward, stack), item}, {}, {.owned = {1}});
}

static Value pop(Emitter &backward, Value stack, Type type) {
  return backward.callAllocating("list_pop", {Tensor(backward, stack), backward.integer(-1)}, type).front();
}

static Size popSize(Emitter &backward, Value stack) {
  return backward.wrap(pop(backward, stack, RankedTensorType::get({}, backward.builder.getI64Type())))
      .toSizes()
      .front();
}

Value Replay::makeTripStack(scf::WhileOp loop) {
  Value stack = makeStack();
  Emitter before(loop);
  push(before, stack, before.integer(0));
  Emitter inside(loop.getYieldOp());
  push(inside, stack, inside.integer(1));
  return stack;
}

Condition Replay::popTrip(Value stack) const { return isUnequal(popSize(emit, stack), 0); }

void Replay::replaceByPop(Operation *proxy, Source source) const {
  Value stack = makeStack();
  Operation *definition = source.value.getDefiningOp();
  Block *block = source.value.getParentBlock();
  Emitter forward(block, definition ? std::next(definition->getIterator()) : block->begin(),
                  source.value.getLoc());
  Emitter backward(proxy);
  Value result = proxy->getResult(0);
  if (isTensor(result)) {
    push(forward, stack, forward.wrap(source.value));
    Value item = pop(backward, stack, result.getType());
    if (hasExtents(result) && !hasExtents(item))
      item = ReshapeOp::create(backward.builder, backward.location, result.getType(), item,
                               getDynamicSizes(result));
    result.replaceAllUsesWith(item);
  } else {
    // A condition is computed from sizes, so only those are kept.
    Size size =
        source.axis < 0 ? forward.sizes.wrap(source.value) : forward.wrap(source.value).size(source.axis);
    push(forward, stack, forward.integer(size));
    result.replaceAllUsesWith(popSize(backward, stack).getValue());
  }
  proxy->erase();
}

void Replay::resolve(llvm::iterator_range<Block::iterator> ops) const {
  auto original = llvm::to_vector(llvm::make_pointer_range(ops));
  for (Operation *op : llvm::reverse(original)) {
    if (isOpTriviallyDead(op)) {
      op->erase();
    } else if (auto number = op->getAttrOfType<IntegerAttr>(kSourceAttribute)) {
      replaceByPop(op, sources[number.getInt()]);
    } else {
      for (Region &region : op->getRegions())
        resolve(region.front().without_terminator());
    }
  }
}

void Replay::finish(Block::iterator firstReversed) { resolve({firstReversed, request->getIterator()}); }

} // namespace sluice::autodiff
