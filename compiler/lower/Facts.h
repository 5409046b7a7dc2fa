// What lowering has learnt about the things that a forward walk cannot see all of: loops, lists and
// variables.
//
// It assumes the best, such as that a loop's variable keeps its shape. Where a later node shows otherwise,
// the fact is widened and the attempt is thrown away. Facts only widen, so the attempts come to an end.
// A loop widens its own variables to the end within one attempt (Widening.h), so attempts are few.
#pragma once

#include "compiler/lower/AbstractValue.h"

#include <deque>
#include <map>

namespace sluice::lower {

class Facts {
public:
  void startAttempt();
  /// The present attempt has built on something that is no longer believed.
  bool isStale = false;

  AbstractValue &getLoopVariable(mlir::Operation *loop, unsigned index) {
    return loopVariables[{loop, index}];
  }
  /// The class of the lists that a node makes.
  ListClass &getListClass(mlir::Operation *node) { return lists[node]; }
  /// Null until it is added.
  Object *findObject(llvm::StringRef symbol) const { return bySymbol.lookup(symbol); }
  Object &addObject(Object object);
  std::deque<Object> &getObjects() { return objects; }

  /// The objects whose handles the data sets have captured, by the names of those arguments.
  llvm::StringMap<Object *> captured;

  /// By an entry and an input: an earlier input whose first size meets its own, so that both are the batch.
  std::map<std::pair<std::string, size_t>, size_t> sharedBatches;

  /// Widens `abstraction` to describe `other` too. `what` names those that it describes, for an error.
  bool widen(Emitter &emit, AbstractValue &abstraction, const AbstractValue &other, llvm::StringRef what);

private:
  std::map<std::pair<mlir::Operation *, unsigned>, AbstractValue> loopVariables;
  std::map<mlir::Operation *, ListClass> lists;
  std::deque<Object> objects;
  llvm::StringMap<Object *> bySymbol;
};

} // namespace sluice::lower
