#include "compiler/lower/Ranks.h"

#include "compiler/lower/ControlFlow.h"
#include "compiler/prim/builder/SizeBounds.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace sluice::lower {

Tensor toRank(Tensor x, int64_t rank) {
  Shape shape(std::max<int64_t>(rank - x.rank(), 0), 1);
  llvm::append_range(shape, ArrayRef(x.shape()).take_back(rank));
  return x.reshape(shape);
}

LoweredValue withOpenRank(Tensor padded, Choices ranks, Size rank) {
  LoweredValue lowered = toRank(padded, rank.getKnown().value_or(ranks.getHighest()));
  if (ranks.hasSeveral() && !rank.getKnown()) {
    lowered.ranks = ranks;
    lowered.rank = rank;
  }
  return lowered;
}

Tensor atRank(const LoweredValue &lowered, int64_t rank) {
  return lowered.unsqueezed && rank == lowered.unsqueezed.rank() ? lowered.unsqueezed
                                                                 : toRank(lowered.tensor, rank);
}

Size getRank(const LoweredValue &lowered) {
  return lowered.ranks.isEmpty() ? lowered.tensor.rank() : lowered.rank;
}

Choices getRanks(const LoweredValue &lowered) {
  return lowered.ranks.isEmpty() ? Choices(lowered.tensor.rank()) : lowered.ranks;
}

LoweredValue withBroadcastRank(Tensor padded, ArrayRef<LoweredValue> inputs) {
  int64_t lowest = 0;
  Choices all;
  for (const LoweredValue &input : inputs) {
    lowest = std::max(lowest, getRanks(input).getLowest());
    all.add(getRanks(input));
  }
  Choices ranks;
  for (int64_t rank : all.list())
    ranks.add(Choices(std::max(rank, lowest)));
  std::optional<Size> rank;
  for (const LoweredValue &input : inputs)
    if (getRanks(input).getHighest() > lowest || getRanks(input).getLowest() == lowest)
      rank = rank ? maximum(*rank, getRank(input)) : getRank(input);
  return withOpenRank(padded, ranks, rank.value_or(lowest));
}

Choices findPossible(Size size, int64_t most) {
  if (std::optional<int64_t> known = size.getKnown())
    return Choices(*known);
  auto [low, high] = findBounds(size.getValue(), {}, INT32_MAX);
  auto limit = [&](double bound) {
    return static_cast<int64_t>(std::clamp(bound, 0.0, static_cast<double>(most)));
  };
  return {limit(low), limit(high)};
}

/// Lowers the node into a branch that is thrown away.
static bool lowersWell(State &state, llvm::function_ref<LoweredValues()> lowerNode) {
  Emitter &emit = state.emit;
  auto draft = scf::IfOp::create(emit.builder, emit.location, TypeRange(), emit.materialize(Condition(false)),
                                 /*addThenBlock=*/true, /*addElseBlock=*/false);
  state.drafts.push_back(draft);
  Emitter::Scope scope(emit, &draft.getThenRegion().front());
  llvm::SaveAndRestore tries(emit.isTrying, true);
  LoweredValues results = lowerNode();
  // A loop that adds an axis in each trip has to come to an end.
  return !emit.hasFailed() && llvm::none_of(results, [](const LoweredValue &result) {
    return result.tensor && result.tensor.rank() > kHighestOpenRank;
  });
}

static LoweredValues branchAmong(State &state, Size number, ArrayRef<int64_t> choices,
                                 llvm::function_ref<LoweredValues(int64_t)> lowerWith) {
  if (choices.size() == 1)
    return lowerWith(choices.front());
  return emitBranch(state, isEqual(number, choices.back()), [&](bool isLast) {
    return isLast ? lowerWith(choices.back()) : branchAmong(state, number, choices.drop_back(), lowerWith);
  });
}

LoweredValues branchOver(State &state, const State::OpenChoice &open,
                         llvm::function_ref<LoweredValues()> lowerNode) {
  auto lowerWith = [&](int64_t choice) {
    state.chosen[open.key] = choice;
    llvm::scope_exit forget([&] { state.chosen.erase(open.key); });
    return lowerNode();
  };
  SmallVector<int64_t> fitting;
  Condition fits = false;
  for (int64_t choice : open.choices.list()) {
    if (lowersWell(state, [&] { return lowerWith(choice); })) {
      fitting.push_back(choice);
      fits = fits || isEqual(open.number, choice);
    }
  }
  if (fitting.empty()) // This reports what is wrong.
    return lowerWith(open.choices.getHighest());
  auto names = llvm::map_to_vector(fitting, [](int64_t choice) { return std::to_string(choice); });
  state.emit.require(fits, open.what + " is {}, but must be " + llvm::join(names, " or "), open.number);
  return state.emit.hasFailed() ? LoweredValues() : branchAmong(state, open.number, fitting, lowerWith);
}

} // namespace sluice::lower
