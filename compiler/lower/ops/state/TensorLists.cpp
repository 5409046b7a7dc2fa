// Tensor lists and optionals, which are values. An optional is a list of its components, or an empty one.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/nn/Xla.h"
#include "compiler/lower/ops/state/Lists.h"
#include "dialects/graph/Nodes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;

namespace sluice::lower {

static Results give(Node &node, const List &list) {
  node.outputs[0] = list.lowered;
  return {};
}

static Results lowerEmpty(Node &node) {
  std::optional<Size> limit = node.size(1);
  return limit ? give(node, List::create(node, 0, 0, getPartialShape(node, size_t{0}), *limit)) : Results();
}

static Results lowerReserve(Node &node) {
  std::optional<Size> size = node.size(1);
  return size ? give(node, List::create(node, *size, 0, getPartialShape(node, size_t{0}))) : Results();
}

/// A loop that only reads the list reads the tensor, and then the list is never made.
static Results lowerFromTensor(Node &node) {
  if (!node.hasRankAtLeast(0, 1))
    return {};
  Tensor rows = node.input(0);
  List list = List::create(node, rows.size(0), 0, getPartialShape(node, 1));
  list.scatter(node.emit.iota(rows.size(0)), 0);
  if (list)
    list.lowered.tensor.getValue().getDefiningOp<prim::CallOp>().setPure(true);
  list.lowered.rows = rows;
  return give(node, list);
}

/// The list grows to hold the largest index.
static Results scatterInto(Node &node, List list, size_t rows, Tensor indices) {
  Size needed = maximum(indices.toIndex().reduceAll(Function::Max).toSizes().front(), -1) + 1;
  list.resize(maximum(list.getSize(), needed));
  list.scatter(indices, rows);
  return give(node, list);
}

static Results lowerListScatter(Node &node) {
  std::optional<Size> size = node.inputs().size() > 3 ? node.size(3) : Size(-1);
  if (!size)
    return {};
  node.emit.requireAll((node.input(1).toIndex() < node.emit.integer(*size)) | (node.emit.integer(*size) < 0),
                       "an index is not below num_elements");
  return scatterInto(node, List::create(node, maximum(*size, 0), 0, getPartialShape(node, 2)), 0,
                     node.input(1));
}

static Results lowerScatterIntoExisting(Node &node) {
  return scatterInto(node, List::get(node), 1, node.input(2));
}

static Results lowerListSplit(Node &node) {
  List list = List::create(node, node.input(2).count(), 0, getPartialShape(node, 1));
  list.split(0, node.input(2));
  return give(node, list);
}

static Size findSlot(Node &node, Size index) {
  return xla::compiles(node) ? clamp(index, 0, List::get(node).getSize() - 1) : index;
}

static Results lowerSetItem(Node &node) {
  std::optional<Size> index = node.size(1);
  List list = List::get(node);
  if (index && node.flag("resize_if_index_out_of_bounds"))
    list.resize(maximum(list.getSize(), *index + 1));
  list.set(findSlot(node, index.value_or(0)), 2);
  return give(node, list);
}

static Results lowerPushBack(Node &node) {
  List list = List::get(node);
  list.push(1);
  return give(node, list);
}

static Results lowerPopBack(Node &node) {
  List list = List::get(node);
  node.outputs[1] = list.pop(node.outputType(1), getPartialShape(node, 1));
  return give(node, list);
}

static Results lowerResize(Node &node) {
  List list = List::get(node);
  list.resize(node.size(1).value_or(0));
  return give(node, list);
}

static Results lowerGetItem(Node &node) {
  if (std::optional<Size> index = node.size(1))
    node.outputs[0] =
        List::get(node).get(findSlot(node, *index), node.outputType(), getPartialShape(node, 2));
  return {};
}

static Results lowerListStack(Node &node) {
  List list = List::get(node);
  if (Tensor rows = list.lowered.rows; rows && node.integer("num_elements") < 0)
    return rows;
  Size size = list.getSize();
  if (node.integer("num_elements") >= 0)
    size = node.emit.requireEqual(size, node.integer("num_elements"), "the list's length and num_elements");
  return list.gather(node.emit.iota(size), node.outputType(), getPartialShape(node, 1));
}

static Results lowerListGather(Node &node) {
  return List::get(node).gather(node.input(1), node.outputType(), getPartialShape(node, 2));
}

static Results lowerListConcat(Node &node) {
  bool hasInput = node.inputs().size() > 1;
  return List::get(node).concat(node.outputType(),
                                hasInput ? getPartialShape(node, 1) : getPartialShape(node, "element_shape"));
}

static Results lowerLength(Node &node) {
  return node.emit.fromSizes(List::get(node).getSize(), node.outputType(), {});
}

/// It adds what the compiler knows of the items to the declared shape, since gradients make zeros of it.
static Results lowerElementShape(Node &node) {
  List list = List::get(node);
  if (!list || !isa<IntegerType>(node.outputType()))
    return node.fail("its output must be of an integer type");
  AbstractValue &abstraction = list.getItemAbstraction();
  abstraction.isUsed = true;
  std::optional<int64_t> rank = abstraction.isEmpty() ? list.lowered.list->getDeclaredRank() : std::nullopt;
  if (!rank && (!abstraction.hasTensor() || abstraction.getRanks().hasSeveral() ||
                isa<prim::ListType>(abstraction.getType().getElementType())))
    return node.emit.scalar(node.outputType(), -1);
  Shape sizes = rank ? Shape(*rank, -1) : abstraction.getSizes();
  if (llvm::is_contained(sizes, -1)) {
    Tensor declared = node.emit
                          .call("list_element_shape", list.lowered.tensor,
                                {{node.emit.builder.getI64Type(), {std::ssize(sizes)}}})
                          .front();
    for (auto [size, given] : llvm::zip_equal(sizes, declared.toSizes()))
      size = size == -1 ? given : size;
  }
  return node.emit.fromSizes(sizes, node.outputType(), std::ssize(sizes));
}

static ItemKey getItemKey(size_t component, Type element, int64_t rank) {
  bool isHandle = isa<graph::ResourceType>(element);
  return {component, isHandle ? 0 : prim::getRuntimeDType(element), rank};
}

LoweredValue makeOptional(Node &node, ArrayRef<LoweredValue> components) {
  List list = List::create(node, std::ssize(components), 0, node.emit.integer(-1));
  for (auto [index, item] : llvm::enumerate(components)) {
    bool isHandle = !item.objects.empty();
    Type element = isHandle ? graph::ResourceType::get(node.op->getContext()) : item.tensor.element();
    list.setComponent(index, item, getItemKey(index, element, isHandle ? 0 : item.tensor.rank()));
  }
  return list.lowered;
}

static Results lowerOptional(Node &node) {
  LoweredValues components;
  for (auto [index, input] : llvm::enumerate(node.inputs()))
    components.push_back(input ? input : node.lowered(index));
  node.outputs.front() = makeOptional(node, components);
  return {};
}

static Results lowerOptionalHasValue(Node &node) {
  return node.emit.integer(List::get(node).getSize()).to(node.outputType());
}

static Results lowerOptionalGetValue(Node &node) {
  List list = List::get(node);
  auto shapes = cast<ArrayAttr>(node.get("output_shapes")).getAsValueRange<TypeAttr>();
  for (auto [component, output, declared] :
       llvm::zip(llvm::seq<size_t>(node.outputs.size()), node.outputs, shapes)) {
    auto shape = cast<TensorType>(declared);
    ItemKey key = getItemKey(component, node.outputType(component), shape.hasRank() ? shape.getRank() : 0);
    SmallVector<ItemKey> held =
        list && !shape.hasRank() ? list.lowered.list->findItems(key) : SmallVector<ItemKey>();
    if (held.size() > 1)
      return node.fail(
          "the optional may hold tensors of several ranks, and the node does not say which it reads");
    output = list.get(static_cast<int64_t>(component), node.outputType(component), node.emit.integer(-1),
                      held.empty() ? key : held.front());
  }
  return {};
}

static Results lowerZerosLike(Node &node) {
  List list = List::get(node);
  if (!list)
    return {};
  Tensor model = list.lowered.tensor;
  list.lowered.tensor = {node.emit,
                         node.emit.callAllocating("list_zeros_like", model, model.getType()).front()};
  list.lowered.rows = {};
  return give(node, list);
}

/// Runs an op that makes one list of two on all inputs, from left to right.
static Results combineLists(Node &node, StringRef callee) {
  List result = List::get(node);
  for (size_t input = 1; input < node.inputs().size(); ++input) {
    List next = List::get(node, input);
    auto keepsAll = [](Size) { return true; };
    AbstractValue abstraction = AbstractValue::of(result.lowered, keepsAll);
    if (!next || !node.program.facts.widen(node.emit, abstraction, AbstractValue::of(next.lowered, keepsAll),
                                           "the lists that it takes"))
      return {};
    Tensor first = result.lowered.tensor;
    result.lowered.tensor = {
        node.emit, node.emit.callAllocating(callee, {first, next.lowered.tensor}, first.getType()).front()};
    result.lowered.rows = {};
  }
  return give(node, result);
}

static Results lowerAddN(Node &node) { return combineLists(node, "list_add"); }

static Results lowerConcatLists(Node &node) { return combineLists(node, "list_append"); }

ArrayRef<OpRecord> getListOverloads() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {{"AddN", lowerAddN, Handles}, {"ZerosLike", lowerZerosLike, Handles}};
  return kOps;
}

