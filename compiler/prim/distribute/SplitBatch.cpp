#include "compiler/prim/builder/Cleanup.h"
#include "compiler/prim/distribute/Costs.h"
#include "compiler/prim/distribute/Exchanges.h"
#include "compiler/prim/distribute/Passes.h"
#include "compiler/prim/distribute/Rounds.h"
#include "compiler/prim/distribute/Shards.h"
#include "dialects/common/Processes.h"
#include "dialects/common/Warnings.h"
#include "dialects/prim/Messages.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_SPLITBATCHPASS
#include "compiler/prim/distribute/Passes.h.inc"

namespace {

/// Rebuilds an entry before its terminator: whole ops move there, and the others are copied for each part.
class Splitter {
public:
  Splitter(func::FuncOp function, const Source &source, const Layouts &layouts,
           const SplitBatchPassOptions &options);

  void run(ArrayRef<Round> rounds);

private:
  struct Part {
    Size number;
    DenseMap<Value, Value> values = DenseMap<Value, Value>();
  };

  Size getStart(Size number) { return floorDiv(batch.getSize() * number, options.count); }
  Size getLength(const Part &part);
  Shape getShape(Value whole, BatchAxis cut, const Part &part);
  Value slice(Value whole, BatchAxis cut, const Part &part);
  Value getWhole(Value value);
  Value join(Value value, BatchAxis cut);
  void takeWholeOperands(Operation *op);
  void copy(Operation *op, const Split &split, Part &part);
  void runRound(const Round &round);
  void resize(Operation *copy, Operation *op, BatchAxis cut, Part &part);
  void combine(Value value, Function combiner, Part &part);

  Operation *end;
  const Layouts &layouts;
  const SplitBatchPassOptions &options;
  Emitter emit;
  Batch batch;
  Exchanges exchanges;
  /// A replica has only its own.
  SmallVector<Part> parts;
  DenseMap<Value, Value> wholes;
};

} // namespace

Splitter::Splitter(func::FuncOp function, const Source &source, const Layouts &layouts,
                   const SplitBatchPassOptions &options)
    : end(function.front().getTerminator()), layouts(layouts), options(options), emit(end),
      batch(emit, source.open, source.fixed), exchanges(emit, options.compresses) {
  emit.setSubject(function.getLoc(), "an exchange between replicas");
  if (options.makesReplicas)
    parts.push_back(
        {emit.call(kOwnProcess, {}, {{emit.builder.getI64Type(), {}}}).front().toSizes().front()});
  for (int64_t number = 0; number < options.count && !options.makesReplicas; ++number)
    parts.push_back({number});
}

Size Splitter::getLength(const Part &part) {
  Size length = getStart(part.number + 1) - getStart(part.number);
  SizeAlgebra::assumeNonNegative(length);
  return length;
}

Shape Splitter::getShape(Value whole, BatchAxis cut, const Part &part) {
  Shape shape = batch.getShape(whole);
  shape[cut.axis] = floorDiv(shape[cut.axis], batch.getSize()) * getLength(part);
  return shape;
}

/// Gives `shape` an axis that counts the examples, between one for all before them and one for all after.
static Shape exposeExamples(ArrayRef<Size> shape, BatchAxis cut, Size batchSize, Size examples) {
  return {product(shape.take_front(cut.axis)) * cut.outer, examples,
          floorDiv(shape[cut.axis], batchSize * cut.outer) * product(shape.drop_front(cut.axis + 1))};
}

Value Splitter::slice(Value whole, BatchAxis cut, const Part &part) {
  Tensor tensor = emit.wrap(getWhole(whole));
  Shape shape = batch.getShape(tensor.getValue());
  Size each = floorDiv(shape[cut.axis], batch.getSize() * cut.outer);
  if (cut.outer == 1)
    return tensor.slice(cut.axis, getStart(part.number) * each, getLength(part) * each).getValue();
  Shape own = tensor.shape();
  own[cut.axis] = getLength(part) * each * cut.outer;
  Tensor examples = tensor.reshape(exposeExamples(shape, cut, batch.getSize(), batch.getSize()));
  return examples.slice(1, getStart(part.number), getLength(part)).reshape(own).getValue();
}

