// The fused recurrent operators. Their state is in variables, and lasts from call to call.
#include "compiler/frontend/tflite/Operators.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::tflite {

namespace {
enum Gate : uint8_t { InputGate, ForgetGate, CellGate, OutputGate };
/// Where there is one for each gate, this is the first. The cell's gate has no peephole.
enum LstmInput : uint8_t {
  Data = 0,
  InputWeights = 1,
  RecurrentWeights = 5,
  Peepholes = 9,
  GateBiases = 12,
  ProjectionWeights = 16,
  ProjectionBias = 17,
  OutputState = 18,
  CellState = 19,
  NormWeights = 20
};

/// One of two directions has its weights and its state elsewhere among the inputs.
struct LstmLayout {
  size_t weightShift = 0;
  size_t firstState = OutputState;
  bool mayNormalize = true;
};

struct LstmCell {
  LstmCell(SubgraphConverter &op, LstmLayout layout);

  /// `x` has time as its first axis. Gives the outputs, and leaves the state.
  Tensor run(Tensor x);
  /// The part of the gates that does not depend on the state.
  Tensor projectInput(Tensor x);
  /// The state is the output and the cell.
  Tensor step(Tensor projected, MutableArrayRef<Tensor> state);

  bool has(size_t input) const {
    return (input < NormWeights || layout.mayNormalize) && op.has(input + layout.weightShift);
  }
  Tensor join(size_t first);
  Tensor finishGate(Gate gate, ArrayRef<Tensor> sums, Tensor cell);
  Tensor clipBy(Tensor x, StringRef option) const;
  Tensor roundAs(size_t input, Tensor x) {
    return dequantize(quantize(x, op.inputInfo(input)), op.inputInfo(input));
  }

  SubgraphConverter &op;
  LstmLayout layout;
  /// Without an input gate, that is one minus the forget gate.
  size_t firstGate;
  Tensor recurrentWeights;
  /// They are read before the loop, by the numbers of the inputs.
  std::map<size_t, Tensor> weights;
};
} // namespace

LstmCell::LstmCell(SubgraphConverter &op, LstmLayout layout)
    : op(op), layout(layout), firstGate(has(InputWeights) ? InputGate : ForgetGate),
      recurrentWeights(join(RecurrentWeights)) {
  for (size_t input = Peepholes; input <= size_t{NormWeights} + OutputGate; ++input)
    if (has(input) && input != OutputState && input != CellState)
      weights[input] = op.real(input + layout.weightShift);
}

Tensor LstmCell::join(size_t first) {
  Tensors parts;
  for (size_t gate = firstGate; gate <= OutputGate; ++gate)
    parts.push_back(op.real(first + gate + layout.weightShift));
  return concatenate(parts, 0);
}

Tensor LstmCell::projectInput(Tensor x) {
  Tensor sums = project(x, join(InputWeights), /*isTransposed=*/true);
  return has(size_t{NormWeights} + ForgetGate) ? sums : sums + join(GateBiases);
}

Tensor LstmCell::finishGate(Gate gate, ArrayRef<Tensor> sums, Tensor cell) {
  static constexpr double kEpsilon = 1e-8;
  Tensor sum = sums[gate - firstGate];
  size_t peephole = size_t{Peepholes} + std::min(gate, CellGate);
  if (gate != CellGate && has(peephole))
    sum = sum + cell * weights[peephole];
  if (!has(size_t{NormWeights} + ForgetGate))
    return sum;
  Tensor centered = sum - reduce("Mean", sum, -1, /*keepsAxes=*/true);
  Tensor scale = emit("Rsqrt", {reduce("Mean", centered * centered, -1, /*keepsAxes=*/true) + kEpsilon});
  return centered * scale * weights[size_t{NormWeights} + gate] + weights[size_t{GateBiases} + gate];
}

Tensor LstmCell::clipBy(Tensor x, StringRef option) const {
  double bound = op.number(option);
  return bound > 0 ? clip(x, -bound, bound) : x;
}

