// The fused LSTM. Its state is in variables, and lasts from call to call.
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

struct LstmCell {
  explicit LstmCell(SubgraphConverter &op);

  /// The part of the gates that does not depend on the state.
  Tensor projectInput(Tensor x);
  /// The state is the output and the cell.
  Tensor step(Tensor projected, MutableArrayRef<Tensor> state);

  Tensor join(size_t first);
  Tensor finishGate(Gate gate, ArrayRef<Tensor> sums, Tensor cell);
  Tensor clipBy(Tensor x, StringRef option) const;
  Tensor roundAs(size_t input, Tensor x) {
    return dequantize(quantize(x, op.inputInfo(input)), op.inputInfo(input));
  }

  SubgraphConverter &op;
  /// Without an input gate, that is one minus the forget gate.
  size_t firstGate;
  Tensor recurrentWeights;
  /// They are read before the loop, by the numbers of the inputs.
  std::map<size_t, Tensor> weights;
};
} // namespace

LstmCell::LstmCell(SubgraphConverter &op)
    : op(op), firstGate(op.has(InputWeights) ? InputGate : ForgetGate),
      recurrentWeights(join(RecurrentWeights)) {
  for (size_t input = Peepholes; input <= size_t{NormWeights} + OutputGate; ++input)
    if (op.has(input) && input != OutputState && input != CellState)
      weights[input] = op.real(input);
}

Tensor LstmCell::join(size_t first) {
  Tensors parts;
  for (size_t gate = firstGate; gate <= OutputGate; ++gate)
    parts.push_back(op.real(first + gate));
  return concatenate(parts, 0);
}

Tensor LstmCell::projectInput(Tensor x) {
  Tensor sums = project(x, join(InputWeights), /*isTransposed=*/true);
  return op.has(size_t{NormWeights} + ForgetGate) ? sums : sums + join(GateBiases);
}

Tensor LstmCell::finishGate(Gate gate, ArrayRef<Tensor> sums, Tensor cell) {
  static constexpr double kEpsilon = 1e-8;
  Tensor sum = sums[gate - firstGate];
  size_t peephole = size_t{Peepholes} + std::min(gate, CellGate);
  if (gate != CellGate && op.has(peephole))
    sum = sum + cell * weights[peephole];
  if (!op.has(size_t{NormWeights} + ForgetGate))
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
  cell = roundAs(CellState, clipBy(cell, "cell_clip"));
  output = emit("Sigmoid", {finishGate(OutputGate, sums, cell)}) * op.activate(cell);
  if (op.has(ProjectionWeights)) {
    output = project(output, weights[ProjectionWeights], /*isTransposed=*/true);
    output = clipBy(op.has(ProjectionBias) ? output + weights[ProjectionBias] : output, "projection_clip");
  }
  return output = roundAs(OutputState, output);
}

static Tensors convertSequenceLstm(SubgraphConverter &op) {
  if (op.flag("is_diagonal"))
    return {op.writer.fail("diagonal recurrent weights are not supported")};
  auto swapTime = [&](Tensor x) { return op.flag("time_major") ? x : transpose(x, Integers{1, 0, 2}); };
  LstmCell cell(op);
  Tensor x = swapTime(op.real(Data));
  Tensors stored = {op.real(OutputState), op.real(CellState)};
  auto first =
      llvm::map_to_vector(stored, [&](Tensor part) { return reshape(part, listSizes({getSize(x, 1), -1})); });
  Scanned scanned =
      scan(cell.projectInput(x), first, [&](ArrayRef<Tensor> items, MutableArrayRef<Tensor> state) {
        return cell.step(items.front(), state);
      });
  op.update(OutputState, reshape(scanned.state[0], emit("Shape", {stored[0]})));
  op.update(CellState, reshape(scanned.state[1], emit("Shape", {stored[1]})));
  return {swapTime(scanned.outputs)};
}

ArrayRef<OperatorRecord> getRecurrentOperators() {
  static const OperatorRecord kRecords[] = {
      {44, "UNIDIRECTIONAL_SEQUENCE_LSTM",
       "activation:byte cell_clip:float projection_clip:float time_major:bool asymmetric:bool "
       "is_diagonal:bool",
       convertSequenceLstm},
  };
  return kRecords;
}

} // namespace sluice::tflite
