// TensorArrays and stacks, which change in place behind their handles. A flow value only carries an edge.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/state/Lists.h"
#include "dialects/graph/Nodes.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace sluice::lower {

static Tensor getFlow(Node &node) { return node.emit.scalar(node.emit.builder.getF32Type(), 0); }

/// Only the newest version gives a flow beside the handle.
static Results giveHandle(Node &node, const LoweredValue &handle) {
  node.outputs[0] = handle;
  return node.outputs.size() > 1 ? Results{Tensor(), getFlow(node)} : Results();
}

static Results lowerTensorArray(Node &node) {
  std::optional<Size> size = node.size(0);
  if (!size)
    return {};
  int64_t flags = runtime::kChangesInPlace | runtime::kWritesOnce;
  flags |= node.flag("dynamic_size") ? runtime::kGrows : 0;
  flags |= node.flag("clear_after_read") ? runtime::kClearsAfterRead : 0;
  flags |= node.flag("identical_element_shapes") ? runtime::kKeepsOneShape : 0;
  return giveHandle(node, List::create(node, *size, flags, getPartialShape(node, "element_shape")).lowered);
}

/// A gradient has the shapes of its array, after any sizes in input 2, also where it is read before it is
/// written.
static Results lowerTensorArrayGrad(Node &node) {
  Emitter &emit = node.emit;
  std::optional<Shape> leading = node.inputs().size() > 2 ? node.shape(2) : Shape();
  List array = List::get(node);
  if (!array)
    return {};
  Tensor number = emit.integer(static_cast<int64_t>(llvm::xxh3_64bits(node.text("source"))));
  Tensor sizes = emit.fromSizes(*leading, number.element(), std::ssize(*leading));
  List gradient = array;
  gradient.lowered = Tensor(emit, emit.callAllocating("list_gradient", {array.lowered.tensor, number, sizes},
                                                      array.lowered.tensor.getType())
                                      .front());
  gradient.lowered.list = &array.lowered.list->getGradient();
  AbstractValue &item = array.getItemAbstraction();
  item.isUsed = true;
  if (leading->empty())
    node.program.facts.widen(emit, gradient.getItemAbstraction(), item, "an array and its gradient");
  else if (item.hasTensor())
    gradient.admit(item.getType().getElementType(), join(*leading, item.getSizes()));
  return giveHandle(node, gradient.lowered);
}

static Results lowerWrite(Node &node) {
  if (std::optional<Size> index = node.size(1))
    List::get(node).set(*index, 2);
  return getFlow(node);
}

static Results lowerArrayRead(Node &node) {
  if (std::optional<Size> index = node.size(1))
    node.outputs[0] = List::get(node).get(*index, node.outputType(), node.emit.integer(-1));
  return {};
}

static Results lowerArrayScatter(Node &node) {
  List::get(node).scatter(node.input(1), 2);
  return getFlow(node);
}

static Results lowerArrayGather(Node &node) {
  return List::get(node).gather(node.input(1), node.outputType(), getPartialShape(node, "element_shape"));
}

static Results lowerUnpack(Node &node) {
  if (!node.hasRankAtLeast(1, 1))
    return {};
  List array = List::get(node);
  Size rows = node.input(1).size(0);
  array.scatter(node.emit.iota(rows), 1);
  if (array)
    node.emit.requireEqual(array.getSize(), rows, "the size of the array and the number of rows");
  return getFlow(node);
}

static Results lowerPack(Node &node) {
  List array = List::get(node);
  return array.gather(node.emit.iota(array.getSize()), node.outputType(),
                      getPartialShape(node, "element_shape"));
}

static Results lowerArraySplit(Node &node) {
  List::get(node).split(1, node.input(2));
  return getFlow(node);
}

static Results lowerArrayConcat(Node &node) {
  Tensor hint = getPartialShape(node, "element_shape_except0");
  if (hint.rank() == 1)
    hint = concat({hint.scalar(-1.0).reshape(Size(1)), hint}, 0);
  return List::get(node).concat(node.outputType(), hint);
}

