"""Tensor lists, optionals, TensorArrays and stacks, each through a short history of changes."""

from typing import Any

import numpy as np

from differential import dtypes
from differential.draws import Shape
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor
from differential.parts import draw_indices, index_dtype

# The kernels that stack or fill in zeros take fewer types than those that only hold tensors.
ELEMENTS = (
    "float32",
    "float64",
    "float16",
    "bfloat16",
    "int32",
    "int64",
    "uint8",
    "bool",
    "string",
    "complex64",
)


class TensorList:
    """It follows the list's length, so that most indices can be valid."""

    def __init__(self, g: Graph, op: str) -> None:
        self.g = g
        self.dtype = g.choice(ELEMENTS)
        self.item = g.shape(1 if op == "TensorListSplit" else 0, 2, empty=False)
        self.length = g.integer(1, 4)
        self.handle = self._create(op)

    def _create(self, op: str) -> Any:
        g, shape = self.g, self.g.constant(self.item, index_dtype(self.g))
        if op == "EmptyTensorList":
            self.length = 0
            return g.op(op, shape, g.parameter(g.choice([-1, 2, 5])), element_dtype=self.dtype)
        if op == "TensorListReserve":
            return g.op(op, shape, g.parameter(self.length), element_dtype=self.dtype)
        if op == "TensorListFromTensor":
            return g.op(op, self.draw_rows(self.length), shape)
        if op == "TensorListSplit":
            rows = g.tensor(self.dtype, (self.length * self.item[0] + g.invalid(), *self.item[1:]))
            return g.op(op, rows, shape, g.operand([self.item[0]] * self.length, "int64"))
        inputs = [self.draw_rows(self.length), g.operand(g.rng.permutation(self.length), "int32"), shape]
        if op == "TensorListScatterV2":
            self.length += g.integer(0, 2)
            inputs.append(g.parameter(self.length))
        return g.op(op, *inputs)

    def draw_rows(self, count: int) -> Tensor:
        return self.g.tensor(self.dtype, (count, *self.item))

    def draw_index(self) -> Tensor:
        return self.g.parameter(draw_indices(self.g, (), self.length))

    def get_shape(self) -> Tensor:
        return self.g.constant(self.item if self.g.chance() else -1, "int32")

    def change(self) -> list[Tensor]:
        """Returns what the change gives besides the list."""
        g = self.g
        kind = g.choice(["push", "resize", "set", "pop", "scatter", "add"]) if self.length else "push"
        if kind == "push":
            self.length += 1
            self.handle = g.op("TensorListPushBack", self.handle, g.tensor(self.dtype, self.item))
        elif kind == "resize":
            self.length = g.integer(0, 5)
            self.handle = g.op("TensorListResize", self.handle, g.parameter(self.length))
        elif kind == "set":
            self.handle = g.op(
                "TensorListSetItem", self.handle, self.draw_index(), g.tensor(self.dtype, self.item)
            )
        elif kind == "pop":
            self.length -= 1
            self.handle, item = g.op(
                "TensorListPopBack", self.handle, self.get_shape(), element_dtype=self.dtype
            )
            return [item]
        elif kind == "scatter":
            indices = g.operand(g.rng.permutation(self.length + 1)[:2], "int32")
            self.length = max(self.length, int(indices.value.max()) + 1)
            self.handle = g.op("TensorListScatterIntoExistingList", self.handle, self.draw_rows(2), indices)
        elif self.dtype in dtypes.FLOATS:
            self.handle = g.op("AddN", [self.handle, g.op("ZerosLike", self.handle), self.handle])
        return []

    def read(self, op: str) -> Any:
        g, typed = self.g, {"element_dtype": self.dtype}
        if op == "TensorListGetItem":
            return g.op(op, self.handle, self.draw_index(), self.get_shape(), **typed)
        if op == "TensorListGather":
            # TensorFlow does not check for a negative index.
            indices = np.abs(draw_indices(g, [g.size(large=False)], self.length))
            return g.op(op, self.handle, g.operand(indices), self.get_shape(), **typed)
        if op == "TensorListElementShape":
            return g.op(op, self.handle, shape_type=index_dtype(g))
        if op == "TensorListConcat" and self.item:
            return g.op(op, self.handle, element_shape=self.item, **typed)
        if op == "TensorListConcatV2" and self.item:
            return g.op(op, self.handle, g.constant(self.item), g.constant([], "int64"), **typed)
        count = self.length + g.invalid() if g.chance() else -1
        return g.op("TensorListStack", self.handle, self.get_shape(), num_elements=count, **typed)


LIST_SOURCES = (
    *("TensorListFromTensor", "TensorListReserve", "EmptyTensorList", "TensorListScatter"),
    *("TensorListScatterV2", "TensorListSplit"),
)


