#include "compiler/prim/distribute/Shards.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/common/Processes.h"
#include "dialects/prim/Messages.h"
#include "runtime/core/QueueKinds.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

static Attribute getConstantInput(CallOp call, size_t index) {
  auto constant = call.getInputs()[index].getDefiningOp<ConstantOp>();
  return constant ? constant.getValue() : nullptr;
}

static bool dequeuesFrom(CallOp call, const DenseSet<Attribute> &queues) {
  return calls(call, "queue_dequeue") && queues.contains(getConstantInput(call, 0));
}

Shards::Shards(ModuleOp module) {
  auto runners = llvm::filter_to_vector<6>(module.getOps<func::FuncOp>(), isQueueRunner);
  for (bool hasGrown = true; std::exchange(hasGrown, false);) {
    for (func::FuncOp runner : runners) {
      bool hasRecords = false;
      runner.walk([&](CallOp call) {
        hasRecords |= calls(call, RuntimeOp::ReadsRecords) || dequeuesFrom(call, sharded);
        if (calls(call, "queue_enqueue"))
          filled.insert(getConstantInput(call, 0));
        if (calls(call, "queue_enqueue") && hasRecords)
          hasGrown |= sharded.insert(getConstantInput(call, 0)).second;
      });
    }
  }
}

/// Empty if there is none.
static StringRef findObstacle(CallOp dequeue, bool isFirst) {
  auto flags = dyn_cast_or_null<DenseIntElementsAttr>(getConstantInput(dequeue, 1));
  if (!isFirst || !isa<func::FuncOp>(dequeue->getParentOp()))
    return "an entry can take only one batch from them, outside all loops and branches";
  if (!flags || (flags.getSplatValue<int64_t>() & runtime::kMany) == 0)
    return "this takes one item, and not a batch of them";
  for (Value output : dequeue.getOutputs()) {
    if (!getTensorType(output).hasStaticShape())
      return "the shape of this batch is not fixed";
    if (isString(getTensorType(output).getElementType()) && !output.use_empty())
      return "this batch holds strings; decode them before the queue";
  }
  return "";
}

/// Without a reader, each replica has all the data. It takes a whole batch, and uses only this view of it.
static Value addView(Value output) {
  OpBuilder builder(output.getContext());
  builder.setInsertionPointAfterValue(output);
  auto view = ReshapeOp::create(builder, output.getLoc(), output.getType(), output, ValueRange());
  output.replaceAllUsesExcept(view, view);
  return view;
}

FailureOr<Source> Shards::findSource(func::FuncOp function, int64_t replicas) const {
  Source source = {.isSharded = true};
  WalkResult result = function.walk([&](CallOp call) -> WalkResult {
    if (!dequeuesFrom(call, filled))
      return success();
    if (StringRef obstacle = findObstacle(call, source.tensors.empty()); !obstacle.empty())
      return call.emitError() << call.getSubject() << ": each replica has queue runners of its own, but "
                              << obstacle;
    for (Value output : call.getOutputs())
      source.tensors.push_back(dequeuesFrom(call, sharded) ? output : addView(output));
    source.fixed = getTensorType(call.getResult(0)).getDimSize(0);
    // The replicas get equal shares of the records, so one with smaller parts would leave some of its own.
    if (dequeuesFrom(call, sharded) && source.fixed % replicas != 0)
      return call.emitError() << call.getSubject()
                              << ": the replicas take the records in turn, so their number, " << replicas
                              << ", must divide this batch of " << source.fixed;
    return success();
  });
  return result.wasInterrupted() ? FailureOr<Source>() : source;
}

} // namespace sluice