Tensor LstmCell::step(Tensor projected, MutableArrayRef<Tensor> state) {
  Tensor &output = state[0];
  Tensor &cell = state[1];
  Tensors sums = split(projected + project(output, recurrentWeights, /*isTransposed=*/true),
                       firstGate == InputGate ? 4 : 3, -1);
  Tensor forget = emit("Sigmoid", {finishGate(ForgetGate, sums, cell)});
  Tensor admit = firstGate == InputGate ? emit("Sigmoid", {finishGate(InputGate, sums, cell)}) : 1.0 - forget;
  cell = forget * cell + admit * op.activate(finishGate(CellGate, sums, cell));
  cell = roundAs(layout.firstState + 1, clipBy(cell, "cell_clip"));
  output = emit("Sigmoid", {finishGate(OutputGate, sums, cell)}) * op.activate(cell);
  if (has(ProjectionWeights)) {
    output = project(output, weights[ProjectionWeights], /*isTransposed=*/true);
    output = clipBy(has(ProjectionBias) ? output + weights[ProjectionBias] : output, "projection_clip");
  }
  return output = roundAs(layout.firstState, output);
}

/// The state is in the variables that are the inputs `stateInputs`.
static Tensor scanWithState(SubgraphConverter &op, Tensor sums, ArrayRef<size_t> stateInputs,
                            function_ref<Tensor(Tensor, MutableArrayRef<Tensor>)> step) {
  auto stored = llvm::map_to_vector(stateInputs, [&](size_t input) { return op.real(input); });
  auto first = llvm::map_to_vector(
      stored, [&](Tensor part) { return reshape(part, listSizes({getSize(sums, 1), -1})); });
  Scanned scanned = scan(sums, first, [&](ArrayRef<Tensor> items, MutableArrayRef<Tensor> state) {
    return step(items.front(), state);
  });
  for (auto [input, before, after] : llvm::zip(stateInputs, stored, scanned.state))
    op.update(input, reshape(after, emit("Shape", {before})));
  return scanned.outputs;
}

Tensor LstmCell::run(Tensor x) {
  return scanWithState(op, projectInput(x), {layout.firstState, layout.firstState + 1},
                       [&](Tensor sums, MutableArrayRef<Tensor> state) { return step(sums, state); });
}

/// Its inputs from `first` on are the weights, the recurrent weights, the bias and the state.
static Tensor runPlainCell(SubgraphConverter &op, Tensor x, size_t first) {
  Tensor recurrent = op.real(first + 1);
  return scanWithState(op, project(x, op.real(first), /*isTransposed=*/true) + op.real(first + 2), first + 3,
                       [&](Tensor sums, MutableArrayRef<Tensor> state) {
                         return state[0] =
                                    op.activate(sums + project(state[0], recurrent, /*isTransposed=*/true));
                       });
}

static Tensor swapTime(const SubgraphConverter &op, Tensor x) {
  return op.flag("time_major") ? x : transpose(x, Integers{1, 0, 2});
}
static Tensor dropTime(Tensor x) { return emit("Squeeze", {x}, {{"squeeze_dims", Integers{0}}}); }

static Tensors convertLstm(SubgraphConverter &op) {
  if (op.flag("is_basic"))
    return {op.writer.fail("its basic kernel is not supported")};
  return {dropTime(LstmCell(op, {}).run(expand(op.real(Data), 0)))};
}

static Tensors convertSequenceLstm(SubgraphConverter &op) {
  if (op.flag("is_diagonal"))
    return {op.writer.fail("diagonal recurrent weights are not supported")};
  return {swapTime(op, LstmCell(op, {}).run(swapTime(op, op.real(Data))))};
}

static Tensors convertRnn(SubgraphConverter &op) {
  return {dropTime(runPlainCell(op, expand(op.real(Data), 0), 1))};
}

static Tensors convertSequenceRnn(SubgraphConverter &op) {
  return {swapTime(op, runPlainCell(op, swapTime(op, op.real(Data)), 1))};
}

