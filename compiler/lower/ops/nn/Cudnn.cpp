// The recurrent networks that TensorFlow runs only on a GPU, with cuDNN's layout of the parameters: the
// matrices of each layer and direction, and then all their biases. Each has one for each gate for the input,
// and then the same for the state.
#include "compiler/lower/formulas/Derivatives.h"
#include "compiler/lower/ops/nn/Cells.h"
#include "compiler/lower/ops/nn/Recurrence.h"
#include "compiler/lower/ops/sparse/Groups.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace sluice::lower {

/// More layers than any network has.
static constexpr int64_t kMostLayers = 1024;

namespace {
/// The parameters of one direction of one layer. The matrices are [gates * units, inputs].
struct Parameters {
  Tensor inputWeights;
  Tensor hiddenWeights;
  Tensor inputBias;
  Tensor hiddenBias;
};

struct Network {
  bool isLstm() const { return gates == 4; }
  /// A pass is one direction of one layer.
  int64_t countPasses() const { return layers * directions; }
  Size countInputs(int64_t pass) const { return pass < directions ? features : units * directions; }
  Size countParameters() const {
    return getWeightOffset(countPasses()) + units * (2 * gates * countPasses());
  }

  Size getWeightOffset(int64_t pass) const {
    Size offset = 0;
    for (int64_t earlier = 0; earlier < pass; ++earlier)
      offset = offset + units * gates * (countInputs(earlier) + units);
    return offset;
  }

  /// `all` has been checked to be long enough.
  Parameters getParameters(Tensor all, int64_t pass) const {
    Size rows = units * gates;
    Size inputs = countInputs(pass);
    Size weights = getWeightOffset(pass);
    Size biases = getWeightOffset(countPasses()) + rows * (2 * pass);
    return {all.slice(0, weights, rows * inputs).reshape({rows, inputs}),
            all.slice(0, weights + rows * inputs, rows * units).reshape({rows, units}),
            all.slice(0, biases, rows), all.slice(0, biases + rows, rows)};
  }

  StringRef mode;
  int64_t gates;
  int64_t directions;
  int64_t layers;
  Size units;
  Size features;
};
} // namespace

static int64_t countDirections(Node &node) { return node.text("direction") == "bidirectional" ? 2 : 1; }

static std::optional<Network> getNetwork(Node &node, Size layers, Size units, Size features) {
  StringRef mode = node.text("rnn_mode");
  int64_t gates = llvm::StringSwitch<int64_t>(mode)
                      .Case("lstm", 4)
                      .Case("gru", 3)
                      .Cases({"rnn_relu", "rnn_tanh"}, 1)
                      .Default(0);
  if (gates == 0)
    (void)node.fail("rnn_mode must be lstm, gru, rnn_relu or rnn_tanh");
  if (node.text("input_mode") != "linear_input" || (node.has("num_proj") && node.integer("num_proj") != 0))
    (void)node.fail("only the input_mode linear_input, without num_proj, is supported");
  if (layers.getKnown().value_or(0) < 1 || layers.getStatic() > kMostLayers)
    (void)node.fail("the number of layers must be positive, and known at compile time");
  units = node.emit.requireNonNegative(units, "the number of units");
  features = node.emit.requireNonNegative(features, "the size of the input");
  countCells(node.emit, {layers, units, units + features});
  if (node.emit.hasFailed())
    return std::nullopt;
  return Network{mode, gates, countDirections(node), layers.getStatic(), units, features};
}

/// From the first three inputs of an op on the parameters.
static std::optional<Network> getDescribedNetwork(Node &node) {
  return getNetwork(node, node.size(0).value_or(0), node.size(1).value_or(0), node.size(2).value_or(0));
}

/// Keras may add zeros at the end. Null after an error.
static Tensor getAllParameters(Node &node, const Network &network) {
  Tensor all = flatten(node.input(3));
  node.emit.require(all.count() >= network.countParameters(), "it needs {} parameters, but has {}",
                    {network.countParameters(), all.count()});
  return node.emit.hasFailed() ? Tensor() : all;
}

