#include "compiler/distribute/Shards.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/common/Ranks.h"
#include "dialects/prim/Sizes.h"
#include "runtime/core/QueueKinds.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

static Attribute getConstant(Value tensor) {
  auto constant = tensor.getDefiningOp<ConstantOp>();
  return constant ? constant.getValue() : nullptr;
}

bool Shards::takesRecords(CallOp call) const {
  if (call.getCallee() == "queue_dequeue")
    return queues.contains(getConstant(call.getInputs().front()));
  return call.getCallee().ends_with("reader_read") && isQueueRunner(call->getParentOfType<func::FuncOp>());
}

Shards::Shards(ModuleOp module) {
  auto runners = llvm::filter_to_vector<6>(module.getOps<func::FuncOp>(), isQueueRunner);
  for (size_t known = -1; known != queues.size();) {
    known = queues.size();
    for (func::FuncOp runner : runners) {
      bool hasRecords = false;
      runner.walk([&](CallOp call) {
        hasRecords |= takesRecords(call);
        if (hasRecords && call.getCallee() == "queue_enqueue")
          queues.insert(getConstant(call.getInputs().front()));
      });
    }
  }
}

/// Empty if there is none.
static StringRef findObstacle(CallOp dequeue, bool isFirst) {
  auto flags = dyn_cast_or_null<DenseIntElementsAttr>(getConstant(dequeue.getInputs()[1]));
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

FailureOr<Source> Shards::findSource(func::FuncOp function) const {
  Source source = {.isSharded = true};
  WalkResult result = function.walk([&](CallOp call) -> WalkResult {
    if (!takesRecords(call))
      return success();
    if (StringRef obstacle = findObstacle(call, source.tensors.empty()); !obstacle.empty())
      return call.emitError() << call.getSubject() << ": replicas read separate shards of the records, but "
                              << obstacle;
    source.tensors = call.getOutputs();
    source.fixed = getTensorType(call.getResult(0)).getDimSize(0);
    return success();
  });
  return result.wasInterrupted() ? FailureOr<Source>() : source;
}

} // namespace sluice
