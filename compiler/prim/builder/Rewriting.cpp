#include "compiler/prim/builder/Rewriting.h"

#include "compiler/prim/builder/Cleanup.h"
#include "dialects/common/Processes.h"
#include "dialects/prim/Sizes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace sluice {

void rewritePrimitives(func::FuncOp function, llvm::function_ref<Tensor(Operation *, Emitter &)> rewrite) {
  function.walk([&](Operation *op) {
    if (!op->hasTrait<prim::SizedResult>() || op->use_empty())
      return;
    Emitter emitter(op);
    Operation *previous = op->getPrevNode();
    Tensor replacement = rewrite(op, emitter);
    for (Operation *added = op; isKeptOnHost(op) && added != previous; added = added->getPrevNode())
      added->setAttr(kOnHostAttribute, emitter.builder.getUnitAttr());
    if (replacement) {
      Value result = op->getResult(0);
      // Equal sizes need not be the same values, so the type is kept by a reshape where it would differ.
      result.replaceAllUsesWith(replacement.castTo(prim::getTensorType(result)));
      op->erase();
    }
  });
  eraseDeadOps(function.front());
}

ValueRange emitBranch(Emitter &emitter, Condition condition, llvm::function_ref<SmallVector<Value>()> compute,
                      ValueRange otherwise) {
  auto branch =
      scf::IfOp::create(emitter.builder, emitter.location, otherwise.getTypes(),
                        emitter.materialize(condition), /*addThenBlock=*/true, /*addElseBlock=*/true);
  {
    Emitter::Scope scope(emitter, branch.thenBlock());
    SmallVector<Value> results = compute();
    for (auto [result, other] : llvm::zip_equal(results, otherwise))
      if (prim::isTensor(result))
        result = emitter.wrap(result).castTo(prim::getTensorType(other));
    scf::YieldOp::create(emitter.builder, emitter.location, results);
  }
  Emitter::Scope scope(emitter, branch.elseBlock());
  scf::YieldOp::create(emitter.builder, emitter.location, otherwise);
  return branch.getResults();
}