ArrayRef<OpRecord> getTensorListOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"EmptyTensorList", lowerEmpty},
      {"OptionalFromValue", lowerOptional, Handles},
      {"OptionalGetValue", lowerOptionalGetValue, Handles},
      {"OptionalHasValue", lowerOptionalHasValue},
      {"OptionalNone", lowerOptional},
      {"TensorListConcat", lowerListConcat},
      {"TensorListConcatLists", lowerConcatLists, {}, "Each input is one list, not a tensor of lists"},
      {"TensorListConcatV2", lowerListConcat},
      {"TensorListElementShape", lowerElementShape},
      {"TensorListFromTensor", lowerFromTensor},
      {"TensorListGather", lowerListGather},
      {"TensorListGetItem", lowerGetItem, Handles | PassesText},
      {"TensorListLength", lowerLength},
      {"TensorListPopBack", lowerPopBack, Handles},
      {"TensorListPushBack", lowerPushBack, Handles},
      {"TensorListReserve", lowerReserve},
      {"TensorListResize", lowerResize},
      {"TensorListScatter", lowerListScatter},
      {"TensorListScatterIntoExistingList", lowerScatterIntoExisting},
      {"TensorListScatterV2", lowerListScatter},
      {"TensorListSetItem", lowerSetItem, Handles},
      {"TensorListSplit", lowerListSplit},
      {"TensorListStack", lowerListStack},
  };
  return kOps;
}

} // namespace sluice::lower
