// Recurrent layers. The input's part of each gate is computed for all steps at once, before the loop.
#include "compiler/frontend/keras/Call.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static Weights listCellWeights(Config config) { return listKernels(config, {"kernel", "recurrent_kernel"}); }

static Weights listWeightsOfCell(Config config) {
  Weights weights = listCellWeights(config);
  for (Weight &weight : weights)
    weight.group = "cell";
  return weights;
}

namespace {
/// `call` is that of the layer which has the cell's options and weights.
class Cell {
public:
  Cell(Call &call, Tensor batch);

  size_t countStates() const { return kind == "LSTM" ? 2 : 1; }
  /// `x` has time as its first axis.
  Tensor projectInput(Tensor x);
  Tensor step(Tensor projected, MutableArrayRef<Tensor> state);

  Tensor zeros;
  int64_t units;

private:
  Tensor gate(Tensor sum) { return activate(call, call.config["recurrent_activation"], sum, "sigmoid"); }
  Tensor squash(Tensor sum) { return activate(call, call.config["activation"], sum); }
  Tensor stepLstm(Tensor projected, Tensor hidden, Tensor &memory);
  Tensor stepGru(Tensor projected, Tensor hidden, Tensor previous);

  Call &call;
  StringRef kind;
  bool resetsAfter;
  Tensor recurrent;
  Tensor recurrentBias;
  /// Of dropout, which makes one choice for all the steps.
  Tensor recurrentScale;
};
} // namespace

Cell::Cell(Call &call, Tensor batch)
    : units(call.config["units"].integer()), call(call), kind(call.layer.kind),
      resetsAfter(call.config["reset_after"].flag()), recurrent(call.weight("recurrent_kernel")) {
  kind.consume_back("Cell");
  zeros = emit("Fill", {listSizes({batch, units}), call.writer.addScalar(call.element, 0)});
  if (resetsAfter && call.hasWeight("bias"))
    recurrentBias = emit("GatherV2", {call.weight("bias"), 1, 0});
  if (double rate = call.config["recurrent_dropout"].number(); rate > 0)
    recurrentScale = dropOut(call, zeros + 1.0, rate);
}

Tensor Cell::projectInput(Tensor x) {
  Tensor sums = project(dropOut(call, x, call.config["dropout"].number(), getTrailingSizes(x, 1)),
                        call.weight("kernel"));
  if (!call.hasWeight("bias"))
    return sums;
  return sums + (resetsAfter ? emit("GatherV2", {call.weight("bias"), 0, 0}) : call.weight("bias"));
}

Tensor Cell::stepLstm(Tensor projected, Tensor hidden, Tensor &memory) {
  enum Gate : uint8_t { Input, Forget, Candidate, Output };
  Tensors sums = split(projected + project(hidden, recurrent), 4, -1);
  memory = gate(sums[Forget]) * memory + gate(sums[Input]) * squash(sums[Candidate]);
  return gate(sums[Output]) * squash(memory);
}

Tensor Cell::stepGru(Tensor projected, Tensor hidden, Tensor previous) {
  enum Gate : uint8_t { Update, Reset, Candidate };
  Tensors inputs = split(projected, 3, -1);
  Tensors kernels = resetsAfter ? Tensors() : split(recurrent, 3, -1);
  Tensors sums;
  if (resetsAfter)
    sums =
        split(recurrentBias ? project(hidden, recurrent) + recurrentBias : project(hidden, recurrent), 3, -1);
  else
    sums = {project(hidden, kernels[Update]), project(hidden, kernels[Reset])};
  Tensor update = gate(inputs[Update] + sums[Update]);
  Tensor reset = gate(inputs[Reset] + sums[Reset]);
  Tensor remembered = resetsAfter ? reset * sums[Candidate] : project(reset * hidden, kernels[Candidate]);
  return update * previous + (1.0 - update) * squash(inputs[Candidate] + remembered);
}