Tensor chooseTensor(Emitter &emitter, Condition condition, Type element, ArrayRef<Size> shape,
                    llvm::function_ref<Tensor(bool)> compute) {
  if (std::optional<bool> known = condition.getKnown())
    return compute(*known);
  auto type = RankedTensorType::get(llvm::map_to_vector(shape, std::mem_fn(&Size::getStatic)), element);
  auto branch = scf::IfOp::create(emitter.builder, emitter.location, type, condition.getValue(),
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (Region &region : branch->getRegions()) {
    Emitter::Scope scope(emitter, &region.front());
    Tensor result = compute(&region == &branch.getThenRegion());
    Value value = emitter.hasFailed() ? UndefinedOp::create(emitter.builder, emitter.location, type)
                                      : result.castTo(type);
    scf::YieldOp::create(emitter.builder, emitter.location, value);
  }
  return emitter.create<ReshapeOp>(element, shape, branch.getResult(0));
}

scf::WhileOp addLoopVariables(scf::WhileOp loop, ValueRange initial) {
  for (Value value : initial) {
    loop.getInitsMutable().append(value);
    loop.getConditionOp().getArgsMutable().append(
        loop.getBefore().addArgument(value.getType(), loop.getLoc()));
    loop.getYieldOp().getResultsMutable().append(loop.getAfter().addArgument(value.getType(), loop.getLoc()));
  }
  OpBuilder builder(loop);
  auto wider = scf::WhileOp::create(builder, loop.getLoc(), loop.getAfterBody()->getArgumentTypes(),
                                    loop.getInits(), loop->getAttrs());
  wider.getBefore().takeBody(loop.getBefore());
  wider.getAfter().takeBody(loop.getAfter());
  loop->replaceAllUsesWith(wider.getResults().drop_back(initial.size()));
  loop.erase();
  return wider;
}

Tensor joinTransposes(prim::TransposeOp op, Emitter &emitter) {
  auto inner = op.getInput().getDefiningOp<prim::TransposeOp>();
  if (!inner)
    return {};
  return emitter.wrap(inner.getInput())
      .transpose(applyPermutation(inner.getPermutation(), op.getPermutation()));
}

bool endsInChannels(Value tensor, int64_t channels) {
  int64_t count = 1;
  for (int64_t size : llvm::reverse(prim::getTensorType(tensor).getShape())) {
    if (size <= 0)
      return false;
    count *= size;
    if (count == channels)
      return true;
  }
  return false;
}

Value getChannelConstant(Value tensor, int64_t channels) {
  if (auto broadcast = tensor.getDefiningOp<prim::BroadcastOp>()) {
    // Only axes of size 1 may lie between and after those that it keeps.
    ArrayRef<int64_t> axes = broadcast.getAxes();
    for (int64_t axis = broadcast.getType().getRank() - 1; !axes.empty() && axis > axes.front(); --axis)
      if (broadcast.getType().getDimSize(axis) != 1 && !llvm::is_contained(axes, axis))
        return {};
    tensor = broadcast.getInput();
  }
  RankedTensorType type = prim::getTensorType(tensor);
  bool fits =
      tensor.getDefiningOp<prim::ConstantOp>() && (type.getRank() == 0 || type.getNumElements() == channels);
  return fits ? tensor : Value();
}

std::optional<Channels> readChannels(Value tensor, int64_t channels) {
  Value constant = getChannelConstant(tensor, channels);
  if (!constant)
    return std::nullopt;
  HostTensor values = HostTensor::fromConstant(constant.getDefiningOp<prim::ConstantOp>().getValue());
  Channels numbers(channels);
  for (int64_t channel = 0; channel < channels; ++channel)
    numbers[channel] = values.getReal(channel % values.getCount());
  return numbers;
}

Tensor makeChannels(const Channels &numbers, Tensor beside) {
  ArrayRef<int64_t> shape = beside.getType().getShape();
  size_t rank = 1;
  while (llvm::product_of(shape.take_back(rank)) != std::ssize(numbers))
    ++rank;
  HostTensor values(beside.element(), shape.take_back(rank));
  for (int64_t channel = 0; channel < values.getCount(); ++channel)
    values.setReal(channel, numbers[channel]);
  return beside.getEmitter().constant(values);
}

/// Folding must neither make nor hide an Inf or a NaN, so the numbers have to stay far from float's limits.
static bool isModerate(double number) { return std::fabs(number) < 1e15; }

bool ChannelAffine::append(prim::MapOp step, unsigned position) {
  using prim::Function;
  Function function = step.getFunction();
  bool multiplies = function == Function::Mul || (function == Function::Div && position == 0);
  bool adds = function == Function::Add || (function == Function::Sub && position == 0);
  std::optional<Channels> numbers =
      multiplies || adds ? readChannels(step.getInputs()[1 - position], std::ssize(scale)) : std::nullopt;
  if (!numbers)
    return false;
  ChannelAffine longer = *this;
  for (auto [number, slope, offset] : llvm::zip_equal(*numbers, longer.scale, longer.shift)) {
    double factor = function == Function::Div ? 1 / number : number;
    slope *= multiplies ? factor : 1;
    offset = multiplies ? offset * factor : offset + (function == Function::Sub ? -number : number);
    if (!isModerate(slope) || !isModerate(offset))
      return false;
  }
  longer.scales |= multiplies;
  longer.shifts |= adds;
  *this = std::move(longer);
  return true;
}

Tensor takePadding(prim::ConvOp conv, Tensor images, double filling) {
  Emitter &emitter = images.getEmitter();
  Tensor result = emitter.wrap(conv);
  Shape lows(images.rank(), 0);
  Shape padded = images.shape();
  for (auto [index, stride, dilation] : llvm::enumerate(conv.getStrides(), conv.getDilations())) {
    auto axis = static_cast<int64_t>(index) + 1;
    Size span = (emitter.wrap(conv.getFilter()).size(axis - 1) - 1) * dilation + 1;
    lows[axis] = conv.getLows().empty() ? 0 : emitter.sizes.wrap(conv.getLows()[index]);
    padded[axis] = maximum((result.size(axis) - 1) * stride + span, 0);
  }
  conv.getLowsMutable().clear();
  return images.pad(images.scalar(filling), lows, padded);
}

bool isTransposeOf(ElementsAttr weights, ElementsAttr table) {
  if (weights.getElementType() != table.getElementType() || !hasBytes(table) ||
      !llvm::equal(llvm::reverse(weights.getShapedType().getShape()), table.getShapedType().getShape()))
    return false;
  HostTensor byColumns = HostTensor::fromConstant(weights);
  HostTensor byRows = HostTensor::fromConstant(table);
  int64_t width = byRows.getWidth();
  int64_t rows = byRows.getShape().front();
  int64_t columns = byRows.getShape().back();
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column)
      if (std::memcmp(byRows.getData() + (row * columns + column) * width,
                      byColumns.getData() + (column * rows + row) * width, width) != 0)
        return false;
  return true;
}

std::optional<double> getSplatReal(Value tensor) {
  prim::ConstantOp splat = prim::getSplatSource(tensor);
  if (!splat || !isa<FloatType>(splat.getType().getElementType()))
    return std::nullopt;
  return HostTensor::fromConstant(splat.getValue()).getReal(0);
}

} // namespace sluice
