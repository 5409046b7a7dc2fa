// The LSTM and GRU cells that are one op each, an LSTM over a whole sequence, and their gradients.
#include "compiler/lower/ops/nn/Cells.h"

#include "compiler/lower/ops/nn/Recurrence.h"
#include "compiler/lower/ops/sparse/Groups.h"

using namespace mlir;

namespace sluice::lower {

/// The input that the signature calls `name`, checked to have this shape.
static Tensor getInput(Node &node, StringRef name, ArrayRef<Size> shape) {
  size_t index = *node.findInput(name);
  if (!node.hasRank(index, std::ssize(shape)))
    return zerosOf(node.input(index), shape);
  return node.input(index).withShape(shape, "the sizes of " + name + " and of the cell");
}

static Tensor transposed(Tensor matrix) { return matrix.transpose({1, 0}); }

/// All axes but the last become one.
static Tensor toMatrix(Tensor x) { return x.reshape({product(ArrayRef(x.shape()).drop_back()), x.size(-1)}); }

namespace {
/// What a step of an LSTM computes, in the order of the ops' outputs.
struct LstmStep {
  /// As in TensorFlow, only the two states have gradients.
  Results toResults() const {
    return {
        stopGradient(input),    cell,  stopGradient(forget), stopGradient(output), stopGradient(candidate),
        stopGradient(squashed), hidden};
  }

  Tensor input;
  Tensor cell;
  Tensor forget;
  Tensor output;
  Tensor candidate;
  Tensor squashed;
  Tensor hidden;
};

/// The gradients of a step's gates, side by side, and of the cell state before it.
struct LstmGradient {
  Tensor gates;
  Tensor cell;
};

/// The inputs that all the LSTM ops have. Its formulas serve one step, or all steps at once.
class Lstm {
public:
  /// `x` has `rank` axes. Empty after an error.
  static std::optional<Lstm> get(Node &node, int64_t rank) {
    if (!node.hasRank(*node.findInput("x"), rank) || !node.hasRank(*node.findInput("cs_prev"), 2))
      return std::nullopt;
    Lstm lstm(node);
    return node.emit.hasFailed() ? std::nullopt : std::optional(lstm);
  }

  Tensor getInputWeights() const { return weights.slice(0, 0, x.size(-1)); }
  Tensor getHiddenWeights() const { return weights.slice(0, x.size(-1), units); }
  /// The part of the gates that does not depend on the state.
  Tensor projectInput() const { return matmul(x, getInputWeights()) + bias; }

  LstmStep step(Tensor projected, Tensor cell, Tensor hidden) const;
  /// The inputs of a gradient op that hold what `step` gave, but for `hidden`.
  LstmStep getSavedSteps(ArrayRef<Size> shape) const;
  LstmGradient stepBack(const LstmStep &step, Tensor cellBefore, Tensor cellGradient,
                        Tensor hiddenGradient) const;
  /// Those of the three peepholes.
  Results getPeepholeGradients(Tensor gates, Tensor cellBefore, Tensor cell) const;

  Node &node;
  Tensor x;
  Size units;
  Tensor firstCell;
  Tensor firstHidden;

private:
  explicit Lstm(Node &node);