static Results lowerSize(Node &node) {
  return node.emit.fromSizes(List::get(node).getSize(), node.outputType(), {});
}

/// A list ends with its last reference.
static Results lowerClose(Node &) { return {}; }

static Results lowerStack(Node &node) {
  if (std::optional<Size> limit = node.inputs().empty() ? Size(-1) : node.size(0))
    node.outputs[0] = List::create(node, 0, runtime::kChangesInPlace, node.emit.integer(-1), *limit).lowered;
  return {};
}

static Results lowerPush(Node &node) {
  List::get(node).push(1);
  node.outputs[0] = node.input(1) ? LoweredValue(node.input(1)) : node.lowered(1);
  return {};
}

static Results lowerPop(Node &node) {
  node.outputs[0] = List::get(node).pop(node.outputType(), node.emit.integer(-1));
  return {};
}

/// The older versions pass their handles as strings.
ArrayRef<OpRecord> getTensorArrayOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"Stack", lowerStack, SharesList},
      {"StackClose", lowerClose, Handles | SharesList | NoOp},
      {"StackCloseV2", lowerClose, SharesList | NoOp},
      {"StackPop", lowerPop, Handles | SharesList},
      {"StackPopV2", lowerPop, Handles | SharesList},
      {"StackPush", lowerPush, Handles | SharesList},
      {"StackPushV2", lowerPush, Handles | SharesList},
      {"StackV2", lowerStack, SharesList},
      {"TensorArray", lowerTensorArray, SharesList},
      {"TensorArrayClose", lowerClose, Handles | SharesList | NoOp},
      {"TensorArrayCloseV2", lowerClose, Handles | SharesList | NoOp},
      {"TensorArrayCloseV3", lowerClose, SharesList | NoOp},
      {"TensorArrayConcat", lowerArrayConcat, Handles | SharesList},
      {"TensorArrayConcatV2", lowerArrayConcat, Handles | SharesList},
      {"TensorArrayConcatV3", lowerArrayConcat, SharesList},
      {"TensorArrayGather", lowerArrayGather, Handles | SharesList},
      {"TensorArrayGatherV2", lowerArrayGather, Handles | SharesList},
      {"TensorArrayGatherV3", lowerArrayGather, SharesList},
      {"TensorArrayGrad", lowerTensorArrayGrad, Handles | SharesList},
      {"TensorArrayGradV2", lowerTensorArrayGrad, Handles | SharesList},
      {"TensorArrayGradV3", lowerTensorArrayGrad, SharesList},
      {"TensorArrayGradWithShape", lowerTensorArrayGrad, SharesList},
      {"TensorArrayPack", lowerPack, Handles | SharesList},
      {"TensorArrayRead", lowerArrayRead, Handles | SharesList},
      {"TensorArrayReadV2", lowerArrayRead, Handles | SharesList},
      {"TensorArrayReadV3", lowerArrayRead, SharesList | PassesText},
      {"TensorArrayScatter", lowerArrayScatter, Handles | SharesList},
      {"TensorArrayScatterV2", lowerArrayScatter, Handles | SharesList},
      {"TensorArrayScatterV3", lowerArrayScatter, SharesList},
      {"TensorArraySize", lowerSize, Handles | SharesList},
      {"TensorArraySizeV2", lowerSize, Handles | SharesList},
      {"TensorArraySizeV3", lowerSize, SharesList},
      {"TensorArraySplit", lowerArraySplit, Handles | SharesList},
      {"TensorArraySplitV2", lowerArraySplit, Handles | SharesList},
      {"TensorArraySplitV3", lowerArraySplit, SharesList},
      {"TensorArrayUnpack", lowerUnpack, Handles | SharesList},
      {"TensorArrayV2", lowerTensorArray, SharesList},
      {"TensorArrayV3", lowerTensorArray, SharesList},
      {"TensorArrayWrite", lowerWrite, Handles | SharesList},
      {"TensorArrayWriteV2", lowerWrite, Handles | SharesList},
      {"TensorArrayWriteV3", lowerWrite, SharesList},
  };
  return kOps;
}

} // namespace sluice::lower
