#include "compiler/lower/Node.h"

#include "compiler/lower/Ranks.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

/// No list of sizes or axes is this long.
static constexpr int64_t kMostSizes = 1 << 16;

Type Node::outputType(size_t index) const {
  return getLoweredElement(graph::getElement(op->getResult(index)));
}

Object *Node::object(size_t index, Object::Kind kind) const {
  const LoweredValue &handle = lowered(index);
  if (handle.objects.size() == 1 && !handle.tensor && handle.objects.front()->kind == kind)
    return handle.objects.front();
  // Freezing a graph turns its variables into constants, and may leave their assignments in a branch.
  if (handle.tensor && !handle.list && kind == Object::Kind::Variable)
    emit.raise(prim::Status::InvalidArgument,
               "its input " + Twine(index) + " is a constant or a value, not a variable");
  else
    (void)fail("input {0} must be a{1} {2}", index, kind == Object::Kind::Iterator ? "n" : "",
               graph::describeKind(kind));
  return nullptr;
}

std::optional<size_t> Node::findInput(StringRef name) const {
  for (auto [index, port] : llvm::enumerate(program.signatures.find(getOp())->inputs))
    if (port.name == name)
      return index;
  return std::nullopt;
}

int64_t Node::integer(StringRef name) const { return cast<IntegerAttr>(get(name)).getInt(); }

double Node::real(StringRef name) const { return cast<FloatAttr>(get(name)).getValueAsDouble(); }

StringRef Node::text(StringRef name) const { return cast<StringAttr>(get(name)).getValue(); }

Axes Node::integers(StringRef name) const {
  return llvm::map_to_vector(cast<ArrayAttr>(get(name)),
                             [](Attribute item) { return cast<IntegerAttr>(item).getInt(); });
}

bool Node::flag(StringRef name) const {
  auto truth = dyn_cast_or_null<BoolAttr>(get(name));
  return truth && truth.getValue();
}

bool Node::hasRank(size_t index, int64_t rank) const {
  return input(index).rank() == rank ||
         succeeded(fail("input {0} must have rank {1}, but has the shape {2}", index, rank,
                        describeShape(input(index).getType().getShape())));
}

bool Node::hasRankAtLeast(size_t index, int64_t rank) const {
  return input(index).rank() >= rank ||
         succeeded(fail("input {0} must have at least rank {1}, but has the shape {2}", index, rank,
                        describeShape(input(index).getType().getShape())));
}

std::optional<int64_t> Node::checkAxis(int64_t axis, int64_t rank) const {
  if (-rank <= axis && axis < rank)
    return axis < 0 ? axis + rank : axis;
  (void)fail("there is no axis {0} in a tensor of rank {1}", axis, rank);
  return std::nullopt;
}

bool Node::fixSize(size_t index, std::optional<int64_t> axis, int64_t most) const {
  Tensor &tensor = tensors[index];
  Size size = axis ? tensor.size(*axis) : tensor.count();
  if (size.getKnown())
    return true;
  std::optional<int64_t> fixed = state.choose(size.getValue().getAsOpaquePointer(), findPossible(size, most),
                                              "the length of input " + Twine(index), [&] { return size; });
  if (fixed)
    tensor = axis ? tensor.withSize(*axis, *fixed, "the sizes") : tensor.reshape(Size(*fixed));
  return fixed.has_value();
}

std::optional<Shape> Node::sizes(size_t index, std::optional<int64_t> count) const {
  if (!count && !fixSize(index))
    return std::nullopt;
  Tensor tensor = input(index);
  if (!isa<IntegerType>(tensor.element()) || isString(tensor.element())) {
    (void)fail("input {0} must hold integers", index);
    return std::nullopt;
  }
  Size length = count ? Size(*count) : tensor.count();
  if (length.getStatic() > kMostSizes) {
    (void)fail("the length of input {0} decides a rank, so it must be small", index);
    return std::nullopt;
  }
  emit.require(isEqual(tensor.count(), length),
               "input " + Twine(index) + " must have {} elements, but has {}", {length, tensor.count()});
  if (emit.hasFailed())
    return std::nullopt;
  return (tensor.getType().hasStaticShape() ? tensor : tensor.reshape(length)).toSizes();
}

std::optional<Size> Node::size(size_t index) const {
  std::optional<Shape> list = sizes(index, 1);
  return list ? std::optional(list->front()) : std::nullopt;
}

std::optional<Axes> Node::constants(size_t index, std::optional<int64_t> count) const {
  std::optional<Shape> list = sizes(index, count);
  if (!list)
    return std::nullopt;
  if (llvm::all_of(*list, [](Size item) { return item.getKnown().has_value(); }))
    return llvm::to_vector_of<int64_t>(llvm::map_range(*list, [](Size item) { return item.getStatic(); }));
  (void)fail("input {0} must be known at compile time, but depends on the entry's inputs", index);
  return std::nullopt;
}

std::optional<int64_t> Node::axis(size_t index, int64_t rank) const {
  std::optional<Axes> list = constants(index, 1);
  return list ? checkAxis(list->front(), rank) : std::nullopt;
}

std::optional<Shape> Node::shape(size_t index) const {
  std::optional<Shape> list = sizes(index);
  if (!list)
    return std::nullopt;
  for (Size &item : *list)
    item = emit.requireNonNegative(item, "a size");
  return list;
}

} // namespace sluice::lower
