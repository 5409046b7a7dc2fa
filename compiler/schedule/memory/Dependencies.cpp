#include "compiler/schedule/memory/Dependencies.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

Dependencies::Tokens Dependencies::get(ValueRange inputs, ValueRange outputs) const {
  llvm::SetVector<Value> tokens;
  for (Value input : inputs)
    if (auto found = tensors.find(skipReshapes(input)); found != tensors.end() && found->second.writer)
      tokens.insert(found->second.writer);
  for (Value output : outputs)
    for (Value previous : plan.tensors.lookup(output).previous)
      tokens.insert_range(getAccesses(previous));
  return llvm::to_vector_of<Value>(tokens);
}

void Dependencies::record(Value token, ValueRange inputs, ValueRange outputs) {
  for (Value input : inputs) {
    // A reader ends after the writer, so it can take the writer's place.
    History &history = tensors[skipReshapes(input)];
    if (!history.accesses.empty() && history.accesses.back() == history.writer)
      history.accesses.pop_back();
    history.accesses.push_back(token);
  }
  for (Value output : outputs)
    tensors[output] = {token, {token}};
}

void Dependencies::getConflicts(Operation *access, Attribute variable, Tokens &after, Tokens &ordered) const {
  auto found = variables.find(variable);
  if (found == variables.end())
    return;
  const History &history = found->second;
  auto store = dyn_cast<StoreOp>(access);
  ArrayAttr names = store ? store.getOrderedAfterAttr() : cast<LoadOp>(access).getOrderedAfterAttr();
  for (Value token : store ? history.accesses : Tokens(history.writer ? 1 : 0, history.writer)) {
    auto node = token.getLoc()->findInstanceOf<NameLoc>();
    Tokens &list = names && node && llvm::is_contained(names, node.getName()) ? ordered : after;
    if (!llvm::is_contained(list, token))
      list.push_back(token);
  }
}

void Dependencies::recordAccess(Operation *access, Attribute variable, Value token) {
  if (isa<StoreOp>(access))
    variables[variable] = {token, {token}};
  else
    variables[variable].accesses.push_back(token);
}

} // namespace sluice
