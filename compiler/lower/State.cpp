#include "compiler/lower/State.h"

#include "compiler/graph/Variables.h"
#include "compiler/lower/ControlFlow.h"
#include "compiler/lower/Ranks.h"
#include "compiler/prim/builder/Lists.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::lower {

LoweredValue refer(Object &object) {
  LoweredValue lowered;
  lowered.objects = {&object};
  lowered.which = object.number;
  return lowered;
}

void State::start() {
  for (Object &object : program.facts.getObjects())
    if (object.isResized)
      retired[&object] = makeList(emit, 0, runtime::kChangesInPlace, -1, emit.integer(-1));
}

std::optional<int64_t> State::choose(const void *key, Choices choices, const Twine &what,
                                     llvm::function_ref<Size()> getNumber) {
  if (auto found = chosen.find(key); found != chosen.end())
    return found->second;
  if (emit.builder.getBlock() != nodeBlock || choices.isEmpty())
    (void)emit.fail("{0} must be known at compile time", what.str());
  if (emit.hasFailed())
    return std::nullopt;
  openChoice = {key, getNumber(), choices, what.str()};
  emit.suspend();
  return std::nullopt;
}

Tensor State::getName(Object &variable) {
  return program.makeStrings(emit, graph::getVariableName(variable.symbol), {});
}

void State::watch(Object &variable) {
  if (watched.contains(&variable))
    return;
  Tensor value = load(variable);
  if (!emit.hasFailed())
    watched[&variable] =
        emit.create<prim::WatchOp>(value.element(), value.shape(), value.getValue(), /*stops=*/false);
}

RankedTensorType State::getType(Object &variable) {
  variable.isUsed = true;
  return variable.shape ? RankedTensorType::get(*variable.shape, variable.element) : nullptr;
}

Condition State::hasValue(Object &variable) {
  if (variable.isFilled)
    return isUnequal(load(*variable.isFilled).toSizes().front(), 0);
  bool startsFilled = variable.declaration ? variable.declaration.getValue().has_value()
                                           : variable.role != prim::Role::Table && !variable.startsEmpty;
  if (startsFilled || emit.isEstablished(&variable))
    return true;
  return isUnequal(emit.sizes.wrap(prim::HasValueOp::create(emit.builder, emit.location, variable.symbol)),
                   0);
}

Tensor State::load(Object &variable, prim::Status status) {
  if (variable.role == prim::Role::Frozen)
    return program.makeConstant(emit, variable.declaration.getValueAttr());
  StringRef name = graph::getVariableName(variable.symbol);
  std::string message = variable.role == prim::Role::Table && !variable.isFilled
                            ? "the table '" + name.rsplit('/').first.str() + "' has not been initialized"
                            : "the variable '" + name.str() + "' has no value yet";
  RankedTensorType type = getType(variable);
  if (!type) {
    emit.raise(status, message);
    return emit.scalar(variable.element, 0);
  }
  emit.require(hasValue(variable), llvm::join(llvm::split(message, "{}"), "{ }"), {}, status);
  emit.establish(&variable);
  auto op = prim::LoadOp::create(emit.builder, emit.location, type, variable.symbol, orderedAfter);
  Tensor value = emit.wrap(op);
  if (!variable.ranks.isEmpty()) {
    std::optional<int64_t> rank =
        choose(&variable, variable.ranks, "the rank of the variable '" + name + "'", [&] {
          return emit.call("variable_rank", getName(variable), {{emit.builder.getI64Type(), {}}})
              .front()
              .toSizes()
              .front();
        });
    return toRank(value, rank.value_or(0));
  }
  Tensor source = getWatched(variable);
  return source ? withRule(prim::Rule::Through, value, source) : value;
}

