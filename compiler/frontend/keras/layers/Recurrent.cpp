// Recurrent layers: their loops, masks, directions and state.
#include "compiler/frontend/keras/layers/Cell.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static Weights listOwnWeights(Config config) { return listCellWeights(config, ""); }

static Weights listWeightsOfCell(Config config, StringRef gates) {
  Weights weights = listCellWeights(config, gates);
  for (Weight &weight : weights)
    weight.group = "cell";
  return weights;
}

static Weights listSimpleWeights(Config config) { return listWeightsOfCell(config, ""); }
static Weights listGruWeights(Config config) { return listWeightsOfCell(config, "zrh"); }
static Weights listLstmWeights(Config config) { return listWeightsOfCell(config, "icfo"); }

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
    auto getType = [&](int64_t size) {
      Integers shape(cell.spatialAxes + 1, size);
      shape.push_back(std::max<int64_t>(cell.units, 0));
      return RankedTensorType::get(shape, call.element);
    };
    Tensor handle = call.writer.addVariable(call.layer.path + "/state", graph::makeFilled(getType(1), 0),
                                            getType(ShapedType::kDynamic));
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
static Scanned runCell(Cell &cell, Tensor mask, Tensors state, bool zeroesMasked) {
  if (!mask)
    return scan(cell.sums, state, [&](ArrayRef<Tensor> items, MutableArrayRef<Tensor> current) {
      return cell.step(items.front(), current);
    });
  mask = reshape(mask, joinSizes({emit("Shape", {mask}), Integers(cell.spatialAxes + 1, 1)}));
  state.push_back(cell.zeros);
  Scanned scanned =
      scan({cell.sums, mask}, state, [&](ArrayRef<Tensor> items, MutableArrayRef<Tensor> current) {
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

/// In a sequence of images that have their channels first, those are the third axis.
static Tensor moveChannels(Call &call, Tensor x, bool toEnd) {
  if (!call.isChannelsFirst())
    return x;
  Tensor order = joinSizes({Integers{0, 1}, emit("Range", {3, emit("Rank", {x}), 1}), Integers{2}});
  return transpose(x, toEnd ? order : emit("InvertPermutation", {order}));
}

/// Stacked cells run one after the other, each over the whole sequence.
static Recurrence recur(Call &call, ArrayRef<Masked> initial, bool goesBackwards, bool zeroesMasked) {
  bool isTimeMajor = call.config["time_major"].flag();
  auto swapTime = [&](Tensor x) {
    return isTimeMajor ? x
                       : transpose(x, joinSizes({Integers{1, 0}, emit("Range", {2, emit("Rank", {x}), 1})}));
  };
  auto order = [&](Tensor x) {
    return goesBackwards ? emit("ReverseV2", {swapTime(x), Integers{0}}) : swapTime(x);
  };
  Tensor x = order(moveChannels(call, convert(call.input(), call.element), /*toEnd=*/true));
  Tensor mask = getStepMask(call);
  if (mask)
    mask = order(convert(mask, call.writer.builder.getI1Type()));
  bool isStateful = call.config["stateful"].flag();
  Recurrence result;
  for (Layer *layer : listCells(call.layer)) {
    if (!layer->record || getCellKind(layer->kind).empty())
      return {call.fail("its cell '" + layer->kind + "' is not one of Keras's own"), call.fail(""), {}};
    Call cellCall(call.network, *layer, {}, call.isTraining);
    Cell cell(cellCall, x);
    Tensors state;
    for (size_t index = result.state.size(); state.size() < cell.countStates(); ++index) {
      Tensor own = isStateful ? readKeptState(call, index, cell) : cell.zeros;
      state.push_back(
          index < initial.size() ? call.toChannelsLast(convert(initial[index].tensor, call.element)) : own);
    }
    Scanned scanned = runCell(cell, mask, state, zeroesMasked);
    x = scanned.outputs;
    result.last = mask ? emit("GatherV2", {x, getSize(x, 0) - 1.0, 0}) : scanned.state.front();
    result.state.append(scanned.state);
  }
  for (auto [handle, value] : llvm::zip(call.layer.state, result.state))
    assignVariable(handle, value);
  for (Tensor &value : result.state)
    value = call.fromChannelsLast(value);
  result.sequence = moveChannels(call, swapTime(x), /*toEnd=*/false);
  result.last = result.last ? call.fromChannelsLast(result.last) : call.fail("it has no cells");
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
  bool zeroesMasked = returnsSequence && !call.network.isStandalone && call.network.isAtLeast(2, 2);
  Outputs initial = getInitialState(call);
  Tensors outputs;
  Tensors state;
  for (auto [index, part] : llvm::enumerate(call.layer.parts)) {
    bool isSecond = index == 1;
    Call direction(call.network, *part, {{{{call.input(), getStepMask(call)}}}}, call.isTraining);
    Recurrence result =
        recur(direction, ArrayRef(initial).slice(index * (initial.size() / 2), initial.size() / 2),
              inner["go_backwards"].flag() != isSecond, zeroesMasked);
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
      {"ConvLSTM1D", applyRecurrent, NoTraits, listLstmWeights},
      {"ConvLSTM2D", applyRecurrent, NoTraits, listLstmWeights},
      {"ConvLSTM3D", applyRecurrent, NoTraits, listLstmWeights},
      {"CuDNNGRU", applyRecurrent, NoTraits, listOwnWeights},
      {"CuDNNLSTM", applyRecurrent, NoTraits, listOwnWeights},
      {"GRU", applyRecurrent, NoTraits, listGruWeights},
      {"GRUCell", refuseLoneCell, NoTraits, listOwnWeights},
      {"LSTM", applyRecurrent, NoTraits, listLstmWeights},
      {"LSTMCell", refuseLoneCell, NoTraits, listOwnWeights},
      {"RNN", applyRecurrent},
      {"SimpleRNN", applyRecurrent, NoTraits, listSimpleWeights},
      {"SimpleRNNCell", refuseLoneCell, NoTraits, listOwnWeights},
      {"StackedRNNCells", refuseLoneCell},
  };
  return kRecords;
}

} // namespace sluice::keras