/// The state is the hidden one, and for an LSTM then the cell's.
static Tensors step(const Network &network, Tensor fromInput, Tensor fromHidden, ArrayRef<Tensor> state) {
  auto getSum = [&](int64_t gate) {
    return getGate(fromInput, gate, network.units) + getGate(fromHidden, gate, network.units);
  };
  if (network.isLstm()) {
    Tensor cell = sigmoid(getSum(1)) * state[1] + sigmoid(getSum(0)) * hyperbolicTangent(getSum(2));
    return {sigmoid(getSum(3)) * hyperbolicTangent(cell), cell};
  }
  if (network.mode != "gru")
    return {network.mode == "rnn_relu" ? max(getSum(0), 0) : hyperbolicTangent(getSum(0))};
  Tensor candidate = hyperbolicTangent(getGate(fromInput, 2, network.units) +
                                       sigmoid(getSum(0)) * getGate(fromHidden, 2, network.units));
  return {candidate + sigmoid(getSum(1)) * (state[0] - candidate)};
}

/// Runs over `x`, [time, batch, feature], and gives the last state and then the outputs. Past its length,
/// if there are `lengths`, a sequence keeps its state and gives zeros.
static Tensors runPass(const Network &network, const Parameters &parameters, Tensor x, Tensor lengths,
                       Tensors state, bool isBackward) {
  Size steps = x.size(0);
  Tensor projected = matmul(x, parameters.inputWeights.transpose({1, 0})) + parameters.inputBias;
  Tensor hiddenWeights = parameters.hiddenWeights.transpose({1, 0});
  state.push_back(zerosOf(x, {steps, x.size(1), network.units}));
  return recur(steps, state, [&](Size stepsDone, ArrayRef<Tensor> before) {
    Size time = isBackward ? steps - 1 - stepsDone : stepsDone;
    Tensors next = step(network, readStep(projected, time),
                        matmul(before[0], hiddenWeights) + parameters.hiddenBias, before);
    Tensor output = next.front();
    if (lengths) {
      Tensor isRunning = lengths.scalar(time) < lengths.insertAxis(1);
      output = where(isRunning, output, 0);
      for (auto [value, earlier] : llvm::zip(next, before))
        value = where(isRunning, value, earlier);
    }
    next.push_back(writeStep(before.back(), time, output));
    return next;
  });
}

static Results lowerNetwork(Node &node) {
  if (!node.hasRank(0, 3) || !node.hasRank(1, 3))
    return {};
  bool isBatchMajor = node.has("time_major") && !node.flag("time_major");
  Tensor x = isBatchMajor ? node.input(0).transpose({1, 0, 2}) : node.input(0);
  Size batch = x.size(1);
  Size layers = floorDiv(node.input(1).size(isBatchMajor ? 1 : 0), countDirections(node));
  std::optional<Network> network = getNetwork(node, layers, node.input(1).size(2), x.size(2));
  Tensor all = network ? getAllParameters(node, *network) : Tensor();
  if (!all || (network->isLstm() && !node.hasRank(2, 3)))
    return {};
  if (node.flag("is_training") && node.real("dropout") != 0 && network->layers > 1)
    return node.fail("dropout between the layers is not supported");
  Tensor lengths;
  if (node.findInput("sequence_lengths")) {
    lengths = flatten(node.input(4)).toIndex().withShape(batch, "the numbers of lengths and sequences");
    checkIndices(lengths, x.size(0) + 1);
  }

  // Whichever shape the states are given in, cuDNN takes their elements in this one.
  Shape stacked = {network->countPasses(), batch, network->units};
  Shape given = isBatchMajor ? Shape{stacked[1], stacked[0], stacked[2]} : stacked;
  Tensors firstStates;
  for (Tensor state : node.inputs().slice(1, network->isLstm() ? 2 : 1))
    firstStates.push_back(state.withShape(given, "the sizes of the state and the network").reshape(stacked));
  SmallVector<Tensors> lastStates(firstStates.size());
  Tensors outputs;
  for (int64_t pass = 0; pass < network->countPasses(); ++pass) {
    Tensors state = llvm::map_to_vector(firstStates, [&](Tensor states) { return readStep(states, pass); });
    state = runPass(*network, network->getParameters(all, pass), x, lengths, state,
                    /*isBackward=*/!outputs.empty());
    outputs.push_back(state.pop_back_val());
    for (auto [states, last] : llvm::zip_equal(lastStates, state))
      states.push_back(last);
    if (std::ssize(outputs) == network->directions)
      x = concat(std::exchange(outputs, {}), 2);
  }

  Results results = {isBatchMajor ? x.transpose({1, 0, 2}) : x};
  for (const Tensors &states : lastStates)
    results.push_back(concat(states, 0).reshape(given));
  results.resize(3, x.scalar(0.0));
  // The spaces that are reserved for cuDNN's gradient stay empty.
  while (results.size() < node.outputs.size())
    results.push_back(node.emit.scalar(node.outputType(results.size()), 0).broadcastTo(Size(0)));
  return results;
}

