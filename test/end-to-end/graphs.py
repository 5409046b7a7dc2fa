"""Builds text GraphDefs, with each tensor's expected value beside it."""

from dataclasses import dataclass

import numpy as np

DTYPES = {"float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE", "object": "STRING"}
RESOURCE = object()


@dataclass
class Tensor:
    name: str
    value: np.ndarray

    @property
    def shape(self):
        return self.value.shape

    @property
    def rank(self):
        return self.value.ndim


@dataclass
class Shape:
    """A shape attribute. None is an unknown size."""

    sizes: tuple


def format_dtype(dtype):
    name = np.dtype(dtype).name
    return "DT_" + DTYPES.get(name, name.upper())


def format_shape(sizes):
    return " ".join(f"dim {{ size: {-1 if size is None else size} }}" for size in sizes)


def format_attribute(value):
    if isinstance(value, np.ndarray):
        content = "".join(f"\\{byte:03o}" for byte in value.tobytes())
        kind = f"dtype: {format_dtype(value.dtype)} tensor_shape {{ {format_shape(value.shape)} }}"
        return f'tensor {{ {kind} tensor_content: "{content}" }}'
    if isinstance(value, Shape):
        return f"shape {{ {format_shape(value.sizes)} }}"
    if isinstance(value, list) and value and not isinstance(value[0], int | np.integer):
        return "list { " + " ".join(map(format_attribute, value)) + " }"
    if isinstance(value, list | tuple):
        return f"list {{ i: {[int(item) for item in value]} }}"
    if isinstance(value, bool):
        return f"b: {str(value).lower()}"
    if isinstance(value, int | np.integer):
        return f"i: {value}"
    if isinstance(value, float):
        return f"f: {value}"
    if value is RESOURCE:
        return "type: DT_RESOURCE"
    if isinstance(value, str):
        return f's: "{value}"'
    return f"type: {format_dtype(value)}"


class Graph:
    def __init__(self, dtype=np.float32):
        """`dtype` is that of the outputs whose value is not given."""
        self.dtype = dtype
        self.nodes = []
        self.inputs = []

    def op(self, op, inputs, value=None, name=None, **attributes):
        """Adds a node whose first output should be `value`. Inputs that are not tensors become constants."""
        inputs = [item if isinstance(item, Tensor) else self.constant(item) for item in inputs]
        if inputs:
            attributes.setdefault("T", inputs[0].value.dtype)
        name = name or f"{op}_{len(self.nodes)}"
        fields = [f'name: "{name}" op: "{op}"', *(f'input: "{item.name}"' for item in inputs)]
        for key, setting in attributes.items():
            fields.append(f'attr {{ key: "{key}" value {{ {format_attribute(setting)} }} }}')
        self.nodes.append("node { " + " ".join(fields) + " }")
        return Tensor(name, np.zeros((), self.dtype) if value is None else np.asarray(value))

    def constant(self, value):
        """Python's integers become int32."""
        value = np.asarray(value, None if isinstance(value, np.ndarray | np.generic) else np.int32)
        self.nodes.append(
            f'node {{ name: "Const_{len(self.nodes)}" op: "Const" '
            f'attr {{ key: "dtype" value {{ {format_attribute(value.dtype)} }} }} '
            f'attr {{ key: "value" value {{ {format_attribute(value)} }} }} }}'
        )
        return Tensor(f"Const_{len(self.nodes) - 1}", value)

    def input(self, value, dynamic=(), name=None):
        """A placeholder that will be fed `value`. The graph does not know the sizes of the `dynamic` axes."""
        value = np.asarray(value)
        sizes = tuple(None if axis in dynamic else size for axis, size in enumerate(value.shape))
        self.inputs.append(self.op("Placeholder", [], value, name, dtype=value.dtype, shape=Shape(sizes)))
        return self.inputs[-1]

    def loop(self, begin, end, initial, trip):
        """Counts from `begin` to `end`, and returns the last values of the variables that start as `initial`.

        `trip(index, *variables, enter)` gives their next values. `enter` brings a tensor into the loop.
        """
        frame = f"loop_{len(self.nodes)}"

        def enter(tensor, op="Enter", dtype=None, is_constant=True):
            attributes = {"frame_name": frame, "is_constant": is_constant, "T": dtype or tensor.value.dtype}
            return self.op(op, [tensor], tensor.value, **attributes)

        merges = []
        for number, first in enumerate([begin, *initial]):
            inputs = [enter(first, is_constant=False), Tensor(f"{frame}/next_{number}", first.value)]
            merges.append(self.op("Merge", inputs, first.value, N=2))
        goes_on = self.op("LoopCond", [self.op("Less", [merges[0], enter(end)], np.True_)], np.True_)
        switches = [self.op("Switch", [merge, goes_on], merge.value) for merge in merges]
        index, *variables = (Tensor(f"{switch.name}:1", switch.value) for switch in switches)
        later = self.op("AddV2", [index, enter(self.constant(1))], index.value)
        for number, value in enumerate([later, *trip(index, *variables, enter)]):
            self.op("NextIteration", [value], value.value, f"{frame}/next_{number}")
        return [self.op("Exit", [switch], switch.value) for switch in switches[1:]]

    def write(self, path):
        path.write_text("\n".join([*self.nodes, "versions { producer: 1994 }\n"]))
        return path