Tensor Cell::step(Tensor projected, MutableArrayRef<Tensor> state) {
  Tensor hidden = recurrentScale ? state[0] * recurrentScale : state[0];
  if (kind == "LSTM")
    return state[0] = stepLstm(projected, hidden, state[1]);
  if (kind == "GRU")
    return state[0] = stepGru(projected, hidden, state[0]);
  return state[0] = squash(projected + project(hidden, recurrent));
}

/// It follows the sequence among the inputs, or is an argument of its own.
static Outputs getInitialState(const Call &call) {
  Outputs named = listTensors(call.argument("initial_state"));
  return named.empty() && !call.inputs.empty() ? Outputs(llvm::drop_begin(call.inputs)) : named;
}

/// Keras 3 passes no mask by itself to a call that has further tensors.
static Tensor getStepMask(const Call &call) {
  bool isLost =
      call.network.isAtLeast(3) && !getInitialState(call).empty() && !call.argument("mask").value.tensor;
  return isLost ? Tensor() : call.mask();
}

/// The state starts as one row of zeros, which stands for a batch of any size.
static Tensor readKeptState(Call &call, size_t index, const Cell &cell) {
  if (index >= call.layer.state.size()) {
    auto type = RankedTensorType::get({1, std::max<int64_t>(cell.units, 0)}, call.element);
    Tensor handle = call.writer.addVariable(call.layer.path + "/state", graph::makeFilled(type, 0),
                                            type.clone({ShapedType::kDynamic, type.getDimSize(1)}));
    call.network.untrainable.push_back(getNodeName(call.layer.state.emplace_back(handle)));
  }
  return cell.zeros + readVariable(call.layer.state[index], call.element);
}

static SmallVector<Layer *> listCells(Layer &layer) {
  if (layer.kind != "RNN" && layer.kind != "StackedRNNCells")
    return {&layer};
  SmallVector<Layer *> cells;
  for (const std::shared_ptr<Layer> &part : layer.parts)
    cells.append(listCells(*part));
  return cells;
}

namespace {
struct Recurrence {
  /// With the batch first, and in the order in which the steps were taken.
  Tensor sequence;
  Tensor last;
  Tensors state;
};
} // namespace

/// A masked step keeps the state, and repeats the output before it or gives zeros.
static Scanned runCell(Cell &cell, Tensor x, Tensor mask, Tensors state, bool zeroesMasked) {
  if (!mask)
    return scan(cell.projectInput(x), state, [&](ArrayRef<Tensor> items, MutableArrayRef<Tensor> current) {
      return cell.step(items.front(), current);
    });
  state.push_back(cell.zeros);
  Scanned scanned =
      scan({cell.projectInput(x), mask}, state, [&](ArrayRef<Tensor> items, MutableArrayRef<Tensor> current) {
        Tensors next(current.begin(), current.end());
        next.back() = cell.step(items.front(), next);
        if (zeroesMasked)
          current.back() = cell.zeros;
        for (auto [kept, changed] : llvm::zip(current, next))
          kept = emit("SelectV2", {items.back(), changed, kept});
        return current.back();
      });
  scanned.state.pop_back();
  return scanned;
}

/// Stacked cells run one after the other, each over the whole sequence.
static Recurrence recur(Call &call, ArrayRef<Masked> initial, bool goesBackwards, bool zeroesMasked) {
  bool isTimeMajor = call.config["time_major"].flag();
  auto swapTime = [&](Tensor x) { return isTimeMajor ? x : transpose(x, Integers{1, 0, 2}); };
  auto order = [&](Tensor x) {
    return goesBackwards ? emit("ReverseV2", {swapTime(x), Integers{0}}) : swapTime(x);
  };
  Tensor x = order(convert(call.input(), call.element));
  Tensor mask = getStepMask(call);
  if (mask)
    mask = order(expand(convert(mask, call.writer.builder.getI1Type()), -1));
  bool isStateful = call.config["stateful"].flag();
  Recurrence result;
  for (Layer *layer : listCells(call.layer)) {
    if (!layer->record || !llvm::is_contained({"LSTM", "GRU", "SimpleRNN"}, layer->kind.split("Cell").first))
      return {call.fail("its cell '" + layer->kind + "' is not one of Keras's own"), call.fail(""), {}};
    Call cellCall(call.network, *layer, {}, call.isTraining);
    Cell cell(cellCall, getSize(x, 1));
    Tensors state;
    for (size_t index = result.state.size(); state.size() < cell.countStates(); ++index) {
      Tensor own = isStateful ? readKeptState(call, index, cell) : cell.zeros;
      state.push_back(index < initial.size() ? convert(initial[index].tensor, call.element) : own);
    }
    Scanned scanned = runCell(cell, x, mask, state, zeroesMasked);
    x = scanned.outputs;
    result.last = mask ? emit("GatherV2", {x, getSize(x, 0) - 1.0, 0}) : scanned.state.front();
    result.state.append(scanned.state);
  }
  for (auto [handle, value] : llvm::zip(call.layer.state, result.state))
    assignVariable(handle, value);
  result.sequence = swapTime(x);
  result.last = result.last ? result.last : call.fail("it has no cells");
  return result;
}