/// It runs the network again. The first four inputs are the network's, and the gradients are found by name.
static Results lowerNetworkGradient(Node &node) {
  if (node.real("dropout") != 0)
    return node.fail("dropout between the layers is not supported");
  size_t first = node.findInput("output_backprop").value_or(0);
  ArrayRef<Tensor> dys = node.inputs().slice(first, node.text("rnn_mode") == "lstm" ? 3 : 2);
  return pullBack(node.inputs().take_front(4), dys, [&](ArrayRef<Tensor> xs) {
    for (auto [index, x] : llvm::enumerate(xs))
      node.setInput(index, x);
    return Tensors(lowerNetwork(node));
  });
}

static Results lowerParamsSize(Node &node) {
  std::optional<Network> network = getDescribedNetwork(node);
  return network ? node.emit.fromSizes(network->countParameters(), node.outputType(), 1) : Results();
}

static Results lowerCanonicalToParams(Node &node) {
  std::optional<Network> network = getDescribedNetwork(node);
  if (!network || std::ssize(node.inputs()) != 3 + 4 * network->gates * network->countPasses())
    return node.fail("it needs two matrices and two biases for each gate, layer and direction");
  return concat(llvm::map_to_vector(node.inputs().drop_front(3), flatten), 0)
      .withShape(network->countParameters(), "the numbers of parameters");
}

static Results lowerParamsToCanonical(Node &node) {
  std::optional<Network> network = getDescribedNetwork(node);
  Tensor all = network ? getAllParameters(node, *network) : Tensor();
  if (!all || std::ssize(node.outputs) != 4 * network->gates * network->countPasses())
    return node.fail("it gives two matrices and two biases for each gate, layer and direction");
  Results weights;
  Results biases;
  auto addGates = [&](Results &list, Tensor joined) {
    for (int64_t gate = 0; gate < network->gates; ++gate)
      list.push_back(joined.slice(0, network->units * gate, network->units));
  };
  for (int64_t pass = 0; pass < network->countPasses(); ++pass) {
    Parameters parameters = network->getParameters(all, pass);
    addGates(weights, parameters.inputWeights);
    addGates(weights, parameters.hiddenWeights);
    addGates(biases, parameters.inputBias);
    addGates(biases, parameters.hiddenBias);
  }
  weights.append(biases);
  return weights;
}

ArrayRef<OpRecord> getCudnnOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kLayout = "`input_mode` must be `linear_input`, without `num_proj`";
  static constexpr llvm::StringLiteral kNetwork =
      "`input_mode` must be `linear_input`, without `num_proj` or dropout. The reserved outputs are empty";
  static constexpr OpRecord kOps[] = {
      {"CudnnRNN", lowerNetwork, Widened | Heavy, kNetwork},
      {"CudnnRNNBackprop", lowerNetworkGradient, Widened | Heavy, kNetwork},
      {"CudnnRNNBackpropV2", lowerNetworkGradient, Widened | Heavy, kNetwork},
      {"CudnnRNNBackpropV3", lowerNetworkGradient, Widened | Heavy, kNetwork},
      {"CudnnRNNCanonicalToParams", lowerCanonicalToParams, Heavy, kLayout},
      {"CudnnRNNCanonicalToParamsV2", lowerCanonicalToParams, Heavy, kLayout},
      {"CudnnRNNParamsSize", lowerParamsSize, Heavy, kLayout},
      {"CudnnRNNParamsToCanonical", lowerParamsToCanonical, Heavy, kLayout},
      {"CudnnRNNParamsToCanonicalV2", lowerParamsToCanonical, Heavy, kLayout},
      {"CudnnRNNV2", lowerNetwork, Widened | Heavy, kNetwork},
      {"CudnnRNNV3", lowerNetwork, Widened | Heavy, kNetwork},
  };
  return kOps;
}

} // namespace sluice::lower
