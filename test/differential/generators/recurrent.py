"""Recurrent cells and networks, and connectionist temporal classification."""

from typing import Any

import numpy as np

from differential import reference
from differential.dtypes import Array
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor
from differential.parts import spoil

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}
# TensorFlow adds the probabilities of paths with `expf` and `log1pf`, even if they are doubles.
SINGLE_PRECISION = {"float32": 1, "float64": 1e8}


def draw_sizes(g: Graph) -> tuple[int, int, int]:
    """Those of the batch, of the input and of the state."""
    return g.size(empty=False, large=False), g.size(empty=False), g.size(empty=False)


def draw_weights(g: Graph, dtype: str, *shape: int) -> Tensor:
    return g.tensor(dtype, shape, -0.5, 0.5)


@generator(
    "LSTMBlockCell", "LSTMBlockCellGrad", "BlockLSTM", "BlockLSTMV2", "BlockLSTMGrad", "BlockLSTMGradV2"
)
def lstm(g: Graph, op: str) -> Fetches:
    dtype, (batch, features, units) = g.dtype(op), draw_sizes(g)
    g.widen_reference()
    steps = [g.integer(1, 5)] if op.startswith("Block") else []
    count = [g.integer(0, size) if g.chance(0.3) else size for size in steps]
    inputs = [g.parameter(size, "int64") for size in count]
    inputs.append(g.tensor(dtype, (*steps, batch, features), -2, 2))
    inputs += [g.tensor(dtype, (batch, units), -2, 2) for _ in range(2)]
    inputs.append(draw_weights(g, dtype, features + units, 4 * units))
    inputs += [draw_weights(g, dtype, size) for size in (units, units, units, 4 * units)]
    attributes: dict[str, Any] = {"use_peephole": g.chance()}
    if "Grad" in op:
        inputs += [g.tensor(dtype, (*steps, batch, units), 0, 1) for _ in range(8 + len(steps))]
        return g.op(op, *inputs, **attributes)
    if not op.endswith("V2"):
        attributes["forget_bias"] = g.choice([1, 0, 0.5])
    outputs = g.op(op, *inputs, cell_clip=g.choice([-1, 0, 0.75]), **attributes)
    # TensorFlow leaves the gates of the steps that do not run as it finds them.
    return outputs if count == steps else [outputs[1], outputs[6]]


@generator("GRUBlockCell", "GRUBlockCellGrad")
def gru(g: Graph, op: str) -> Fetches:
    batch, features, units = draw_sizes(g)
    inputs = [g.tensor("float32", (batch, size), -2, 2) for size in (features, units)]
    inputs += [draw_weights(g, "float32", *spoil(g, (features + units, size))) for size in (2 * units, units)]
    inputs += [draw_weights(g, "float32", size) for size in (2 * units, units)]
    inputs += [g.tensor("float32", (batch, units), 0, 1) for _ in range(4 if "Grad" in op else 0)]
    return g.op(op, *inputs)


