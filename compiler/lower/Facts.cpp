#include "compiler/lower/Facts.h"

namespace sluice::lower {

void Facts::startAttempt() {
  isStale = false;
  for (auto &[node, list] : lists)
    list.startAttempt();
  for (Object &object : objects)
    object.isUsed = false;
}

Object &Facts::addObject(Object object) {
  object.number = std::ssize(objects);
  Object &added = objects.emplace_back(std::move(object));
  bySymbol[added.symbol] = &added;
  return added;
}

bool Facts::widen(Emitter &emit, AbstractValue &abstraction, const AbstractValue &other,
                  llvm::StringRef what) {
  if (emit.hasFailed())
    return false;
  AbstractValue::Change change = abstraction.merge(other);
  isStale |= change == AbstractValue::Change::Widened;
  return change != AbstractValue::Change::Conflict ||
         succeeded(emit.fail("{0} must have one type, and as refs one rank, but are {1} and {2}", what,
                             abstraction.describe(), other.describe()));
}

} // namespace sluice::lower