static Tensors applyRecurrent(Call &call) {
  Recurrence result = recur(call, getInitialState(call), call.config["go_backwards"].flag(),
                            call.config["zero_output_for_mask"].flag());
  bool returnsSequence = call.config["return_sequences"].flag();
  call.outputMask = returnsSequence ? call.mask() : Tensor();
  Tensors outputs = {returnsSequence ? result.sequence : result.last};
  if (call.config["return_state"].flag())
    outputs.append(result.state);
  return outputs;
}

static Tensors mergeDirections(Call &call, Tensor forward, Tensor backward) {
  StringRef mode = call.config["merge_mode"].text();
  if (mode == "concat")
    return {concatenate({forward, backward}, -1)};
  if (mode == "sum")
    return {forward + backward};
  if (mode == "ave")
    return {(forward + backward) * 0.5};
  return mode == "mul" ? Tensors{forward * backward} : Tensors{forward, backward};
}

static Tensors applyBidirectional(Call &call) {
  Config inner = call.layer.parts.front()->config;
  bool returnsSequence = inner["return_sequences"].flag();
  Outputs initial = getInitialState(call);
  Tensors outputs;
  Tensors state;
  for (auto [index, part] : llvm::enumerate(call.layer.parts)) {
    bool isSecond = index == 1;
    Call direction(call.network, *part, {{{{call.input(), getStepMask(call)}}}}, call.isTraining);
    Recurrence result =
        recur(direction, ArrayRef(initial).slice(index * (initial.size() / 2), initial.size() / 2),
              inner["go_backwards"].flag() != isSecond, returnsSequence);
    if (isSecond)
      result.sequence = emit("ReverseV2", {result.sequence, Integers{inner["time_major"].flag() ? 0 : 1}});
    outputs.push_back(returnsSequence ? result.sequence : result.last);
    state.append(result.state);
  }
  outputs = mergeDirections(call, outputs[0], outputs[1]);
  call.outputMask = returnsSequence ? call.mask() : Tensor();
  if (inner["return_state"].flag())
    outputs.append(state);
  return outputs;
}

static Tensors refuseLoneCell(Call &call) {
  return {call.fail("a cell is supported only within an RNN layer")};
}

ArrayRef<LayerRecord> getRecurrentLayers() {
  static const LayerRecord kRecords[] = {
      {"Bidirectional", applyBidirectional},
      {"GRU", applyRecurrent, NoTraits, listWeightsOfCell},
      {"GRUCell", refuseLoneCell, NoTraits, listCellWeights},
      {"LSTM", applyRecurrent, NoTraits, listWeightsOfCell},
      {"LSTMCell", refuseLoneCell, NoTraits, listCellWeights},
      {"RNN", applyRecurrent},
      {"SimpleRNN", applyRecurrent, NoTraits, listWeightsOfCell},
      {"SimpleRNNCell", refuseLoneCell, NoTraits, listCellWeights},
      {"StackedRNNCells", refuseLoneCell},
  };
  return kRecords;
}

} // namespace sluice::keras