class Network:
    """Parameters as cuDNN lists them. TensorFlow runs that only on a GPU, so Keras is the reference."""

    def __init__(self, g: Graph) -> None:
        self.mode, self.layers, self.directions = g.choice(list(GATES)), g.integer(1, 2), g.integer(1, 2)
        self.batch, self.features, self.units = draw_sizes(g)
        self.gates, self.passes = GATES[self.mode], self.layers * self.directions
        self.attributes: dict[str, Any] = {
            "rnn_mode": self.mode,
            "direction": ["uni", "bi"][self.directions - 1] + "directional",
        }
        self.matrices: list[Array] = []
        for number in range(self.passes):
            for size in (
                self.features if number < self.directions else self.units * self.directions,
                self.units,
            ):
                self.matrices += list(g.array("float32", (self.gates, self.units, size), -0.3, 0.3))
        self.biases = list(g.array("float32", (len(self.matrices), self.units), -0.5, 0.5))
        self.parameters = np.concatenate([part.ravel() for part in self.matrices + self.biases])

    def make_layer(self, number: int, features: int) -> Any:
        layers = reference.load().keras.layers
        options = {"return_sequences": True, "return_state": True, "unroll": True}
        if self.mode.startswith("rnn"):
            layer = layers.SimpleRNN(self.units, activation=self.mode[4:], **options)
        else:
            layer = (layers.LSTM if self.mode == "lstm" else layers.GRU)(self.units, **options)
        layer.build((None, 1, features))
        # Keras has a GRU's update gate before its reset gate.
        order = [1, 0, 2] if self.mode == "gru" else range(self.gates)

        def join(parts: list[Array], side: int) -> Array:
            return np.concatenate([parts[(2 * number + side) * self.gates + gate] for gate in order]).T

        biases = np.stack([join(self.biases, 0), join(self.biases, 1)])
        layer.set_weights(
            [join(self.matrices, 0), join(self.matrices, 1), biases if self.mode == "gru" else biases.sum(0)]
        )
        return layer

    def run(self, x: Array, lengths: Array, states: list[Array]) -> list[Array]:
        """`x` is [batch, time, feature]. Gives the outputs in that order too, and then the last states."""
        states = [state.copy() for state in states]
        for first in range(0, self.passes, self.directions):
            outputs = np.zeros((self.directions, *x.shape[:2], self.units), np.float32)
            for side in range(self.directions):
                layer, stride = self.make_layer(first + side, x.shape[2]), -1 if side else 1
                for row, length in enumerate(lengths):
                    start = [reference.load().constant(state[first + side, row, None]) for state in states]
                    sequence, *last = layer(x[row, :length][None, ::stride], initial_state=start)
                    outputs[side, row, :length] = sequence.numpy()[0, ::stride]
                    for state, value in zip(states, last, strict=True):
                        state[first + side, row] = value[0]
            x = np.concatenate(list(outputs), 2)
        return [x, *states]


@generator("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3")
def cudnn(g: Graph, op: str) -> Fetches:
    network, steps = Network(g), g.integer(1, 4)
    is_third = op.endswith("V3")
    x = g.array("float32", (network.batch, steps, network.features), -1, 1)
    lengths = g.array("int32", [network.batch], 1 if is_third else steps, steps)
    shape = (network.passes, network.batch, network.units)
    states = [g.array("float32", shape, -1, 1) for _ in range(1 + (network.mode == "lstm"))]
    expected = network.run(x, lengths, states)
    # Keras, which alone puts the batch first, has one layer and one direction in an op.
    if is_third and network.passes == 1 and g.chance():
        network.attributes["time_major"] = False
        states, expected[1:] = ([state.swapaxes(0, 1) for state in group] for group in (states, expected[1:]))
    else:
        x, expected[0] = x.swapaxes(0, 1), expected[0].swapaxes(0, 1)
    g.expect(expected)
    inputs = [x, states[0], states[-1], network.parameters, *[lengths] * is_third]
    # The number of layers must be static.
    tensors = [
        g.input(value, static=True) if place == 1 else g.operand(value) for place, value in enumerate(inputs)
    ]
    return g.op(op, *tensors, **network.attributes)[: len(expected)]


@generator("CudnnRNNBackprop", "CudnnRNNBackpropV2", "CudnnRNNBackpropV3")
def cudnn_gradient(g: Graph, op: str) -> Fetches:
    """The reference is how Keras's results change along one direction of the input and the first state."""
    network, steps, step = Network(g), g.integer(1, 4), 0.01
    if network.mode == "rnn_relu":
        raise reference.Skip("a difference quotient is wrong at a kink")
    lengths = g.array("int32", [network.batch], 1 if op.endswith("V3") else steps, steps)
    x, along_x = g.array("float32", (2, network.batch, steps, network.features), -1, 1)
    h, c, along_h = g.array("float32", (3, network.passes, network.batch, network.units), -1, 1)
    cell = [c] if network.mode == "lstm" else []
    after, before = (
        network.run(x + by * along_x, lengths, [h + by * along_h, *cell]) for by in (step, -step)
    )
    # The quotient is exact only beside the size of its terms, which may cancel.
    offset = 30.0
    weights = [g.array("float32", result.shape, -1, 1) for result in after]
    g.expect(
        [
            sum(np.sum(w * (a - b)) for w, a, b in zip(weights, after, before, strict=True)) / (2 * step)
            + offset
        ]
    )
    g.tolerate(10)
    dys = [weights[0].swapaxes(0, 1), weights[1], weights[-1]]
    inputs = [
        x.swapaxes(0, 1),
        h,
        c,
        network.parameters,
        *[lengths] * op.endswith("V3"),
        *dys,
        *dys,
        np.zeros(0, np.float32),
    ]
    tensors = [g.input(value, static=True) for value in inputs]
    host_reserve = [np.zeros(0, np.int8)] * ("V" in op)
    dx, dh, *_ = g.op(op, *tensors, *host_reserve, **network.attributes)
    slopes = [
        g.op("Sum", g.op("Mul", d, along), [0, 1, 2])
        for d, along in ((dx, along_x.swapaxes(0, 1)), (dh, along_h))
    ]
    return g.op("AddN", [*slopes, offset])


