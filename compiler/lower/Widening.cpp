#include "compiler/lower/Widening.h"

#include <set>

using namespace mlir;

namespace sluice::lower {

namespace {
/// It only saves work. What it misses, the next lowering of the whole loop finds.
class Spreader {
public:
  Spreader(State &state, graph::WhileOp loop, llvm::function_ref<bool(Size)> isOutside)
      : state(state), emit(state.emit), loop(loop), body(loop.getAfter().front()), isOutside(isOutside) {}

  void run() {
    for (unsigned variable = 0; variable < loop.getNumOperands(); ++variable)
      if (getAbstraction(variable).hasWidened)
        widenedVariables.push_back(variable);
    while (!emit.hasFailed() && !(widenedVariables.empty() && outdatedOps.empty())) {
      if (!widenedVariables.empty())
        renewVariable(widenedVariables.pop_back_val());
      else
        renewOp(outdatedOps.extract(outdatedOps.begin()).value());
    }
  }

private:
  AbstractValue &getAbstraction(unsigned variable) {
    return state.program.facts.getLoopVariable(loop, variable);
  }

  /// Widens `abstraction` to `value`, and tells whether that has changed it.
  bool widen(AbstractValue &abstraction, const LoweredValue &value, bool keepsElements) {
    abstraction.isUsed = true;
    return abstraction.merge(AbstractValue::of(value, isOutside, keepsElements)) ==
           AbstractValue::Change::Widened;
  }

  /// Gives the body a value that is as unknown as the variable now is, where the condition hands that on as
  /// it is.
  void renewVariable(unsigned variable) {
    const AbstractValue &abstraction = getAbstraction(variable);
    SmallVector<Value> carried;
    for (Type type : abstraction.getCarriedTypes(loop.getContext()))
      carried.push_back(emit.builder.getBlock()->addArgument(type, emit.location));
    ValueRange rest = carried;
    LoweredValue unknown = abstraction.unpack(emit, rest);
    for (OpOperand &use : loop.getBefore().getArgument(variable).getUses())
      if (use.getOwner() == loop.getBefore().front().getTerminator() && use.getOperandNumber() > 0)
        update(body.getArgument(use.getOperandNumber() - 1), unknown);
  }

  void renewOp(Operation *op) {
    LoweredValues results = state.walk.lowerAgain(op);
    for (auto [result, lowered] : llvm::zip(op->getResults(), results)) {
      AbstractValue before = AbstractValue::of(state.walk.lookup(result), isOutside, /*keepsElements=*/true);
      if (!emit.hasFailed() && widen(before, lowered, /*keepsElements=*/true))
        update(result, lowered);
    }
  }

  void update(Value value, const LoweredValue &lowered) {
    state.walk.bind(value, lowered);
    for (OpOperand &use : value.getUses()) {
      if (use.getOwner() != body.getTerminator())
        outdatedOps.insert(body.findAncestorOpInBlock(*use.getOwner()));
      else if (widen(getAbstraction(use.getOperandNumber()), lowered, /*keepsElements=*/false))
        widenedVariables.push_back(use.getOperandNumber());
    }
  }

  struct IsEarlier {
    bool operator()(Operation *a, Operation *b) const { return a->isBeforeInBlock(b); }
  };

  State &state;
  Emitter &emit;
  graph::WhileOp loop;
  Block &body;
  llvm::function_ref<bool(Size)> isOutside;
  SmallVector<unsigned> widenedVariables;
  /// The earliest goes first, so that a late op that many variables feed is lowered once for all of them.
  std::set<Operation *, IsEarlier> outdatedOps;
};
} // namespace

void spreadWidening(State &state, graph::WhileOp loop, llvm::function_ref<bool(Size)> isOutside) {
  Spreader(state, loop, isOutside).run();
}

} // namespace sluice::lower
