#include "compiler/lower/ops/state/Lists.h"

#include "compiler/lower/ops/array/Indexing.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace sluice::lower {

static constexpr const char *kWhat = "the items of a list";

/// A list outlives branches and iterations, so only a size from outside all of them is the same for each
/// item.
static bool isSameThroughout(Size size) {
  return isa<func::FuncOp>(size.getValue().getParentBlock()->getParentOp());
}

Tensor getPartialShape(Node &node, StringRef attribute) {
  TensorType type = graph::getShapeSetting(node.op, attribute);
  if (!type || !type.hasRank())
    return node.emit.integer(-1);
  auto sizes =
      llvm::map_to_vector(type.getShape(), [](int64_t size) -> Size { return std::max<int64_t>(size, -1); });
  return node.emit.fromSizes(sizes, node.emit.builder.getI64Type(), type.getRank());
}

Tensor getPartialShape(Node &node, size_t input) {
  if (node.input(input).rank() > 1)
    (void)node.fail("the element shape must be a vector, or -1");
  return node.input(input).toIndex();
}

List List::get(Node &node, size_t input) {
  if (!node.lowered(input).list)
    (void)node.fail("input {0} must be a TensorArray, a stack, a list or an optional", input);
  return {node, node.lowered(input)};
}

List List::create(Node &node, Size size, int64_t flags, Tensor elementShape, Size limit) {
  LoweredValue lowered = makeList(node.emit, size, flags, limit, elementShape);
  lowered.list = &node.program.facts.getListClass(node.op);
  if (std::optional<int64_t> rank = elementShape.count().getKnown();
      rank && elementShape.rank() == 1 && *rank <= SLUICE_MAX_RANK)
    lowered.list->getDeclaredRank() = rank;
  return {node, lowered};
}

Size List::getSize() const {
  if (!*this)
    return 0;
  return lowered.rows ? lowered.rows.size(0) : getListSize(lowered.tensor);
}

ValueRange List::change(StringRef callee, ArrayRef<Tensor> arguments, bool ownsItem, TypeRange results) {
  SmallVector<Tensor> inputs = {lowered.tensor};
  llvm::append_range(inputs, arguments);
  bool isValue = !has(node.op, graph::Trait::SharesList);
  CallOptions options;
  SmallVector<Type> types;
  if (isValue) {
    options.owned.push_back(0);
    types.push_back(lowered.tensor.getType());
  }
  if (ownsItem)
    options.owned.push_back(1);
  llvm::append_range(types, results);
  ValueRange outputs = node.emit.callAllocating(callee, inputs, types, options);
  if (isValue)
    lowered.tensor = Tensor(node.emit, outputs.front());
  lowered.rows = {};
  return outputs.take_back(results.size());
}

/// Widens the abstraction of the items by an input, and gives the tensor that stands for it.
Tensor List::addItem(const LoweredValue &item, ItemKey key, bool keepsElements) {
  node.program.facts.widen(node.emit, getItemAbstraction(key),
                           AbstractValue::of(item, isSameThroughout, keepsElements), kWhat);
  return item.tensor ? item.tensor : node.emit.integer(item.which);
}

void List::admit(Type element, ArrayRef<Size> shape) {
  node.program.facts.widen(node.emit, getItemAbstraction(),
                           AbstractValue::ofShape(element, shape, isSameThroughout), kWhat);
}

void List::set(Size index, size_t input) {
  if (*this)
    change("list_set", {addItem(getInput(input), {}, /*keepsElements=*/false), node.emit.integer(index)},
           /*ownsItem=*/true);
}

void List::setComponent(size_t component, const LoweredValue &item, ItemKey key) {
  if (*this)
    change("list_set",
           {addItem(item, key, /*keepsElements=*/true), node.emit.integer(static_cast<int64_t>(component))},
           /*ownsItem=*/true);
}

void List::push(size_t input) {
  if (*this)
    change("list_push", addItem(getInput(input), {}, /*keepsElements=*/true), /*ownsItem=*/true);
}

void List::scatter(Tensor indices, size_t input) {
  if (!*this || !node.hasRankAtLeast(input, 1) || indices.rank() != 1) {
    (void)node.fail("the indices must be a vector");
    return;
  }
  Tensor rows = node.input(input).withSize(0, indices.count(), "the numbers of rows and indices");
  admit(rows.element(), ArrayRef(node.input(input).shape()).drop_front());
  change("list_scatter", {rows, indices.toIndex()}, /*ownsItem=*/false);
}

void List::split(size_t input, Tensor lengths) {
  if (!*this || !node.hasRankAtLeast(input, 1) || lengths.rank() != 1) {
    (void)node.fail("the lengths must be a vector");
    return;
  }
  Shape shape = node.input(input).shape();
  shape.front() = -1;
  admit(node.input(input).element(), shape);
  change("list_split", {node.input(input), lengths.toIndex()}, /*ownsItem=*/false);
}

void List::resize(Size size) {
  if (*this)
    change("list_resize", node.emit.integer(size), /*ownsItem=*/false);
}