@generator(
    *("CudnnRNNParamsSize", "CudnnRNNCanonicalToParams", "CudnnRNNCanonicalToParamsV2"),
    *("CudnnRNNParamsToCanonical", "CudnnRNNParamsToCanonicalV2"),
)
def cudnn_parameters(g: Graph, op: str) -> Fetches:
    """The reference is the layout that `cudnn` compares with Keras."""
    network = Network(g)
    sizes = network.layers, g.parameter(network.units), g.parameter(network.features)
    if op.endswith("Size"):
        g.expect([[network.parameters.size]])
        return g.op(op, *sizes, T="float32", S="int64", **network.attributes)
    names = ["num_params_weights", "num_params_biases"] if op.endswith("V2") else ["num_params"]
    attributes = network.attributes | dict.fromkeys(names, len(network.matrices))
    if "ToCanonical" in op:
        g.expect(network.matrices + network.biases)
        return g.op(op, *sizes, g.operand(network.parameters), **attributes)
    g.expect([network.parameters])
    return g.op(
        op,
        *sizes,
        *([g.operand(part) for part in parts] for parts in (network.matrices, network.biases)),
        **attributes,
    )


def draw_logits(g: Graph, op: str) -> tuple[Tensor, Tensor]:
    """With the lengths of the sequences."""
    shape = (g.size(empty=False), g.size(empty=False, large=False), g.integer(2, 6))
    dtype = "float32" if op == "CTCLossV2" else g.dtype(op)
    return g.tensor(dtype, shape), g.tensor("int32", shape[1:2], g.choice([shape[0], 1, 0]), shape[0])


@generator("CTCGreedyDecoder", weight=2)
def greedy_decoder(g: Graph, op: str) -> Fetches:
    logits, lengths = draw_logits(g, op)
    lengths = g.operand(lengths.value + g.invalid(), "int32")
    return g.op(op, logits, lengths, merge_repeated=g.chance(), blank_index=g.choice([-1, 0, 1, -2]))


@generator("CTCBeamSearchDecoder", weight=2)
def beam_search_decoder(g: Graph, op: str) -> Fetches:
    width = g.choice([1, 2, 5, 30])
    logits, lengths = draw_logits(g, op)
    g.tolerate(SINGLE_PRECISION[logits.dtype])
    attributes = {"beam_width": width, "top_paths": g.integer(1, min(width, 3)), "merge_repeated": g.chance()}
    return g.op(op, logits, lengths, **attributes)


@generator("CTCLoss", "CTCLossV2", weight=2)
def loss(g: Graph, op: str) -> Fetches:
    logits, lengths = draw_logits(g, op)
    steps, batch, classes = logits.shape
    counts = g.array("int32", [batch], 1, g.integer(1, min(steps, 6)))
    places = g.operand(np.argwhere(np.arange(6) < counts[:, None]))
    labels = g.array("int32", [counts.sum()], 0, classes - 2)
    attributes = {
        "preprocess_collapse_repeated": g.chance(0.3),
        "ctc_merge_repeated": not g.chance(0.3),
        "ignore_longer_outputs_than_inputs": g.chance(),
    }
    # Each step adds the error of a rounded logarithm to the exponents of the gradient.
    g.tolerate(steps * SINGLE_PRECISION[logits.dtype])
    if op == "CTCLoss":
        return g.op(op, logits, places, g.operand(labels), lengths, **attributes)
    # Only a GPU runs the second version. It is the first with the blank at the other end.
    rolled = g.constant(np.roll(logits.value, -1, 2))
    losses, gradient = g.evaluate(g.op("CTCLoss", rolled, places, labels, lengths, **attributes))
    g.expect([losses, np.roll(gradient, 1, 2)])
    return g.op(op, logits, places, g.operand(labels + 1), lengths, **attributes)
