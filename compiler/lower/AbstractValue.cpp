#include "compiler/lower/AbstractValue.h"

#include "compiler/lower/Ranks.h"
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
  abstraction.ranks = lower::getRanks(lowered);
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
  abstraction.ranks = Choices(std::ssize(shape));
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

/// Returns whether it has lost something. The last axes are aligned, and a missing one has size 1.
bool AbstractValue::mergeShapes(const AbstractValue &other) {
  Choices before = ranks;
  ranks.add(other.ranks);
  bool widened = ranks != before;
  if (elements.size() != other.elements.size() || ranks.hasSeveral())
    widened |= !std::exchange(elements, {}).empty();
  SmallVector<Known> theirs = other.sizes;
  size_t rank = std::max(sizes.size(), theirs.size());
  for (SmallVector<Known> *list : {&sizes, &theirs})
    list->insert(list->begin(), rank - list->size(), Known{.size = 1});
  for (auto [own, given] :
       llvm::zip(llvm::concat<Known>(sizes, elements), llvm::concat<const Known>(theirs, other.elements)))
    widened |= own.merge(given);
  return widened;
}

AbstractValue AbstractValue::atRank(int64_t rank) const {
  AbstractValue narrowed = *this;
  narrowed.ranks = Choices(rank);
  narrowed.sizes.erase(narrowed.sizes.begin(), narrowed.sizes.end() - rank);
  return narrowed;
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
    std::tie(element, ranks, sizes, elements, list) =
        std::tie(other.element, other.ranks, other.sizes, other.elements, other.list);
    widened = true;
  } else if (other.element) {
    bool mayVary = objects.empty() && std::max(sizes.size(), other.sizes.size()) <= SLUICE_MAX_RANK;
    if (element != other.element || (ranks != other.ranks && !mayVary))
      return Change::Conflict;
    widened |= mergeShapes(other);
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
  types.append((carriesWhich() ? 1 : 0) + (carriesGeneration() ? 1 : 0) + (ranks.hasSeveral() ? 1 : 0),
               IntegerType::get(context, 64));
  return types;
}

void AbstractValue::pack(Emitter &emit, const LoweredValue &lowered, SmallVector<Value> &values) const {
  if (element && !lowered.tensor) {
    values.push_back(prim::UndefinedOp::create(emit.builder, emit.location, getType()));
  } else if (element) {
    values.push_back(toRank(lowered.tensor, std::ssize(sizes)).castTo(getType()));
  }
  if (carriesWhich())
    values.push_back(emit.sizes.materialize(lowered.which));
  if (carriesGeneration())
    values.push_back(emit.sizes.materialize(lowered.generation));
  if (ranks.hasSeveral())
    values.push_back(emit.sizes.materialize(lowered.tensor ? getRank(lowered) : 0));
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
  // The limits change nothing, but tell how long its shape may be.
  if (ranks.hasSeveral())
    return withOpenRank(lowered.tensor, ranks,
                        clamp(emit.sizes.wrap(take()), ranks.getLowest(), ranks.getHighest()));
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
