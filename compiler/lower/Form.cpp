#include "compiler/lower/Form.h"

#include "compiler/emit/Folding.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;

namespace sluice::lower {

using Change = Form::Change;

Type getLoweredElement(Type element) {
  if (isa<graph::VariantType>(element))
    return prim::ListType::get(element.getContext());
  return isa<graph::StringType>(element) ? getStringType(element.getContext()) : element;
}

Form Form::of(const Datum &datum, llvm::function_ref<bool(Size)> keeps, bool keepsElements) {
  Form form;
  form.objects = datum.objects;
  form.list = datum.list;
  if (!datum.tensor)
    return form;
  form.mayBePlain = datum.objects.empty() || !datum.which.getKnown();
  form.element = datum.tensor.element();
  auto toKnown = [&](Size size) {
    return size.getKnown() || keeps(size) ? Known{.size = size} : Known{.varies = true};
  };
  form.sizes = llvm::map_to_vector(datum.tensor.shape(), toKnown);
  if (keepsElements && datum.objects.empty() &&
      (form.element.isSignlessInteger(32) || form.element.isSignlessInteger(64)))
    if (std::optional<Shape> known = getKnownSizes(datum.tensor.getValue(), datum.tensor.getEmitter().sizes))
      form.elements = llvm::map_to_vector(*known, toKnown);
  return form;
}

Form Form::ofShape(Type element, ArrayRef<Size> shape, llvm::function_ref<bool(Size)> keeps) {
  Form form;
  form.element = element;
  form.mayBePlain = true;
  for (Size size : shape)
    form.sizes.push_back(size != -1 && (size.getKnown() || keeps(size)) ? Known{.size = size}
                                                                        : Known{.varies = true});
  return form;
}

Form Form::ofList(Emitter &emit, ListClass &list) {
  Form form = ofShape(emit.builder.getType<prim::ListType>(), {}, nullptr);
  form.list = &list;
  return form;
}

bool Form::Known::merge(const Known &other) {
  if (varies || (!other.varies && (!other.size || size == other.size)))
    return false;
  bool hadSize = size.has_value();
  *this = hadSize ? Known{.varies = true} : other;
  return hadSize;
}

Change Form::merge(const Form &other) {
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
  return std::max(widened && isUsed ? Change::Widened : Change::None,
                  list && other.list ? list->unite(*other.list) : Change::None);
}

void Form::startAttempt() {
  isUsed = false;
  for (Known &known : llvm::concat<Known>(sizes, elements))
    known.size.reset();
}

RankedTensorType Form::getType() const {
  auto getStatic = [](const Known &known) {
    return known.size ? known.size->getStatic() : ShapedType::kDynamic;
  };
  return RankedTensorType::get(llvm::map_to_vector(sizes, getStatic), element);
}

Shape Form::getSizes() const {
  return llvm::map_to_vector<4>(sizes, [](const Known &known) { return known.size.value_or(-1); });
}

std::string Form::describe() const {
  return element ? describeElement(element) + describeShape(getType().getShape()) : "a handle";
}

SmallVector<Type> Form::getCarriedTypes(MLIRContext *context) const {
  SmallVector<Type> types(element ? 1 : 0, element ? getType() : nullptr);
  types.append((carriesWhich() ? 1 : 0) + (carriesGeneration() ? 1 : 0), IntegerType::get(context, 64));
  return types;
}

void Form::pack(Emitter &emit, const Datum &datum, SmallVector<Value> &values) const {
  if (element && !datum.tensor) {
    values.push_back(prim::UndefinedOp::create(emit.builder, emit.location, getType()));
  } else if (element) {
    values.push_back(datum.tensor.castTo(getType()));
  }
  if (carriesWhich())
    values.push_back(emit.sizes.materialize(datum.which));
  if (carriesGeneration())
    values.push_back(emit.sizes.materialize(datum.generation));
}

Tensor Form::giveSizes(Emitter &emit, Value value, bool checks) const {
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

Datum Form::withoutTensor() const {
  Datum datum;
  datum.objects = objects;
  datum.list = list;
  datum.which = objects.empty() ? -1 : objects.front()->number;
  return datum;
}

Datum Form::unpack(Emitter &emit, ValueRange &values) const {
  auto take = [&] { return std::exchange(values, values.drop_front()).front(); };
  Datum datum = withoutTensor();
  if (element)
    datum.tensor = giveSizes(emit, take(), /*checks=*/false);
  if (carriesWhich())
    datum.which = emit.sizes.wrap(take());
  if (carriesGeneration())
    datum.generation = emit.sizes.wrap(take());
  return datum;
}

RankedTensorType Form::getItemType(MLIRContext *context) const {
  return element ? getType() : RankedTensorType::get({}, IntegerType::get(context, 64));
}

Datum Form::fromItem(Emitter &emit, Value item) const {
  Datum datum = withoutTensor();
  if (!element) {
    datum.which = carriesWhich() ? emit.wrap(item).toSizes().front() : datum.which;
    return datum;
  }
  datum.tensor = giveSizes(emit, item, /*checks=*/true);
  if (elements.empty() || !getType().hasStaticShape())
    return datum;
  Shape values = datum.tensor.toSizes();
  for (auto [value, known] : llvm::zip_equal(values, elements))
    value = known.size.value_or(value);
  datum.tensor = emit.fromSizes(values, element, getType().getShape());
  return datum;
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
  for (const auto &[other, form] : getLeader().items)
    if (other.component == key.component && other.dtype == key.dtype && !form.isEmpty())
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
    Form &own = first.getItem(key);
    change = std::max(change, own.merge(theirs));
    // What has been built on the other class's form must hold for the union too.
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
