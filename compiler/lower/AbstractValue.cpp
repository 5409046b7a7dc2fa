#include "compiler/lower/AbstractValue.h"

#include "compiler/lower/formulas/Narrow.h"
#include "compiler/prim/builder/Folding.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;

namespace sluice::lower {

using Change = AbstractValue::Change;

Type getLoweredElement(Type element) {
  if (isa<graph::VariantType>(element))
    return prim::ListType::get(element.getContext());
  if (Type holder = getHolder(element))
    return holder;
  return isa<graph::StringType>(element) ? getStringType(element.getContext()) : element;
}

AbstractValue AbstractValue::of(const LoweredValue &lowered, llvm::function_ref<bool(Size)> keeps,
                                bool keepsElements) {
  AbstractValue abstraction;
  abstraction.objects = lowered.objects;
  abstraction.list = lowered.list;
  if (!lowered.tensor)
    return abstraction;
  abstraction.mayBePlain = lowered.objects.empty() || !lowered.which.getKnown();
  abstraction.element = lowered.tensor.element();
  auto toKnown = [&](Size size) {
    return size.getKnown() || keeps(size) ? Known{.size = size} : Known{.varies = true};
  };
  abstraction.sizes = llvm::map_to_vector(lowered.tensor.shape(), toKnown);
  if (keepsElements && lowered.objects.empty() &&
      (abstraction.element.isSignlessInteger(32) || abstraction.element.isSignlessInteger(64)))
    if (std::optional<Shape> known =
            getKnownSizes(lowered.tensor.getValue(), lowered.tensor.getEmitter().sizes))
      abstraction.elements = llvm::map_to_vector(*known, toKnown);
  return abstraction;
}

AbstractValue AbstractValue::ofShape(Type element, ArrayRef<Size> shape,
                                     llvm::function_ref<bool(Size)> keeps) {
  AbstractValue abstraction;
  abstraction.element = element;
  abstraction.mayBePlain = true;
  for (Size size : shape)
    abstraction.sizes.push_back(size != -1 && (size.getKnown() || keeps(size)) ? Known{.size = size}
                                                                               : Known{.varies = true});
  return abstraction;
}

AbstractValue AbstractValue::ofList(Emitter &emit, ListClass &list) {
  AbstractValue abstraction = ofShape(emit.builder.getType<prim::ListType>(), {}, nullptr);
  abstraction.list = &list;
  return abstraction;
}

bool AbstractValue::Known::merge(const Known &other) {
  if (varies || (!other.varies && (!other.size || size == other.size)))
    return false;
  bool hadSize = size.has_value();
  *this = hadSize ? Known{.varies = true} : other;
  return hadSize;
}

Change AbstractValue::merge(const AbstractValue &other) {
  bool widened = !mayBePlain && other.mayBePlain;
  mayBePlain |= other.mayBePlain;
  for (Object *object : other.objects) {
    if (!llvm::is_contained(objects, object)) {
      objects.push_back(object);
      widened = true;
    }
  }
  if (other.element && !element) {
    std::tie(element, sizes, elements, list) =
        std::tie(other.element, other.sizes, other.elements, other.list);
    widened = true;
  } else if (other.element) {
    if (element != other.element || sizes.size() != other.sizes.size())
      return Change::Conflict;
    if (elements.size() != other.elements.size())
      widened |= !std::exchange(elements, {}).empty();
    for (auto [own, theirs] : llvm::zip(llvm::concat<Known>(sizes, elements),
                                        llvm::concat<const Known>(other.sizes, other.elements)))
      widened |= own.merge(theirs);
  }
  hasWidened |= widened && isUsed;
  return std::max(widened && isUsed ? Change::Widened : Change::None,
                  list && other.list ? list->unite(*other.list) : Change::None);
}

void AbstractValue::startAttempt() {
  isUsed = hasWidened = false;
  for (Known &known : llvm::concat<Known>(sizes, elements))
    known.size.reset();
}

RankedTensorType AbstractValue::getType() const {
  auto getStatic = [](const Known &known) {
    return known.size ? known.size->getStatic() : ShapedType::kDynamic;
  };
  return RankedTensorType::get(llvm::map_to_vector(sizes, getStatic), element);
}

Shape AbstractValue::getSizes() const {
  return llvm::map_to_vector<4>(sizes, [](const Known &known) { return known.size.value_or(-1); });
}

std::string AbstractValue::describe() const {
  return element ? describeElement(element) + describeShape(getType().getShape()) : "a handle";
}

SmallVector<Type> AbstractValue::getCarriedTypes(MLIRContext *context) const {
  SmallVector<Type> types(element ? 1 : 0, element ? getType() : nullptr);
  types.append((carriesWhich() ? 1 : 0) + (carriesGeneration() ? 1 : 0), IntegerType::get(context, 64));
  return types;
}

void AbstractValue::pack(Emitter &emit, const LoweredValue &lowered, SmallVector<Value> &values) const {
  if (element && !lowered.tensor) {
    values.push_back(prim::UndefinedOp::create(emit.builder, emit.location, getType()));
  } else if (element) {
    values.push_back(lowered.tensor.castTo(getType()));
  }
  if (carriesWhich())
    values.push_back(emit.sizes.materialize(lowered.which));
  if (carriesGeneration())
    values.push_back(emit.sizes.materialize(lowered.generation));
}

Tensor AbstractValue::giveSizes(Emitter &emit, Value value, bool checks) const {
  if (prim::hasExtents(value))
    return {emit, value};
  Shape shape;
  for (auto [axis, known] : llvm::enumerate(sizes)) {
    bool isOpen = prim::getTensorType(value).isDynamicDim(axis) && (checks || !known.size);
    Size found =
        isOpen ? emit.sizes.wrap(prim::DimOp::create(emit.builder, emit.location, value, axis)) : *known.size;
    shape.push_back(known.size.value_or(found));
    emit.requireEqual(found, shape.back(), "the sizes of this item and of the others");
  }
  return emit.create<prim::ReshapeOp>(element, shape, value);
}

LoweredValue AbstractValue::withoutTensor() const {
  LoweredValue lowered;
  lowered.objects = objects;
  lowered.list = list;
  lowered.which = objects.empty() ? -1 : objects.front()->number;
  return lowered;
}

LoweredValue AbstractValue::unpack(Emitter &emit, ValueRange &values) const {
  auto take = [&] { return std::exchange(values, values.drop_front()).front(); };
  LoweredValue lowered = withoutTensor();
  if (element)
    lowered.tensor = giveSizes(emit, take(), /*checks=*/false);
  if (carriesWhich())
    lowered.which = emit.sizes.wrap(take());
  if (carriesGeneration())
    lowered.generation = emit.sizes.wrap(take());
  return lowered;
}

RankedTensorType AbstractValue::getItemType(MLIRContext *context) const {
  return element ? getType() : RankedTensorType::get({}, IntegerType::get(context, 64));
}

LoweredValue AbstractValue::fromItem(Emitter &emit, Value item) const {
  LoweredValue lowered = withoutTensor();
  if (!element) {
    lowered.which = carriesWhich() ? emit.wrap(item).toSizes().front() : lowered.which;
    return lowered;
  }
  lowered.tensor = giveSizes(emit, item, /*checks=*/true);
  if (elements.empty() || !getType().hasStaticShape())
    return lowered;
  Shape values = lowered.tensor.toSizes();
  for (auto [value, known] : llvm::zip_equal(values, elements))
    value = known.size.value_or(value);
  lowered.tensor = emit.fromSizes(values, element, getType().getShape());
  return lowered;
}

ListClass &ListClass::getLeader() {
  ListClass *root = this;
  while (root->leader)
    root = root->leader;
  if (root != this)
    leader = root;
  return *root;
}

SmallVector<ItemKey> ListClass::findItems(ItemKey key) {
  SmallVector<ItemKey> found;
  for (const auto &[other, abstraction] : getLeader().items)
    if (other.component == key.component && other.dtype == key.dtype && !abstraction.isEmpty())
      found.push_back(other);
  return found;
}

ListClass &ListClass::getGradient() {
  std::unique_ptr<ListClass> &made = getLeader().gradient;
  if (!made)
    made = std::make_unique<ListClass>();
  return *made;
}

Change ListClass::unite(ListClass &other) {
  ListClass &first = getLeader();
  ListClass &second = other.getLeader();
  if (&first == &second)
    return Change::None;
  second.leader = &first;
  if (!first.declaredRank)
    first.declaredRank = second.declaredRank;
  Change change = second.gradient ? first.getGradient().unite(*second.gradient) : Change::None;
  for (auto &[key, theirs] : second.items) {
    AbstractValue &own = first.getItem(key);
    change = std::max(change, own.merge(theirs));
    // What has been built on the other class's abstraction must hold for the union too.
    change = std::max(change, theirs.merge(own));
    own.isUsed |= theirs.isUsed;
  }
  return change;
}

void ListClass::startAttempt() {
  for (auto &[key, item] : items)
    item.startAttempt();
  if (gradient)
    gradient->startAttempt();
}

} // namespace sluice::lower