@generator(
    *("TensorListConcatV2", "TensorListElementShape", "TensorListGather"),
    *("TensorListGetItem", "TensorListStack"),
    weight=3,
)
def tensor_list(g: Graph, op: str) -> Fetches:
    items = TensorList(g, g.choice(LIST_SOURCES))
    first = items.handle
    given = [items.change() for _ in range(g.integer(0, 3))]
    # A list is a value, so the first one must not have changed.
    return given, items.read(op), [g.op("TensorListLength", handle) for handle in (first, items.handle)]


@generator("TensorListConcat")
def full_list(g: Graph, op: str) -> Fetches:
    """TensorFlow's first version cannot take an item that has not been written."""
    return TensorList(g, g.choice(["TensorListSplit", "TensorListFromTensor", "TensorListScatter"])).read(op)


@generator("OptionalFromValue")
def optional(g: Graph, op: str) -> Fetches:
    parts = [g.tensor(g.choice(ELEMENTS), g.shape()) for _ in range(g.integer(1, 3))]
    holder = g.op(op, parts)
    types, shapes = [part.dtype for part in parts], [part.shape for part in parts]
    values = g.op("OptionalGetValue", holder, output_types=types, output_shapes=shapes)
    return values, [g.op("OptionalHasValue", item) for item in (holder, g.op("OptionalNone"))]


def fill_array(g: Graph, handle: Tensor, flow: Any, dtype: str, item: Shape, count: int) -> Any:
    """Returns the flow. Rarely, an index is written twice or is out of range."""
    order = g.rng.permutation(count)
    if g.invalid():
        order[0] = g.choice([order[-1], count])
    way = g.choice(["write", "scatter", "split"] if item else ["write", "scatter"])
    if way == "scatter":
        return g.op(
            "TensorArrayScatterV3", handle, g.operand(order, "int32"), g.tensor(dtype, (count, *item)), flow
        )
    if way == "split":
        rows = g.tensor(dtype, (count * item[0], *item[1:]))
        return g.op("TensorArraySplitV3", handle, rows, g.operand([item[0]] * count, "int64"), flow)
    for index in order:
        flow = g.op("TensorArrayWriteV3", handle, g.parameter(index, "int32"), g.tensor(dtype, item), flow)
    return flow


@generator("TensorArrayConcatV3", "TensorArrayGatherV3", "TensorArrayGradV3", "TensorArrayReadV3", weight=2)
def tensor_array(g: Graph, op: str) -> Fetches:
    dtype = "float32" if op == "TensorArrayGradV3" else g.choice(ELEMENTS)
    item, count, grows = g.shape(op == "TensorArrayConcatV3", 2, empty=False), g.integer(1, 4), g.chance()
    handle, flow = g.op(
        "TensorArrayV3",
        g.parameter(g.integer(0, count) if grows else count),
        dtype=dtype,
        element_shape=item if g.chance() else None,
        dynamic_size=grows,
        clear_after_read=g.chance(0.3),
        identical_element_shapes=g.chance(),
    )
    flow = fill_array(g, handle, flow, dtype, item, count)
    size = g.op("TensorArraySizeV3", handle, flow)
    if op == "TensorArrayGradV3":
        # A gradient adds up what is written twice, and gives zeros for what is not written.
        handle, flow = g.op(op, handle, flow, source="gradients", after=size)
        for _ in range(g.integer(1, 3)):
            flow = g.op("TensorArrayWriteV3", handle, g.integer(0, count - 1), g.tensor(dtype, item), flow)
        return g.op("TensorArrayGatherV3", handle, list(range(count)), flow, dtype=dtype)
    if op == "TensorArrayConcatV3":
        values = g.op(op, handle, flow, dtype=dtype)
    else:
        indices = draw_indices(g, () if op == "TensorArrayReadV3" else [g.integer(1, 2)], count)
        values = g.op(op, handle, g.operand(indices), flow, dtype=dtype)
    return size, values, g.op("TensorArrayCloseV3", handle, after=[size, values])


@generator("StackV2", weight=2)
def stack(g: Graph, op: str) -> Fetches:
    dtype, rank, count = g.choice(ELEMENTS), g.integer(0, 2), g.integer(1, 3)
    handle = g.op(op, g.parameter(g.choice([-1, 3, 2])), elem_type=dtype)
    results: list[Tensor] = []
    for _ in range(count):
        results.append(g.op("StackPushV2", handle, g.tensor(dtype, g.shape(rank, rank)), after=results[-1:]))
    for _ in range(count + g.invalid()):
        results.append(g.op("StackPopV2", handle, elem_type=dtype, after=results[-1]))
    return results, g.op("StackCloseV2", handle, after=results[-1])
