#include "compiler/graph/order/Predicates.h"

using namespace mlir;

namespace sluice::graph {

/// The height bounds the depth of the recursion here, and of the branches that `structure` nests.
static constexpr unsigned kGreatestHeight = 400;
static constexpr size_t kMostSteps = 1 << 22;

Predicate Predicates::make(unsigned level, Predicate whenTrue, Predicate whenFalse) {
  if (whenTrue == whenFalse)
    return whenTrue;
  unsigned height = 1 + std::max(nodes[whenTrue].height, nodes[whenFalse].height);
  overflowed |= height > kGreatestHeight || chosen.size() > kMostSteps;
  auto [entry, isNew] = made.try_emplace({level, whenTrue, whenFalse}, nodes.size());
  if (isNew)
    nodes.push_back({level, whenTrue, whenFalse, height});
  return entry->second;
}

Predicate Predicates::get(Value condition) {
  auto [entry, isNew] = levels.try_emplace(condition, conditions.size());
  if (isNew)
    conditions.push_back(condition);
  return make(entry->second, kAlways, kNever);
}

Predicates::Choice Predicates::getChoice(Predicate predicate) const {
  const Node &node = nodes[predicate];
  return {conditions[node.level], node.whenTrue, node.whenFalse};
}

/// `level` is not after the predicate's own.
Predicate Predicates::assume(Predicate predicate, unsigned level, bool truth) const {
  const Node &node = nodes[predicate];
  if (node.level != level)
    return predicate;
  return truth ? node.whenTrue : node.whenFalse;
}

Predicate Predicates::choose(Predicate test, Predicate whenTrue, Predicate whenFalse) {
  if (test == kAlways || whenTrue == whenFalse || overflowed)
    return whenTrue;
  if (test == kNever)
    return whenFalse;
  if (auto known = chosen.find({test, whenTrue, whenFalse}); known != chosen.end())
    return known->second;
  unsigned level = std::min({nodes[test].level, nodes[whenTrue].level, nodes[whenFalse].level});
  auto chooseWhen = [&](bool truth) {
    return choose(assume(test, level, truth), assume(whenTrue, level, truth),
                  assume(whenFalse, level, truth));
  };
  Predicate first = chooseWhen(true);
  Predicate result = make(level, first, chooseWhen(false));
  chosen[{test, whenTrue, whenFalse}] = result;
  return result;
}

/// Coudert and Madre's operator, which never brings in a condition of the context.
Predicate Predicates::restrict(Predicate predicate, Predicate context) {
  if (predicate <= kAlways || context <= kAlways || overflowed)
    return predicate;
  if (auto known = restricted.find({predicate, context}); known != restricted.end())
    return known->second;
  Node own = nodes[predicate];
  Predicate ifTrue = assume(context, std::min(own.level, nodes[context].level), true);
  Predicate ifFalse = assume(context, std::min(own.level, nodes[context].level), false);
  Predicate result = kNever;
  if (nodes[context].level < own.level) {
    result = restrict(predicate, either(ifTrue, ifFalse));
  } else if (ifTrue == kNever || ifFalse == kNever) {
    result = ifTrue == kNever ? restrict(own.whenFalse, ifFalse) : restrict(own.whenTrue, ifTrue);
  } else {
    Predicate first = restrict(own.whenTrue, ifTrue);
    result = make(own.level, first, restrict(own.whenFalse, ifFalse));
  }
  restricted[{predicate, context}] = result;
  return result;
}

} // namespace sluice::graph