/// What a read gives. If nothing has been written, only the shapes that are declared can tell. If the ranks
/// differ, that of the item at `getIndex()` counts. A variant `element` becomes a string if the list holds
/// those.
std::optional<AbstractValue> List::useForm(ItemKey key, Type &element, Tensor hint,
                                           llvm::function_ref<Tensor()> getIndex) {
  if (!*this)
    return std::nullopt;
  AbstractValue &abstraction = getItemAbstraction(key);
  abstraction.isUsed = true;
  if (abstraction.hasTensor() && isa<prim::ListType>(element) &&
      isString(abstraction.getType().getElementType()))
    element = abstraction.getType().getElementType();
  if (Choices ranks = abstraction.getRanks();
      ranks.hasSeveral() && abstraction.getType().getElementType() == element) {
    std::optional<int64_t> rank = node.state.choose(&abstraction, ranks, "the rank of the item", [&] {
      Tensor otherwise = node.emit.integer(ranks.getLowest());
      return node.emit
          .call("list_item_rank", {lowered.tensor, getIndex(), otherwise}, {{otherwise.element(), {}}})
          .front()
          .toSizes()
          .front();
    });
    return rank ? std::optional(abstraction.atRank(*rank)) : std::nullopt;
  }
  bool isHandle = isa<graph::ResourceType>(element);
  if (abstraction.hasTensor() && abstraction.getType().getElementType() != element && !isHandle)
    (void)node.fail("it reads {0} from a list of {1}", describeElement(element), abstraction.describe());
  else if (!abstraction.isEmpty())
    return abstraction;
  else if (isa<prim::ListType>(element))
    return AbstractValue::ofList(node.emit, node.program.facts.getListClass(node.op));
  else if (std::optional<int64_t> rank =
               hint.rank() == 1 ? hint.count().getKnown() : lowered.list->getDeclaredRank();
           rank && !isHandle)
    return AbstractValue::ofShape(element, Shape(*rank, -1), isSameThroughout);
  else
    node.emit.raise(prim::Status::InvalidArgument, "it reads a list that nothing has been written to");
  return std::nullopt;
}

LoweredValue List::get(Size index, Type element, Tensor hint, ItemKey key) {
  Emitter &emit = node.emit;
  if (Tensor rows = lowered.rows; rows && rows.element() == element) {
    emit.require(index >= 0 && index < rows.size(0), "the index {} is not in [0, {})", {index, rows.size(0)});
    return rows.slice(0, index, 1).reshape(ArrayRef(rows.shape()).drop_front());
  }
  std::optional<AbstractValue> abstraction = useForm(key, element, hint, [&] { return emit.integer(index); });
  if (!abstraction)
    return {};
  Type type = abstraction->getItemType(element.getContext());
  return abstraction->fromItem(
      emit, emit.callAllocating("list_get", {lowered.tensor, emit.integer(index), hint}, type).front());
}

LoweredValue List::pop(Type element, Tensor hint) {
  std::optional<AbstractValue> abstraction =
      useForm({}, element, hint, [&] { return node.emit.integer(getSize() - 1); });
  if (!abstraction)
    return {};
  return abstraction->fromItem(
      node.emit, change("list_pop", hint, false, abstraction->getItemType(element.getContext())).front());
}

/// Checks the sizes from `firstAxis` on against those that are known, where -1 is none.
static Tensor withKnownSizes(Tensor joined, ArrayRef<Size> known, int64_t firstAxis) {
  for (auto [index, size] : llvm::enumerate(known))
    if (size != -1)
      joined = joined.withSize(firstAxis + static_cast<int64_t>(index), size, "the sizes of the items");
  return joined;
}

/// What the compiler knows of the items also tells the shape of none.
static Tensor refineHint(const AbstractValue &abstraction, Tensor hint) {
  Emitter &emit = hint.getEmitter();
  Shape sizes = abstraction.getSizes();
  if (hint.rank() == 1 && hint.count() == std::ssize(sizes))
    for (auto [size, hinted] : llvm::zip_equal(sizes, hint.toSizes()))
      size = size == -1 ? hinted : size;
  return emit.fromSizes(sizes, hint.element(), std::ssize(sizes));
}

Tensor List::gather(Tensor indices, Type element, Tensor hint) {
  if (indices.rank() != 1)
    (void)node.fail("the indices must be a vector");
  std::optional<AbstractValue> abstraction =
      useForm({}, element, hint, [&] { return indices.toIndex().gather(node.emit.integer(0), 0); });
  if (!abstraction || !abstraction->hasTensor() || !getDType(element)) {
    (void)node.fail("only tensors can be stacked");
    return {};
  }
  SmallVector<int64_t> shape = {indices.count().getStatic()};
  llvm::append_range(shape, abstraction->getType().getShape());
  Value joined =
      node.emit
          .callAllocating("list_gather",
                          {lowered.tensor, indices.toIndex(), hint, refineHint(*abstraction, hint)},
                          RankedTensorType::get(shape, element))
          .front();
  return withKnownSizes(node.emit.wrap(joined), join(indices.count(), abstraction->getSizes()), 0);
}

Results List::concat(Type element, Tensor hint) {
  std::optional<AbstractValue> abstraction = useForm({}, element, hint, [&] { return node.emit.integer(0); });
  if (!abstraction || !abstraction->hasTensor() || abstraction->getType().getRank() == 0 ||
      !getDType(element))
    return node.fail("only tensors with an axis can be joined");
  Emitter &emit = node.emit;
  SmallVector<int64_t> shape(abstraction->getType().getShape());
  shape.front() = ShapedType::kDynamic;
  ValueRange outputs =
      emit.callAllocating("list_concat", {lowered.tensor, hint, refineHint(*abstraction, hint)},
                          {RankedTensorType::get(shape, element),
                           RankedTensorType::get(ShapedType::kDynamic, emit.builder.getI64Type())});
  return {withKnownSizes(emit.wrap(outputs[0]), ArrayRef(abstraction->getSizes()).drop_front(), 1),
          emit.wrap(outputs[1])};
}

} // namespace sluice::lower
