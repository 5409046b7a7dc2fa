// TensorArrays and stacks, which change in place behind their handles. A flow value only carries an edge.
#include "compiler/lower/OpTable.h"
#include "compiler/lower/ops/Lists.h"
#include "dialects/graph/Nodes.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace sluice::lower {

static Tensor getFlow(Node &node) { return node.emit.scalar(node.emit.builder.getF32Type(), 0); }

static Results lowerTensorArray(Node &node) {
  std::optional<Size> size = node.size(0);
  if (!size)
    return {};
  int64_t flags = runtime::kChangesInPlace | runtime::kWritesOnce;
  flags |= node.flag("dynamic_size") ? runtime::kGrows : 0;
  flags |= node.flag("clear_after_read") ? runtime::kClearsAfterRead : 0;
  flags |= node.flag("identical_element_shapes") ? runtime::kKeepsOneShape : 0;
  node.outputs[0] = List::create(node, *size, flags, getPartialShape(node, "element_shape")).datum;
  return {Tensor(), getFlow(node)};
}

/// A gradient has the shapes of its array, also where it is read before it is written.
static Results lowerTensorArrayGrad(Node &node) {
  List array = List::get(node);
  if (!array)
    return {};
  StringRef source = node.text("source");
  Tensor number = node.emit.integer(static_cast<int64_t>(llvm::xxh3_64bits(source)));
  Datum gradient = Tensor(
      node.emit,
      node.emit.callAllocating("list_gradient", {array.datum.tensor, number}, array.datum.tensor.getType())
          .front());
  gradient.list = &array.datum.list->getGradient();
  array.getItemForm().isUsed = true;
  node.program.facts.widen(node.emit, gradient.list->getItem(), array.getItemForm(),
                           "an array and its gradient");
  node.outputs[0] = gradient;
  return {Tensor(), getFlow(node)};
}

static Results lowerWrite(Node &node) {
  if (std::optional<Size> index = node.size(1))
    List::get(node).set(*index, 2);
  return getFlow(node);
}

static Results lowerRead(Node &node) {
  if (std::optional<Size> index = node.size(1))
    node.outputs[0] = List::get(node).get(*index, node.outputType(), node.emit.integer(-1));
  return {};
}

static Results lowerScatter(Node &node) {
  List::get(node).scatter(node.input(1), 2);
  return getFlow(node);
}

static Results lowerGather(Node &node) {
  return List::get(node).gather(node.input(1), node.outputType(), getPartialShape(node, "element_shape"));
}

static Results lowerSplit(Node &node) {
  List::get(node).split(1, node.input(2));
  return getFlow(node);
}

static Results lowerConcat(Node &node) {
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
  if (std::optional<Size> limit = node.size(0))
    node.outputs[0] = List::create(node, 0, runtime::kChangesInPlace, node.emit.integer(-1), *limit).datum;
  return {};
}

static Results lowerPush(Node &node) {
  List::get(node).push(1);
  node.outputs[0] = node.input(1) ? Datum(node.input(1)) : node.datum(1);
  return {};
}

static Results lowerPop(Node &node) {
  node.outputs[0] = List::get(node).pop(node.outputType(), node.emit.integer(-1));
  return {};
}

ArrayRef<Lowering> getTensorArrayOps() {
  using enum Inputs;
  static constexpr Lowering kOps[] = {
      {"StackCloseV2", lowerClose},         {"StackPopV2", lowerPop, Handles},
      {"StackPushV2", lowerPush, Handles},  {"StackV2", lowerStack},
      {"TensorArrayCloseV3", lowerClose},   {"TensorArrayConcatV3", lowerConcat},
      {"TensorArrayGatherV3", lowerGather}, {"TensorArrayGradV3", lowerTensorArrayGrad},
      {"TensorArrayReadV3", lowerRead},     {"TensorArrayScatterV3", lowerScatter},
      {"TensorArraySizeV3", lowerSize},     {"TensorArraySplitV3", lowerSplit},
      {"TensorArrayV3", lowerTensorArray},  {"TensorArrayWriteV3", lowerWrite},
  };
  return kOps;
}

} // namespace sluice::lower