void State::store(Object &variable, Tensor value) {
  if (variable.role == prim::Role::Frozen)
    (void)emit.fail(
        "it writes to a variable whose handle has passed through a stack or a list, which is not supported");
  RankedTensorType type = getType(variable);
  if (emit.hasFailed())
    return;
  if (!variable.ranks.isEmpty()) {
    emit.call("set_variable_rank", {getName(variable), emit.integer(value.rank())}, {});
    value = toRank(value, type.getRank());
  }
  for (auto [declared, size] : llvm::zip_equal(type.getShape(), value.shape()))
    if (!ShapedType::isDynamic(declared))
      emit.requireEqual(declared, size, "the sizes of the variable and its new value");
  if (emit.hasFailed())
    return;
  prim::StoreOp::create(emit.builder, emit.location, variable.symbol, value.to(variable.element).castTo(type),
                        orderedAfter);
  emit.establish(&variable);
  if (variable.isFilled)
    store(*variable.isFilled, emit.integer(1));
}

/// Whether the variable's rank varies now. Only a resource that declares none may do that.
bool State::widenRank(Object &variable, int64_t rank) {
  if (!variable.shape || !variable.declaration || variable.declaration.getType().hasRank() ||
      rank > SLUICE_MAX_RANK)
    return false;
  Choices ranks = variable.ranks;
  ranks.add(Choices(std::ssize(*variable.shape)));
  ranks.add(Choices(rank));
  if (ranks.hasSeveral() && ranks != variable.ranks) {
    variable.ranks = ranks;
    variable.shape.emplace(ranks.getHighest(), ShapedType::kDynamic);
    program.facts.isStale = true;
  }
  return ranks.hasSeveral();
}

void State::widenShape(Object &variable, Tensor value, Shapes shapes) {
  if (shapes == Shapes::AsDeclared && variable.element == value.element() &&
      widenRank(variable, value.rank()))
    return;
  SmallVector<int64_t> shape =
      variable.shape.value_or(SmallVector<int64_t>(value.rank(), ShapedType::kDynamic));
  if (std::ssize(shape) != value.rank() || variable.element != value.element()) {
    std::string problem = llvm::formatv(
        "a variable of {0}{1} cannot hold a {2}{3}", describeElement(variable.element), describeShape(shape),
        describeElement(value.element()), describeShape(value.getType().getShape()));
    if (shapes == Shapes::MustMatch)
      emit.require(false, problem);
    else
      (void)emit.fail("{0}; its rank cannot change", problem);
    return;
  }
  for (auto [size, given] : llvm::zip_equal(shape, value.getType().getShape()))
    if (size != given &&
        (shapes == Shapes::Any || (shapes == Shapes::AsDeclared && !ShapedType::isDynamic(given))))
      size = ShapedType::kDynamic;
  bool isResized = variable.isResized || (shapes == Shapes::Any && ShapedType::isDynamicShape(shape));
  // The list of retired buffers is made at the start of each entry.
  program.facts.isStale |= (variable.isUsed && variable.shape != shape) || variable.isResized != isResized;
  variable.shape = shape;
  variable.isResized = isResized;
}

/// Views that were made before a ref gets a new buffer keep showing the old one.
void State::retireBuffer(Object &variable, Tensor value) {
  Tensor list = retired.lookup(&variable);
  emit.when(list ? hasValue(variable) : false, [&] {
    Tensor old = load(variable);
    emit.when(isUnequal(old.count(), value.count()),
              [&] { emit.call("list_push", {list, old}, {}, {.owned = {1}}); });
  });
}

void State::assign(Object &variable, Tensor value, Shapes shapes) {
  widenShape(variable, value, shapes);
  if (emit.hasFailed())
    return;
  if (shapes == Shapes::MustMatch && !getType(variable).hasStaticShape())
    emit.when(hasValue(variable), [&] {
      load(variable).withShape(value.shape(), "the sizes of the variable and its new value");
    });
  if (shapes == Shapes::Any)
    retireBuffer(variable, value);
  store(variable, value);
}

LoweredValues State::dispatch(const LoweredValue &handle,
                              llvm::function_ref<LoweredValues(const LoweredValue &)> visit) {
  if (handle.objects.size() == 1)
    return visit(handle);
  Object &first = *handle.objects.front();
  LoweredValue others = handle;
  others.objects.erase(others.objects.begin());
  if (others.objects.size() == 1)
    others.which = others.objects.front()->number;
  return emitBranch(*this, isEqual(handle.which, first.number),
                    [&](bool isFirst) { return isFirst ? visit(refer(first)) : dispatch(others, visit); });
}

