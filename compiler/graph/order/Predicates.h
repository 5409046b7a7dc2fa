// Boolean functions of the conditions that Switch nodes test, as reduced binary decision diagrams. Equal
// functions are one number.
#pragma once

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

namespace sluice::graph {

using Predicate = unsigned;

inline constexpr Predicate kNever = 0;
inline constexpr Predicate kAlways = 1;

class Predicates {
public:
  /// A predicate that is neither `kNever` nor `kAlways` is a choice by its earliest condition.
  struct Choice {
    mlir::Value condition;
    Predicate whenTrue;
    Predicate whenFalse;
  };

  /// Conditions are ordered by when they are first asked for.
  Predicate get(mlir::Value condition);
  Choice getChoice(Predicate predicate) const;

  Predicate both(Predicate a, Predicate b) { return choose(a, b, kNever); }
  Predicate either(Predicate a, Predicate b) { return choose(a, kAlways, b); }
  Predicate negate(Predicate a) { return choose(a, kNever, kAlways); }
  bool implies(Predicate a, Predicate b) { return both(a, b) == a; }
  /// A simpler predicate that agrees with `predicate` wherever `context` holds.
  Predicate restrict(Predicate predicate, Predicate context);

  /// The diagrams have outgrown their limits, so the answers since then are wrong.
  bool hasOverflowed() const { return overflowed; }

private:
  struct Node {
    unsigned level;
    Predicate whenTrue;
    Predicate whenFalse;
    unsigned height;
  };

  Predicate make(unsigned level, Predicate whenTrue, Predicate whenFalse);
  Predicate choose(Predicate test, Predicate whenTrue, Predicate whenFalse);
  Predicate assume(Predicate predicate, unsigned level, bool truth) const;

  using Triple = std::tuple<unsigned, unsigned, unsigned>;
  static constexpr unsigned kLeafLevel = 1U << 30;

  std::vector<Node> nodes = {{kLeafLevel, kNever, kNever, 0}, {kLeafLevel, kAlways, kAlways, 0}};
  llvm::SmallVector<mlir::Value> conditions;
  llvm::DenseMap<mlir::Value, unsigned> levels;
  llvm::DenseMap<Triple, Predicate> made;
  llvm::DenseMap<Triple, Predicate> chosen;
  llvm::DenseMap<std::pair<Predicate, Predicate>, Predicate> restricted;
  bool overflowed = false;
};

} // namespace sluice::graph
