#include "compiler/lower/Facts.h"

namespace sluice::lower {

void Facts::startAttempt() {
  isStale = false;
  for (auto &[place, form] : loopVariables)
    form.startAttempt();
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

bool Facts::widen(Emitter &emit, Form &form, const Form &other, llvm::StringRef what) {
  if (emit.hasFailed())
    return false;
  Form::Change change = form.merge(other);
  isStale |= change == Form::Change::Widened;
  return change != Form::Change::Conflict ||
         succeeded(emit.fail("{0} must have one type and rank, but are {1} and {2}", what, form.describe(),
                             other.describe()));
}

} // namespace sluice::lower