/// An `auxiliary` input without weights of its own is that of the backward direction.
static Tensors runBothWays(SubgraphConverter &op, size_t auxiliary,
                           function_ref<Tensor(Tensor, bool isBackward)> run) {
  for (size_t input = auxiliary + 1; input < op.op->inputs.size(); ++input)
    if (op.has(input) && !op.inputInfo(input).bytes.empty())
      return {op.writer.fail("weights for an auxiliary input are not supported")};
  auto reverse = [](Tensor x) { return emit("ReverseV2", {x, Integers{0}}); };
  Tensor other = op.real(op.has(auxiliary) && !op.inputInfo(auxiliary).shape.empty() ? auxiliary : Data);
  Tensors outputs = {swapTime(op, run(swapTime(op, op.real(Data)), /*isBackward=*/false))};
  outputs.push_back(swapTime(op, reverse(run(reverse(swapTime(op, other)), /*isBackward=*/true))));
  return op.flag("merge_outputs") ? Tensors{concatenate(outputs, -1)} : outputs;
}

static Tensors convertBidirectionalRnn(SubgraphConverter &op) {
  enum Input : uint8_t { Forward = 1, Backward = 5, Auxiliary = 9 };
  return runBothWays(op, Auxiliary, [&](Tensor x, bool isBackward) {
    return runPlainCell(op, x, isBackward ? Backward : Forward);
  });
}

static Tensors convertBidirectionalLstm(SubgraphConverter &op) {
  enum Input : uint8_t { ForwardState = 35, BackwardState = 37, Auxiliary = 39 };
  return runBothWays(op, Auxiliary, [&](Tensor x, bool isBackward) {
    return LstmCell(op, {.weightShift = isBackward ? ProjectionBias : size_t{0},
                         .firstState = isBackward ? BackwardState : ForwardState,
                         .mayNormalize = false})
        .run(x);
  });
}

/// Each filter remembers its last features, and a unit sums `rank` filters over time.
static Tensors convertSvdf(SubgraphConverter &op) {
  enum Input : uint8_t { FeatureWeights = 1, TimeWeights, Bias, State };
  Tensor features = project(op.real(Data), op.real(FeatureWeights), /*isTransposed=*/true);
  Tensor stored = op.real(State);
  Tensor memory = reshape(stored, joinSizes({emit("Shape", {features}), Integers{-1}}));
  memory = concatenate({slice(memory, 2, 1, getSize(memory, 2)), expand(features, 2)}, 2);
  memory = dequantize(quantize(memory, op.inputInfo(State)), op.inputInfo(State));
  op.update(State, reshape(memory, emit("Shape", {stored})));
  Tensor filtered = reduce("Sum", memory * op.real(TimeWeights), 2);
  Tensor sums =
      reduce("Sum", reshape(filtered, listSizes({getSize(features, 0), -1, op.integer("rank")})), 2);
  return {op.activate(op.addBias(sums, Bias, State, TimeWeights))};
}

ArrayRef<OperatorRecord> getRecurrentOperators() {
  static const OperatorRecord kRecords[] = {
      {16, "LSTM", "activation:byte cell_clip:float projection_clip:float is_basic:byte", convertLstm},
      {24, "RNN", "activation:byte", convertRnn},
      {27, "SVDF", "rank:int activation:byte", convertSvdf},
      {35, "UNIDIRECTIONAL_SEQUENCE_RNN", "time_major:bool activation:byte", convertSequenceRnn},
      {44, "UNIDIRECTIONAL_SEQUENCE_LSTM",
       "activation:byte cell_clip:float projection_clip:float time_major:bool asymmetric:bool "
       "is_diagonal:bool",
       convertSequenceLstm},
      {46, "BIDIRECTIONAL_SEQUENCE_RNN", "time_major:bool activation:byte merge_outputs:bool",
       convertBidirectionalRnn},
      {52, "BIDIRECTIONAL_SEQUENCE_LSTM",
       "activation:byte cell_clip:float projection_clip:float merge_outputs:bool time_major:bool=1",
       convertBidirectionalLstm},
  };
  return kRecords;
}

} // namespace sluice::tflite