  Tensor weights;
  Tensor bias;
  /// Null without `use_peephole`.
  Tensor inputPeephole;
  Tensor forgetPeephole;
  Tensor outputPeephole;
  /// The input gate comes first and the output gate last.
  int64_t candidateGate = 1;
  int64_t forgetGate = 2;
};
} // namespace

Lstm::Lstm(Node &node) : node(node), x(node.input(*node.findInput("x"))) {
  units = node.input(*node.findInput("cs_prev")).size(1);
  // The weights tell the sizes better, since they are mostly constant.
  if (Tensor given = node.input(*node.findInput("w"));
      given.rank() == 2 && given.getType().hasStaticShape()) {
    units = floorDiv(given.size(1), 4);
    x = x.withSize(-1, maximum(given.size(0) - units, 0), "the sizes of x and of the cell");
  }
  firstCell = getInput(node, "cs_prev", {x.size(-2), units});
  firstHidden = getInput(node, "h_prev", firstCell.shape());
  weights = getInput(node, "w", {x.size(-1) + units, units * 4});
  bias = getInput(node, "b", units * 4);
  if (node.flag("use_peephole")) {
    inputPeephole = getInput(node, "wci", units);
    forgetPeephole = getInput(node, "wcf", units);
    outputPeephole = getInput(node, "wco", units);
  }
  if (node.getOp() == "BlockLSTMV2" || node.getOp() == "BlockLSTMGradV2")
    std::swap(candidateGate, forgetGate);
}

/// Adds what a gate sees of the cell state.
static Tensor peep(Tensor gate, Tensor cell, Tensor peephole) {
  return peephole ? gate + cell * peephole : gate;
}

LstmStep Lstm::step(Tensor projected, Tensor cell, Tensor hidden) const {
  Tensor gates = projected + matmul(hidden, getHiddenWeights());
  double forgetBias = node.has("forget_bias") ? node.real("forget_bias") : 0;
  LstmStep next;
  next.input = sigmoid(peep(getGate(gates, 0, units), cell, inputPeephole));
  next.forget = sigmoid(peep(getGate(gates, forgetGate, units) + forgetBias, cell, forgetPeephole));
  next.candidate = hyperbolicTangent(getGate(gates, candidateGate, units));
  next.cell = next.input * next.candidate + next.forget * cell;
  if (double limit = node.real("cell_clip"); limit > 0)
    next.cell = withRule(Rule::Through, max(min(next.cell, limit), -limit), next.cell);
  next.output = sigmoid(peep(getGate(gates, 3, units), next.cell, outputPeephole));
  next.squashed = hyperbolicTangent(next.cell);
  next.hidden = next.output * next.squashed;
  return next;
}

LstmStep Lstm::getSavedSteps(ArrayRef<Size> shape) const {
  auto get = [&](StringRef name) { return getInput(node, name, shape); };
  return {get("i"), get("cs"), get("f"), get("o"), get("ci"), get("co"), {}};
}

/// As in TensorFlow, the clipping of the cell state is left out.
LstmGradient Lstm::stepBack(const LstmStep &step, Tensor cellBefore, Tensor cellGradient,
                            Tensor hiddenGradient) const {
  Tensor gates[4];
  gates[3] = step.output * (1 - step.output) * hiddenGradient * step.squashed;
  Tensor cell = peep((1 - step.squashed * step.squashed) * hiddenGradient * step.output + cellGradient,
                     gates[3], outputPeephole);
  gates[0] = step.input * (1 - step.input) * cell * step.candidate;
  gates[candidateGate] = (1 - step.candidate * step.candidate) * cell * step.input;
  gates[forgetGate] = step.forget * (1 - step.forget) * cell * cellBefore;
  return {concat(gates, 1),
          peep(peep(cell * step.forget, gates[0], inputPeephole), gates[forgetGate], forgetPeephole)};
}

Results Lstm::getPeepholeGradients(Tensor gates, Tensor cellBefore, Tensor cell) const {
  auto sum = [&](int64_t gate, Tensor seen) {
    return node.flag("use_peephole") ? toMatrix(getGate(gates, gate, units) * seen).reduce(Function::Add, 0)
                                     : zerosOf(gates, units);
  };
  return {sum(0, cellBefore), sum(forgetGate, cellBefore), sum(3, cell)};
}

static Results lowerLstmCell(Node &node) {
  std::optional<Lstm> lstm = Lstm::get(node, 2);
  return lstm ? lstm->step(lstm->projectInput(), lstm->firstCell, lstm->firstHidden).toResults() : Results();
}

static Results lowerLstmCellGrad(Node &node) {
  std::optional<Lstm> lstm = Lstm::get(node, 2);
  if (!lstm)
    return {};
  Shape shape = lstm->firstCell.shape();
  LstmStep step = lstm->getSavedSteps(shape);
  auto [gates, cell] = lstm->stepBack(step, lstm->firstCell, getInput(node, "cs_grad", shape),
                                      getInput(node, "h_grad", shape));
  Results results = {cell, gates};
  results.append(lstm->getPeepholeGradients(gates, lstm->firstCell, step.cell));
  return results;
}

/// How many of the steps run.
static Size countSteps(Node &node, const Lstm &lstm) {
  Size count = node.size(0).value_or(0);
  node.emit.require(count >= 0 && count <= lstm.x.size(0), "seq_len_max must be from 0 to {}, but is {}",
                    {lstm.x.size(0), count});
  return count;
}

/// The state before each step, from those after each.
static Tensor delay(Tensor first, Tensor history) {
  return concat({first.insertAxis(0), history}, 0).slice(0, 0, history.size(0));
}

/// The loop keeps only the states. The gates, which only a gradient needs, are found again for all steps at
/// once. Steps that do not run give zeros.
static Results lowerBlockLstm(Node &node) {
  std::optional<Lstm> lstm = Lstm::get(node, 3);
  if (!lstm)
    return {};
  Size count = countSteps(node, *lstm);
  Tensor projected = lstm->projectInput();
  Tensor empty = zerosOf(projected, join(lstm->x.size(0), lstm->firstCell.shape()));
  Tensors last = recur(count, {lstm->firstCell, lstm->firstHidden, empty, empty},
                       [&](Size time, ArrayRef<Tensor> state) {
                         LstmStep next = lstm->step(readStep(projected, time), state[0], state[1]);
                         return Tensors{next.cell, next.hidden, writeStep(state[2], time, next.cell),
                                        writeStep(state[3], time, next.hidden)};
                       });
  LstmStep all = lstm->step(projected, delay(lstm->firstCell, last[2]), delay(lstm->firstHidden, last[3]));
  Tensor hasRun = (node.emit.iota(empty.size(0)) < node.emit.integer(count)).alongAxis(0, 3);
  for (Tensor *gate : {&all.input, &all.forget, &all.output, &all.candidate, &all.squashed})
    *gate = where(hasRun, *gate, 0);
  all.cell = last[2];
  all.hidden = last[3];
  return all.toResults();
}

static Results lowerBlockLstmGrad(Node &node) {
  std::optional<Lstm> lstm = Lstm::get(node, 3);
  if (!lstm)
    return {};
  Size count = countSteps(node, *lstm);
  Shape shape = join(lstm->x.size(0), lstm->firstCell.shape());
  LstmStep saved = lstm->getSavedSteps(shape);
  Tensor cellsBefore = delay(lstm->firstCell, saved.cell);
  Tensor cellGradients = getInput(node, "cs_grad", shape);
  Tensor hiddenGradients = getInput(node, "h_grad", shape);
  Tensor hiddenWeights = transposed(lstm->getHiddenWeights());
  Tensor none = zerosOf(saved.cell, lstm->firstCell.shape());
  Tensor empty = zerosOf(none, {shape[0], shape[1], lstm->units * 4});
  Tensors first = recur(count, {none, none, empty}, [&](Size stepsDone, ArrayRef<Tensor> state) {
    Size time = count - 1 - stepsDone;
    auto at = [&](Tensor history) { return readStep(history, time); };
    LstmStep step = {at(saved.input),
                     at(saved.cell),
                     at(saved.forget),
                     at(saved.output),
                     at(saved.candidate),
                     at(saved.squashed),
                     {}};
    auto [gates, cell] =
        lstm->stepBack(step, at(cellsBefore), at(cellGradients) + state[0], at(hiddenGradients) + state[1]);
    return Tensors{cell, matmul(gates, hiddenWeights), writeStep(state[2], time, gates)};
  });
  Tensor gates = first[2];
  Tensor seen = concat({lstm->x, delay(lstm->firstHidden, getInput(node, "h", shape))}, 2);
  Results results = {matmul(gates, transposed(lstm->getInputWeights())), first[0], first[1],
                     matmul(transposed(toMatrix(seen)), toMatrix(gates))};
  results.append(lstm->getPeepholeGradients(gates, cellsBefore, saved.cell));
  results.push_back(toMatrix(gates).reduce(Function::Add, 0));
  return results;
}

namespace {
struct Gru {
  Tensor x;
  Tensor hidden;
  /// The reset gate and the update gate, side by side.
  Tensor gateWeights;
  Tensor candidateWeights;
};
} // namespace

static std::optional<Gru> getGru(Node &node) {
  if (!node.hasRank(0, 2) || !node.hasRank(1, 2))
    return std::nullopt;
  Tensor x = node.input(0);
  Size units = node.input(1).size(1);
  return Gru{x, getInput(node, "h_prev", {x.size(0), units}),
             getInput(node, "w_ru", {x.size(1) + units, units * 2}),
             getInput(node, "w_c", {x.size(1) + units, units})};
}

static Results lowerGruCell(Node &node) {
  std::optional<Gru> gru = getGru(node);
  if (!gru)
    return {};
  Size units = gru->hidden.size(1);
  Tensor gates =
      sigmoid(matmul(concat({gru->x, gru->hidden}, 1), gru->gateWeights) + getInput(node, "b_ru", units * 2));
  Tensor reset = getGate(gates, 0, units);
  Tensor update = getGate(gates, 1, units);
  Tensor candidate = hyperbolicTangent(
      matmul(concat({gru->x, gru->hidden * reset}, 1), gru->candidateWeights) + getInput(node, "b_c", units));
  return {stopGradient(reset), stopGradient(update), stopGradient(candidate),
          update * (gru->hidden - candidate) + candidate};
}

static Results lowerGruCellGrad(Node &node) {
  std::optional<Gru> gru = getGru(node);
  if (!gru)
    return {};
  Size features = gru->x.size(1);
  Size units = gru->hidden.size(1);
  Tensor reset = getInput(node, "r", gru->hidden.shape());
  Tensor update = getInput(node, "u", gru->hidden.shape());
  Tensor candidate = getInput(node, "c", gru->hidden.shape());
  Tensor gradient = getInput(node, "d_h", gru->hidden.shape());

  Tensor ofCandidate = gradient * (1 - update) * (1 - candidate * candidate);
  Tensor viaCandidate = matmul(ofCandidate, transposed(gru->candidateWeights));
  Tensor ofResetHidden = viaCandidate.slice(1, features, units);
  Tensor ofGates = concat({ofResetHidden * gru->hidden * reset * (1 - reset),
                           gradient * (gru->hidden - candidate) * update * (1 - update)},
                          1);
  Tensor viaGates = matmul(ofGates, transposed(gru->gateWeights));
  return {(viaGates + viaCandidate).slice(1, 0, features),
          viaGates.slice(1, features, units) + ofResetHidden * reset + gradient * update, ofCandidate,
          ofGates};
}

ArrayRef<OpRecord> getRecurrentOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"BlockLSTM", lowerBlockLstm, Widened | Heavy},
      {"BlockLSTMGrad", lowerBlockLstmGrad, Widened | Heavy},
      {"BlockLSTMGradV2", lowerBlockLstmGrad, Widened | Heavy},
      {"BlockLSTMV2", lowerBlockLstm, Widened | Heavy},
      {"GRUBlockCell", lowerGruCell, Widened | Heavy},
      {"GRUBlockCellGrad", lowerGruCellGrad, Widened | Heavy},
      {"LSTMBlockCell", lowerLstmCell, Widened | Heavy},
      {"LSTMBlockCellGrad", lowerLstmCellGrad, Widened | Heavy},
  };
  return kOps;
}

} // namespace sluice::lower
