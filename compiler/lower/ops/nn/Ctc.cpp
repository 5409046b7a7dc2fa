// Connectionist temporal classification: the loss, and two ways to decode. Logits are [time, batch, class].
#include "compiler/lower/ops/nn/Recurrence.h"
#include "compiler/lower/ops/sparse/SparseTensor.h"

#include <cfloat>

using namespace mlir;

namespace sluice::lower {

/// The lengths in input `index`, if they and the logits fit. Else null.
static Tensor getSequenceLengths(Node &node, size_t index, prim::Status tooLong) {
  if (!node.hasRank(0, 3) || !node.hasRank(index, 1))
    return {};
  Tensor logits = node.input(0);
  Tensor lengths = node.input(index).toIndex();
  node.emit.require(logits.size(0) > 0 && logits.size(2) > 0, "the logits need a step and a class");
  node.emit.require(isEqual(lengths.count(), logits.size(1)), "there are {} lengths for {} sequences",
                    {lengths.count(), logits.size(1)}, tooLong);
  Size longest = findLargest(lengths);
  node.emit.require(longest <= logits.size(0), "a sequence has the length {}, but the logits have {} steps",
                    {longest, logits.size(0)}, tooLong);
  return node.emit.hasFailed() || !logits.isReal() ? Tensor() : lengths.reshape(logits.size(1));
}

/// The labels that are kept, moved to the start of their rows.
static SparseTensor packLabels(Tensor labels, Tensor isKept) {
  Emitter &emit = labels.getEmitter();
  Tensor kept = findTrue(flatten(isKept));
  Tensor lengths = isKept.toIndex().reduce(Function::Add, 1);
  auto [rows, positions] = listMembers(lengths, kept.count());
  return {concat({rows.insertAxis(1), positions.insertAxis(1)}, 1), flatten(labels).gather(kept, 0),
          emit.fromSizes({labels.size(0), findLargest(lengths)}, lengths.element(), 2)};
}

/// Moves the columns of a matrix to the right, or by a negative distance to the left.
static Tensor shiftColumns(Tensor x, int64_t distance, double filling) {
  return x.pad(x.scalar(filling), {0, distance}, x.shape());
}

static Results lowerGreedyDecoder(Node &node) {
  Emitter &emit = node.emit;
  Tensor lengths = getSequenceLengths(node, 1, prim::Status::FailedPrecondition);
  if (!lengths)
    return node.fail("the logits must be floats");
  Tensor logits = node.input(0).transpose({1, 0, 2});
  Size classes = logits.size(2);
  int64_t given = node.integer("blank_index");
  Size blank = given < 0 ? classes + given : Size(given);
  emit.require(blank >= 0 && blank < classes, "the blank {} is not among {} classes", {given, classes});

  Tensor best = logits.reduce(Function::Max, 2);
  Tensor labels =
      where(logits < best.insertAxis(2), emit.integer(classes), emit.iota(classes)).reduce(Function::Min, 2);
  Tensor isRunning = emit.iota(logits.size(1)) < lengths.insertAxis(1);
  Tensor isKept = isRunning & (labels != emit.integer(blank));
  if (node.flag("merge_repeated"))
    isKept = isKept & (labels != shiftColumns(labels, 1, -1));
  Results results = packLabels(labels, isKept).toResults();
  results.push_back(where(isRunning, -best, 0).reduce(Function::Add, 1, /*keep=*/true));
  return results;
}

static Tensor logSoftmax(Tensor logits) {
  Tensor shifted = logits - logits.reduce(Function::Max, 2, /*keep=*/true);
  return shifted - log(exp(shifted).reduce(Function::Add, 2, /*keep=*/true));
}

static Results lowerBeamSearchDecoder(Node &node) {
  Emitter &emit = node.emit;
  Tensor lengths = getSequenceLengths(node, 1, prim::Status::FailedPrecondition);
  int64_t count = node.integer("top_paths");
  if (!lengths || count < 1 || count > node.integer("beam_width"))
    return node.fail("it needs floats, and top_paths from 1 to beam_width");
  Tensor logits = node.input(0);
  Type wide = emit.builder.getF64Type();
  SmallVector<Tensor> found = emit.call(
      "ctc_beam_search", {logSoftmax(logits.to(wide)), lengths, emit.integer(node.integer("beam_width"))},
      {{lengths.element(), {count, logits.size(1), logits.size(0)}}, {wide, {logits.size(1), count}}});
  Results results(3 * count);
  for (int64_t path = 0; path < count; ++path) {
    Tensor labels = readStep(found[0], path);
    Tensor isKept = labels >= 0;
    if (node.flag("merge_repeated"))
      isKept = isKept & (labels != shiftColumns(labels, 1, -1));
    SparseTensor packed = packLabels(labels, isKept);
    results[path] = packed.indices;
    results[count + path] = packed.values;
    results[2 * count + path] = packed.shape;
  }
  results.push_back(found[1].to(logits.element()));
  return results;
}

namespace {
/// The states that a path goes through: a blank, the first label, a blank, and so on. All are [batch, state].
struct States {
  Tensor classes;
  /// The two in which a path may end.
  Tensor isFinal;
  /// Whether a path may stay in it, and whether it may enter it from two states before.
  Tensor mayStay;
  Tensor maySkipTo;
};
} // namespace

/// `values` are the labels, and `rows` their sequences. A label from `endMark` on ends its sequence.
static States listStates(Node &node, Tensor rows, Tensor values, Size blank, Size endMark) {
  Emitter &emit = node.emit;
  Size batch = node.input(0).size(1);
  Tensor before = emit.iota(values.count()) - 1;
  Tensor continues = (before >= 0) & (rows.gather(before, 0) == rows);
  Tensor isLabel = values < emit.integer(endMark);
  emit.requireAll((values >= 0) & ((isLabel & continues) <= isLabel.gather(before, 0)),
                  "a label is negative, or follows one that is not a class");
  if (node.flag("preprocess_collapse_repeated"))
    isLabel = isLabel & ((continues & (values.gather(before, 0) == values)) == 0);
  Tensor kept = findTrue(isLabel);
  rows = rows.gather(kept, 0);
  Tensor lengths = countMembers(rows, batch);
  Size width = findLargest(lengths) * 2 + 1;
  Tensor positions = emit.iota(kept.count()) - getStarts(lengths).gather(rows, 0);

  States states;
  states.classes =
      emit.integer(blank)
          .broadcastTo(batch * width)
          .scatter(std::nullopt, rows * emit.integer(width) + positions * 2 + 1, values.gather(kept, 0))
          .reshape({batch, width});
  Tensor last = lengths.insertAxis(1) * 2;
  states.isFinal = (emit.iota(width) == last) | (emit.iota(width) == last - 1);
  Tensor isBlank = states.classes == emit.integer(blank);
  Tensor merges = isBlank.scalar(node.flag("ctc_merge_repeated") ? 1.0 : 0.0);
  states.mayStay = isBlank | merges;
  states.maySkipTo = (isBlank | (merges & (states.classes == shiftColumns(states.classes, 2, -1)))) == 0;
  return states;
}

/// The logarithm of the sum of three probabilities that are given as logarithms.
static Tensor addLogarithms(Tensor a, Tensor b, Tensor c) {
  Tensor largest = max(max(max(a, b), c), -FLT_MAX);
  return largest + log(exp(a - largest) + exp(b - largest) + exp(c - largest));
}

/// `scores` has the logarithm of the probability of each state's class, [time, batch, state]. The result has
/// that of all the paths that are in the state at that time: the forward times the backward variable.
static Tensor sumPathsThrough(const States &states, Tensor scores, Tensor lengths) {
  Emitter &emit = scores.getEmitter();
  Size steps = scores.size(0);
  Tensor never = scores.scalar(-INFINITY);
  Tensor start = where(emit.iota(scores.size(2)) == 0, 0, never).broadcastTo(states.classes.shape());
  Tensor forward =
      recur(steps, {start, zerosOf(scores, scores.shape())}, [&](Size step, ArrayRef<Tensor> state) {
        Tensor next =
            readStep(scores, step) +
            addLogarithms(where(states.mayStay, state[0], never), shiftColumns(state[0], 1, -INFINITY),
                          where(states.maySkipTo, shiftColumns(state[0], 2, -INFINITY), never));
        return Tensors{next, writeStep(state[1], step, next)};
      })[1];
  return recur(
      steps, {never.broadcastTo(start.shape()), forward}, [&](Size stepsDone, ArrayRef<Tensor> state) {
        Size step = steps - 1 - stepsDone;
        Tensor later =
            addLogarithms(where(states.mayStay, state[0], never), shiftColumns(state[0], -1, -INFINITY),
                          shiftColumns(where(states.maySkipTo, state[0], never), -2, -INFINITY));
        Tensor backward =
            where(lengths.insertAxis(1) == emit.integer(step + 1), where(states.isFinal, 0, never), later);
        return Tensors{backward + readStep(scores, step),
                       state[1].scatter(Function::Add, emit.integer(step), backward)};
      })[1];
}

/// The first version's blank is the last class, and the second's the first.
static Results lowerLoss(Node &node) {
  Emitter &emit = node.emit;
  Tensor lengths = getSequenceLengths(node, 3, prim::Status::InvalidArgument);
  if (!lengths || !node.hasRank(1, 2) || !node.hasRank(2, 1))
    return node.fail("the logits must be floats");
  Tensor logits = node.input(0);
  Size steps = logits.size(0);
  Size batch = logits.size(1);
  Size classes = logits.size(2);
  Tensor values = node.input(2).toIndex();
  SparseTensor labels{
      node.input(1).withShape({values.count(), 2}, "the sizes of the labels' indices"), values, {}};
  if (emit.hasFailed())
    return {};
  labels.requireOrdered();
  Tensor rows = checkIndices(getColumn(labels.indices, 0), batch);
  Tensor counts = countMembers(rows, batch);
  emit.requireAll((counts > 0) & (lengths >= 0),
                  "each sequence needs a label, and a length that is not negative");
  if (!node.flag("ignore_longer_outputs_than_inputs"))
    emit.requireAll(counts <= lengths, "a sequence has more labels than steps");
  States states = node.getOp() == "CTCLoss" ? listStates(node, rows, values, classes - 1, classes - 1)
                                            : listStates(node, rows, values, 0, classes);

  Tensor logarithms = logSoftmax(logits).reshape({steps, batch * classes});
  Tensor cells = states.classes + (emit.iota(batch) * emit.integer(classes)).insertAxis(1);
  Tensor through = sumPathsThrough(states, logarithms.gather(cells, 1), lengths);
  Tensor first = readStep(through, 0);
  Tensor largest = max(first.reduce(Function::Max, 1, /*keep=*/true), -FLT_MAX);
  Tensor total = largest + log(exp(first - largest).reduce(Function::Add, 1, /*keep=*/true));

  Tensor shares = where(total > -INFINITY, exp(through - total), 0);
  Tensor allCells = cells + (emit.iota(steps) * emit.integer(batch * classes)).alongAxis(0, 3);
  Tensor gradient = flatten(exp(logarithms)).scatter(Function::Sub, allCells, shares).reshape(logits.shape());
  Tensor isCounted = counts <= lengths;
  Tensor isRunning = isCounted & (emit.iota(steps).insertAxis(1) < lengths);
  gradient = stopGradient(where(isRunning.insertAxis(2), gradient, 0));
  Tensor tangent = (logits * gradient).reduce(Function::Add, {0, 2});
  return {withRule(Rule::Through, where(isCounted, -flatten(total), 0), tangent), gradient};
}

ArrayRef<OpRecord> getCtcOps() {
  static constexpr OpRecord kOps[] = {
      {"CTCBeamSearchDecoder", lowerBeamSearchDecoder, {}, "Computed by the runtime library"},
      {"CTCGreedyDecoder", lowerGreedyDecoder},
      {"CTCLoss", lowerLoss},
      {"CTCLossV2", lowerLoss},
  };
  return kOps;
}

} // namespace sluice::lower