Size State::getGeneration(Object &variable) {
  Tensor list = retired.lookup(&variable);
  return list ? getListSize(list) : 0;
}

Shape State::getGenerations() {
  return llvm::map_to_vector<4>(llvm::make_second_range(retired), getListSize);
}

void State::releaseRetired(ArrayRef<Size> atLoopStart, ArrayRef<Size> atTripStart,
                           ArrayRef<LoweredValue> before, ArrayRef<LoweredValue> after) {
  for (auto [entry, seenOutside, first] : llvm::zip_equal(retired, atLoopStart, atTripStart)) {
    auto [variable, list] = entry;
    auto getViewed = [&](ArrayRef<LoweredValue> data) {
      SmallVector<Tensor> generations;
      for (const LoweredValue &lowered : data)
        if (lowered.tensor && llvm::is_contained(lowered.objects, variable))
          generations.push_back(emit.integer(lowered.generation).reshape(Size(1)));
      return generations;
    };
    SmallVector<Tensor> parts = getViewed(before);
    parts.push_back(emit.iota(getListSize(list) - first) + emit.integer(first));
    Tensor candidates = concat(parts, 0);
    Tensor isNeeded = candidates <= emit.integer(seenOutside);
    for (Tensor generation : getViewed(after))
      isNeeded = isNeeded | (candidates == generation);
    emit.call("list_clear", {list, where(isNeeded, -1, candidates)}, {});
  }
}

LoweredValue State::view(const LoweredValue &lowered) {
  if (lowered.tensor || lowered.isDead() || !lowered.objects.front()->isVariable())
    return lowered;
  LoweredValues views = dispatch(lowered, [&](const LoweredValue &ref) {
    Object &variable = *ref.objects.front();
    LoweredValue made = variable.role == prim::Role::Frozen ? LoweredValue() : ref;
    made.tensor = load(variable);
    made.generation = getGeneration(variable);
    return LoweredValues{made};
  });
  return views.empty() ? LoweredValue() : views.front();
}

Tensor State::readView(const LoweredValue &lowered, Object &variable) {
  if (!retired.contains(&variable))
    return load(variable).reshape(lowered.tensor.shape());
  LoweredValues values =
      emitBranch(*this, isEqual(lowered.generation, getGeneration(variable)), [&](bool isCurrent) {
        Value buffer = isCurrent ? load(variable).getValue()
                                 : emit.callAllocating("list_get",
                                                       {retired.lookup(&variable),
                                                        emit.integer(lowered.generation), emit.integer(-1)},
                                                       getType(variable))
                                       .front();
        return LoweredValues{emit.wrap(buffer).reshape(lowered.tensor.shape())};
      });
  return values.empty() ? lowered.tensor : values.front().tensor;
}

Tensor State::read(const LoweredValue &lowered) {
  if (!lowered.ranks.isEmpty()) {
    int64_t usual = lowered.unsqueezed ? lowered.ranks.getHighest() : lowered.ranks.getLowest();
    emit.require(isEqual(lowered.rank, usual), "it needs a tensor whose rank is always {}, but has one of {}",
                 {usual, lowered.rank});
    return atRank(lowered, usual);
  }
  if (lowered.objects.empty())
    return lowered.tensor;
  if (!lowered.tensor)
    return view(lowered).tensor;
  // A variable that is frozen, and so never changes, may be among those that a view has been made from.
  Tensor value = lowered.tensor;
  for (Object *variable : lowered.objects) {
    LoweredValues chosen = emitBranch(
        *this, variable->role == prim::Role::Frozen ? false : isEqual(lowered.which, variable->number),
        [&](bool shows) { return LoweredValues{shows ? readView(lowered, *variable) : value}; });
    value = chosen.empty() ? value : chosen.front().tensor;
  }
  return value;
}

} // namespace sluice::lower