static SmallVector<Value> getValues(const Extents &extents) {
  SmallVector<Value> values;
  for (Extent extent : extents)
    if (extent.value)
      values.push_back(extent.value);
  return values;
}

Value Splitter::join(Value value, BatchAxis cut) {
  Shape shape = batch.getShape(value);
  SmallVector<Tensor> pieces;
  for (const Part &part : parts)
    pieces.push_back(emit.wrap(part.values.lookup(value))
                         .reshape(exposeExamples(shape, cut, batch.getSize(), getLength(part))));
  Tensor joined = concat(pieces, 1);
  if (options.makesReplicas) {
    Tensor rows = joined.swapAxes(0, 1).reshape({joined.size(1), joined.size(0) * joined.size(2)});
    joined = exchanges.gather(rows, batch.getSize())
                 .reshape({batch.getSize(), joined.size(0), joined.size(2)})
                 .swapAxes(0, 1);
  }
  return ReshapeOp::create(emit.builder, emit.location, value.getType(), joined.getValue(),
                           getValues(getListedExtents(value)));
}

Value Splitter::getWhole(Value value) {
  const Split *split = layouts.find(value);
  if (!split)
    return value;
  if (split->result && !wholes.contains(value))
    wholes[value] = join(value, *split->result);
  return wholes.lookup(value);
}

void Splitter::takeWholeOperands(Operation *op) {
  for (OpOperand *use : getOuterUses(op))
    use->set(getWhole(use->get()));
}

/// The sizes of an op's result are its last operands.
static void replaceSizes(Operation *op, size_t oldCount, ValueRange sizes) {
  op->setOperands(op->getNumOperands() - oldCount, oldCount, sizes);
  if (auto segments = op->getAttrOfType<DenseI32ArrayAttr>("operandSegmentSizes")) {
    auto counts = llvm::to_vector(segments.asArrayRef());
    counts.back() = static_cast<int32_t>(sizes.size());
    op->setAttr("operandSegmentSizes", DenseI32ArrayAttr::get(op->getContext(), counts));
  }
}

void Splitter::resize(Operation *copy, Operation *op, BatchAxis cut, Part &part) {
  auto call = dyn_cast<CallOp>(copy);
  if (call && calls(call, RuntimeOp::Draws)) {
    Size each = floorDiv(product(batch.getShape(op->getResult(0))), batch.getSize());
    call.getInputsMutable().append(emit.integer(getStart(part.number) * each).getValue());
  } else if (call) {
    call.getInputsMutable()[2].set(emit.integer(getLength(part)).getValue());
  }
  SmallVector<SmallVector<Value>> sizes;
  for (auto [own, whole] : llvm::zip_equal(copy->getResults(), op->getResults())) {
    Size length = getShape(whole, cut, part)[cut.axis];
    Extents extents = getListedExtents(whole);
    extents[cut.axis] = {length.getStatic(), length.getValue()};
    own.setType(
        getTensorType(whole).clone(llvm::map_to_vector(extents, [](Extent extent) { return extent.fixed; })));
    sizes.push_back(getValues(extents));
  }
  if (!call || !call.getAllocates())
    replaceSizes(copy, getTensorType(op->getResult(0)).getNumDynamicDims(), sizes.front());
  emit.builder.insert(copy);
  for (auto [own, whole, listed] : llvm::zip_equal(copy->getResults(), op->getResults(), sizes))
    part.values[whole] = hasExtents(own)
                             ? Value(own)
                             : ReshapeOp::create(emit.builder, emit.location, own.getType(), own, listed);
}

/// Later phases count on the emitter to leave axes of size 1 out of these ops.
static Tensor withoutUnitAxes(Operation *op, Emitter &emit) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return emit.wrap(reduce.getInput()).reduce(reduce.getFunction(), reduce.getAxes());
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return emit.wrap(transpose.getInput()).transpose(transpose.getPermutation());
  auto broadcast = dyn_cast<BroadcastOp>(op);
  if (!broadcast || !broadcast.getStretch().empty())
    return {};
  Shape target = emit.wrap(broadcast).shape();
  Shape aligned(target.size(), 1);
  for (int64_t axis : broadcast.getAxes())
    aligned[axis] = target[axis];
  return emit.wrap(broadcast.getInput()).reshape(aligned).broadcastTo(target);
}

