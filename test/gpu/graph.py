"""Writes a model as a GraphDef, without TensorFlow. Its input is `x` and its output `y`."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from gpu.models import LEARNING_RATE, Model, Ops, Step

FLOAT, INT32, HANDLE = np.dtype(np.float32), np.dtype(np.int32), np.dtype(object)
DATA_TYPES: dict[np.dtype, int] = {FLOAT: 1, INT32: 3, HANDLE: 20}
FUNCTIONS = {"relu": "Relu", "relu6": "Relu6", "sigmoid": "Sigmoid", "tanh": "Tanh", "softmax": "Softmax"}


def varint(number: int) -> bytes:
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content)) + content


def encode_shape(shape: tuple[int, ...]) -> bytes:
    return b"".join(field(2, field(1, size)) for size in shape)


def encode_attribute(value: Any) -> bytes:
    """A tuple is a shape."""
    if isinstance(value, np.ndarray):
        return field(
            8,
            field(1, DATA_TYPES[value.dtype])
            + field(2, encode_shape(value.shape))
            + field(4, value.tobytes()),
        )
    if isinstance(value, np.dtype):
        return field(6, DATA_TYPES[value])
    if isinstance(value, tuple):
        return field(7, encode_shape(value))
    if isinstance(value, list):
        return field(1, b"".join(field(3, item) for item in value))
    if isinstance(value, float):
        return varint(4 << 3 | 5) + struct.pack("<f", value)
    return field({str: 2, int: 3, bool: 5}[type(value)], value)


class Node:
    def __init__(self, graph: "Graph", name: str, shape: tuple[int, ...], dtype: np.dtype = FLOAT) -> None:
        self.graph, self.name, self.shape, self.dtype = graph, name, shape, dtype

    def output(self, index: int, shape: tuple[int, ...] | None = None) -> "Node":
        return Node(self.graph, f"{self.name}:{index}", self.shape if shape is None else shape, self.dtype)

    def combine(self, op: str, other: "Node | float") -> "Node":
        return self.graph.add(op, [self, other], np.broadcast_shapes(self.shape, getattr(other, "shape", ())))

    def __add__(self, other: "Node | float") -> "Node":
        return self.combine("AddV2", other)

    def __sub__(self, other: "Node | float") -> "Node":
        return self.combine("Sub", other)

    def __mul__(self, other: "Node | float") -> "Node":
        return self.combine("Mul", other)

    def __matmul__(self, other: "Node") -> "Node":
        return self.graph.add("BatchMatMulV2", [self, other], (*self.shape[:-1], other.shape[-1]))


class Graph(Ops):
    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[bytes] = []
        self.initializers: list[Node] = []
        # The models that train are chains, so each layer only needs the gradient of its result.
        self.backward: list[Callable[[Node], Node]] = []
        self.gradients: dict[Node, Node] = {}
        self.frame_inputs: dict[str, Node] | None = None
        self.outside: set[str] = set()

    def add(
        self,
        op: str,
        inputs: list[Any],
        shape: tuple[int, ...] = (),
        /,
        name: str = "",
        after: list[Node] | None = None,
        **attributes: Any,
    ) -> Node:
        """Inputs that are not nodes become constants."""
        sources = [item if isinstance(item, Node) else self.constant(item) for item in inputs]
        names = [self.enter_if_outside(source).name for source in sources] + [
            "^" + node.name for node in after or []
        ]
        name = name or f"{op}_{len(self.nodes)}"
        settings = ({"T": FLOAT} if inputs else {}) | attributes
        fields = [field(1, name), field(2, op), *(field(3, source) for source in names)]
        fields += [
            field(5, field(1, key) + field(2, encode_attribute(value)))
            for key, value in settings.items()
            if value is not None
        ]
        self.nodes.append(field(1, b"".join(fields)))
        if self.frame_inputs is None or op == "Const":
            self.outside.add(name)
        return Node(self, name, shape, settings.get("dtype", settings.get("T")) or FLOAT)

    def constant(self, value: Any) -> Node:
        array = np.asarray(value)
        array = array.astype(FLOAT if array.dtype.kind == "f" else INT32)
        return self.add("Const", [], array.shape, dtype=array.dtype, value=array)

    def enter(self, node: Node, is_constant: bool) -> Node:
        inputs, self.frame_inputs = self.frame_inputs, None
        entered = self.add(
            "Enter", [node], node.shape, T=node.dtype, frame_name="loop", is_constant=is_constant
        )
        self.outside.remove(entered.name)
        self.frame_inputs = inputs
        return entered

    def enter_if_outside(self, node: Node) -> Node:
        if self.frame_inputs is None or node.name.partition(":")[0] not in self.outside:
            return node
        if node.name not in self.frame_inputs:
            self.frame_inputs[node.name] = self.enter(node, is_constant=True)
        return self.frame_inputs[node.name]

    def variable(self, value: Node) -> Node:
        variable = self.add("VariableV2", [], value.shape, dtype=FLOAT, shape=value.shape)
        self.initializers.append(self.add("Assign", [variable, value]))
        return variable

    def keep(self, number: int, make: Callable[[], np.ndarray]) -> Node:
        value = self.constant(make())
        return self.variable(value) if self.is_training else value

    def add_bias(self, x: Node, bias: Node) -> Node:
        def backward(dy: Node) -> Node:
            self.gradients[bias] = self.add("BiasAddGrad", [dy], bias.shape)
            return dy

        self.backward.append(backward)
        return self.add("BiasAdd", [x, bias], x.shape)

    def affine(self, x: Node, kernel: Node, bias: Node) -> Node:
        def backward(dy: Node) -> Node:
            self.gradients[kernel] = self.add("MatMul", [x, dy], kernel.shape, transpose_a=True)
            return self.add("MatMul", [dy, kernel], x.shape, transpose_b=True)

        self.backward.append(backward)
        return self.add_bias(x @ kernel, bias)

    def place_window(self, x: Node, size: int, stride: int) -> tuple[tuple[int, ...], dict[str, Any]]:
        margin = (size - 1) // 2
        pixels = ((side + 2 * margin - size) // stride + 1 for side in x.shape[1:3])
        settings = {
            "strides": [1, stride, stride, 1],
            "padding": "EXPLICIT",
            "explicit_paddings": [0, 0, *[margin] * 4, 0, 0],
        }
        return (x.shape[0], *pixels), settings

    def convolve(self, x: Node, kernel: Node, bias: Node, stride: int, groups: int) -> Node:
        pixels, window = self.place_window(x, kernel.shape[0], stride)

        def backward(dy: Node) -> Node:
            self.gradients[kernel] = self.add(
                "Conv2DBackpropFilter", [x, kernel.shape, dy], kernel.shape, **window
            )
            return self.add("Conv2DBackpropInput", [x.shape, kernel, dy], x.shape, **window)

        self.backward.append(backward)
        return self.add_bias(self.add("Conv2D", [x, kernel], (*pixels, kernel.shape[-1]), **window), bias)

    def max_pool(self, x: Node, size: int) -> Node:
        pixels, window = self.place_window(x, size, 2)
        window["ksize"] = [1, size, size, 1]
        y = self.add("MaxPool", [x], (*pixels, x.shape[-1]), **window)
        self.backward.append(lambda dy: self.add("MaxPoolGrad", [x, y, dy], x.shape, **window))
        return y

    def mean(self, x: Node, axes: tuple[int, ...]) -> Node:
        return self.add(
            "Mean", [x, axes], tuple(size for axis, size in enumerate(x.shape) if axis not in axes)
        )

    def reshape(self, x: Node, *shape: int) -> Node:
        self.backward.append(lambda dy: self.add("Reshape", [dy, x.shape], x.shape))
        return self.add("Reshape", [x, shape], np.broadcast_to(0, x.shape).reshape(shape).shape)

    def transpose(self, x: Node, *axes: int) -> Node:
        return self.add("Transpose", [x, axes], tuple(x.shape[axis] for axis in axes))

    def gather(self, x: Node, rows: Node) -> Node:
        return self.add(
            "Gather", [x, rows], (*rows.shape, *x.shape[1:]), T=None, Tparams=FLOAT, Tindices=INT32
        )

    def columns(self, x: Node, parts: int) -> list[Node]:
        split = self.add("Split", [1, x], (x.shape[0], x.shape[1] // parts), num_split=parts)
        return [split.output(index) for index in range(parts)]

    def apply(self, function: str, x: Node) -> Node:
        if function == "gelu":
            return x * 0.5 * (self.add("Erf", [x * 0.5**0.5], x.shape) + 1.0)
        y = self.add(FUNCTIONS[function], [x], x.shape)
        self.backward.append(lambda dy: self.add(FUNCTIONS[function] + "Grad", [dy, y], x.shape))
        return y

    def layer_norm(self, x: Node, gain: Node, shift: Node) -> Node:
        def average(rows: Node) -> Node:
            return self.add("Mean", [rows, -1], (*x.shape[:-1], 1), keep_dims=True)

        centred = x - average(x)
        variance = average(centred * centred) + 1e-6
        return centred * self.add("Rsqrt", [variance], variance.shape) * gain + shift

    def scan(self, step: Step, x: Node, state: list[Node]) -> Node:
        array = self.add("TensorArrayV3", [x.shape[0]], T=None, dtype=FLOAT, element_shape=state[0].shape)
        first = [self.constant(0), array.output(1), *state]
        array.dtype = HANDLE
        self.frame_inputs = {}
        merges = [
            self.add(
                "Merge",
                [self.enter(value, is_constant=False), Node(self, f"next_{index}", ())],
                value.shape,
                T=value.dtype,
                N=2,
            )
            for index, value in enumerate(first)
        ]
        going = self.add("LoopCond", [self.add("Less", [merges[0], x.shape[0]], T=INT32)], T=None)
        switches = [self.add("Switch", [merge, going], merge.shape, T=merge.dtype) for merge in merges]
        time, flow, *state = (switch.output(1) for switch in switches)
        state = step(self.gather(x, time), state)
        flow = self.add("TensorArrayWriteV3", [array, time, state[0], flow])
        for index, value in enumerate([self.add("AddV2", [time, 1], T=INT32), flow, *state]):
            self.add("NextIteration", [value], name=f"next_{index}", T=value.dtype)
        last_flow = self.add("Exit", [switches[1]])
        self.frame_inputs = None
        return self.add(
            "TensorArrayGatherV3",
            [array, np.arange(x.shape[0]), last_flow],
            (x.shape[0], *state[0].shape),
            T=None,
            dtype=FLOAT,
        )

    def cross_entropy(self, logits: Node) -> Node:
        rows, classes = logits.shape
        losses = self.add(
            "SparseSoftmaxCrossEntropyWithLogits", [logits, np.arange(rows) % classes], (rows,), Tlabels=INT32
        )
        self.backward.append(lambda dy: losses.output(1, logits.shape) * dy)
        return self.mean(losses, (0,))

    def descend(self, rows: int) -> list[Node]:
        """All gradients use the weights from before the step."""
        gradient = self.constant(1 / rows)
        for backward in reversed(self.backward):
            gradient = backward(gradient)
        return [
            self.add(
                "ApplyGradientDescent", [variable, LEARNING_RATE, value], after=list(self.gradients.values())
            )
            for variable, value in self.gradients.items()
        ]

    def finish(self, y: Node, effects: list[Node]) -> bytes:
        self.add("Identity", [y], name="y", after=effects)
        self.add("NoOp", [], name="init", after=self.initializers)
        return b"".join(self.nodes) + field(4, field(1, 1994))

    def placeholder(self, shape: tuple[int, ...], name: str = "x") -> Node:
        return self.add("Placeholder", [], shape, name=name, dtype=FLOAT, shape=shape)


def write_model(model: Model) -> bytes:
    graph = Graph()
    graph.is_training = model.trains
    y = model.build(graph, graph.placeholder(model.shape))
    return graph.finish(y, graph.descend(model.shape[0]) if model.trains else [])
