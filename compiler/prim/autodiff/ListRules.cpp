// A read adds to slots of the list's cotangent, and a write takes from them. The rules need only the indices
// and the sizes, never a list that is a value, which would be copied at each change if a stack held it.
#include "compiler/prim/autodiff/Rules.h"
#include "compiler/prim/builder/Lists.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::autodiff {

static constexpr StringLiteral kReads[] = {"list_get", "list_pop", "list_gather", "list_concat",
                                           "list_extract"};
static constexpr StringLiteral kWrites[] = {"list_set", "list_push", "list_scatter", "list_split",
                                            "list_accumulate"};

ListRules::ListRules(GradientOp request, int64_t number, const Activity &activity, const Replay &replay,
                     Emitter &emit)
    : number(number), activity(activity), replay(replay), emit(emit) {
  request->getBlock()->walk([&](prim::CallOp call) {
    if (!activity.isActive(call.getOperation()) ||
        !llvm::is_contained({"list_push", "list_pop", "list_resize"}, call.getCallee()))
      return;
    Emitter forward(call);
    lengths[call] = getListSize(Tensor(forward, call.getInputs().front())).getValue();
  });
}

Size ListRules::getLengthBefore(prim::CallOp call) const {
  return emit.sizes.wrap(replay.lookup(lengths.at(call)));
}

ListRules::Slots ListRules::findSlots(prim::CallOp call, Value data) const {
  StringRef callee = call.getCallee();
  auto input = [&](size_t index) { return replay.getTensor(call.getInputs()[index]); };
  size_t first = llvm::is_contained(kWrites, callee) ? 2 : 1;
  if (callee == "list_accumulate" || callee == "list_extract")
    return {input(first), input(first + 1)};
  Shape shape = replay.getShape(data);
  if (callee == "list_get" || callee == "list_set")
    return {input(first), emit.integer(product(shape))};
  if (callee == "list_push" || callee == "list_pop")
    return {emit.integer(getLengthBefore(call) - (callee == "list_pop" ? 1 : 0)),
            emit.integer(product(shape))};
  Tensor row = emit.integer(product(ArrayRef(shape).drop_front()));
  if (callee == "list_gather" || callee == "list_scatter")
    return {input(first), row.broadcastTo(input(first).shape())};
  Tensor rows = callee == "list_split" ? input(first) : replay.getTensor(call.getResult(1));
  return {emit.iota(rows.count()), rows * row};
}

Tensor ListRules::change(StringRef callee, Tensor shadow, bool isInPlace, ArrayRef<Tensor> arguments) const {
  SmallVector<Tensor> inputs = {shadow};
  llvm::append_range(inputs, arguments);
  if (!isInPlace)
    return {emit, emit.callAllocating(callee, inputs, shadow.getType(), {.owned = {0}}).front()};
  emit.call(callee, inputs, {});
  return shadow;
}

bool ListRules::pullBack(prim::CallOp call, Cotangents &cotangents) const {
  StringRef callee = call.getCallee();
  Value list = call.getInputs().front();
  if (callee == "list_add") {
    for (Value term : call.getInputs())
      if (activity.isActive(term))
        cotangents.pass(call.getResult(0), term);
    return true;
  }
  bool isInPlace = activity.changesInPlace(list);
  bool givesList = llvm::is_contained(call.getOwned(), 0);
  Value data;
  if (llvm::is_contained(kWrites, callee))
    data = call.getInputs()[1];
  else if (llvm::is_contained(kReads, callee))
    data = call.getResult(givesList ? 1 : 0);
  else if (callee != "list_clear" && callee != "list_resize")
    return false;
  if (data && isList(data) && activity.isActive(data))
    return false;

  Tensor shadow =
      isInPlace
          ? Tensor(emit, emit.callAllocating("list_shadow", {replay.getTensor(list), emit.integer(number)},
                                             list.getType())
                             .front())
          : cotangents.get(givesList ? call.getResult(0) : list);
  if (callee == "list_resize") {
    shadow = change(callee, shadow, isInPlace, emit.integer(getLengthBefore(call)));
  } else if (callee == "list_clear") {
    shadow = change(callee, shadow, isInPlace, replay.getTensor(call.getInputs()[1]));
  } else if (llvm::is_contained(kReads, callee)) {
    if (cotangents.has(data)) {
      auto [indices, counts] = findSlots(call, data);
      shadow = change("list_accumulate", shadow, isInPlace, {cotangents.get(data), indices, counts});
    }
  } else {
    auto [indices, counts] = findSlots(call, data);
    if (activity.isActive(data)) {
      Type flat = RankedTensorType::get(ShapedType::kDynamic, getTensorType(data).getElementType());
      cotangents.addPacked(data,
                           emit.callAllocating("list_extract", {shadow, indices, counts}, flat).front());
    }
    // A TensorArray's slot is written once, or added to, so nothing has been overwritten there.
    if (callee == "list_push" || (!isInPlace && callee != "list_accumulate"))
      shadow = change("list_clear", shadow, isInPlace, indices);
  }
  if (!givesList)
    cotangents.erase(list);
  if (activity.isActive(list))
    cotangents.add(list, shadow);
  return true;
}

} // namespace sluice::autodiff