void Splitter::copy(Operation *op, const Split &split, Part &part) {
  Operation *own = op->clone();
  for (auto [use, cut] : llvm::zip(op->getOpOperands(), split.operands)) {
    Value whole = use.get();
    if (layouts.takesParts(use))
      own->setOperand(use.getOperandNumber(), part.values.lookup(whole));
    else
      own->setOperand(use.getOperandNumber(), cut ? slice(whole, *cut, part) : getWhole(whole));
  }
  if (split.result)
    resize(own, op, *split.result, part);
  else
    part.values[op->getResult(0)] = emit.builder.insert(own)->getResult(0);
  if (Tensor plain = getLength(part) == 1 ? withoutUnitAxes(own, emit) : Tensor()) {
    part.values[op->getResult(0)] = plain.castTo(getTensorType(own->getResult(0)));
    if (auto reduce = skipReshapes(plain.getValue()).getDefiningOp<ReduceOp>();
        reduce && own->isBeforeInBlock(reduce))
      reduce->setDiscardableAttrs(own->getDiscardableAttrDictionary());
  }
}

/// Micro-batches are added up where they are made, so only one gradient is kept and sent.
void Splitter::combine(Value value, Function combiner, Part &part) {
  Value own = part.values.lookup(value);
  if (options.makesReplicas)
    return exchanges.add(value, emit.wrap(own), combiner);
  Value &total = wholes[value];
  if (!total) {
    total = own;
    return;
  }
  auto sum = MapOp::create(emit.builder, emit.location, own.getType(), combiner, ValueRange{total, own},
                           getDynamicSizes(own));
  sum->setDiscardableAttrs(skipViews(value).getDefiningOp()->getDiscardableAttrDictionary());
  total = sum;
}

void Splitter::runRound(const Round &round) {
  for (Part &part : parts) {
    for (Operation *op : round) {
      emit.location = op->getLoc();
      const Split *split = layouts.find(op);
      if (split)
        copy(op, *split, part);
      if (split && split->combiner && layouts.isNeededWhole(op->getResult(0)))
        combine(op->getResult(0), *split->combiner, part);
      if (!split && &part == parts.begin()) {
        takeWholeOperands(op);
        op->moveBefore(end);
      }
    }
  }
  exchanges.finish(wholes);
}

void Splitter::run(ArrayRef<Round> rounds) {
  SmallVector<Operation *> replaced;
  for (const Round &round : rounds) {
    runRound(round);
    llvm::copy_if(round, std::back_inserter(replaced), [&](Operation *op) { return layouts.find(op); });
  }
  takeWholeOperands(end);
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
  eraseDeadOps(*end->getBlock());
}

static void explainLackOfBatch(func::FuncOp function, const Source &source, int64_t count) {
  auto isHeavy = [](Operation *op) {
    return isa<Contraction>(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  if (!function.walk(isHeavy).wasInterrupted())
    return;
  InFlightDiagnostic warning = warn(function.getLoc(), "unsplit-entry")
                               << "entry '" << function.getName() << "' is not split, because ";
  if (source.tensors.empty())
    warning << "neither an input nor an input pipeline gives it a batch";
  else
    warning << "its batch of " << source.fixed << " has fewer than " << count << " examples";
}

namespace {
struct SplitBatchPass : impl::SplitBatchPassBase<SplitBatchPass> {
  using SplitBatchPassBase::SplitBatchPassBase;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Shards shards(module);
    for (func::FuncOp function : module.getOps<func::FuncOp>()) {
      if (isInitializer(function))
        continue;
      FailureOr<Source> sharded = makesReplicas ? shards.findSource(function, count) : Source();
      if (failed(sharded))
        return signalPassFailure();
      split(function, sharded->tensors.empty() ? findBatchSource(function) : *sharded);
    }
    if (makesReplicas)
      setProcessCount(module, count);
  }

  void split(func::FuncOp function, const Source &source) {
    if (source.tensors.empty() || (!source.open && !source.isSharded && source.fixed < count))
      return explainLackOfBatch(function, source, count);
    Layouts layouts(function, source);
    SmallVector<Round> rounds = findRounds(function, layouts);
    SplitBatchPassOptions options = {count, makesReplicas, compresses};
    Splitter(function, source, layouts, options).run(rounds);
  }
};
} // namespace

} // namespace sluice
