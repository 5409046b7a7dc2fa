"""The older versions of TensorArrays and stacks, and the rarer ops on lists."""

from typing import Any

from differential.generators import generator
from differential.generators.containers import ELEMENTS
from differential.graph import Fetches, Graph, Tensor
from differential.parts import draw_indices


def fill(g: Graph, version: str, handle: Tensor, dtype: str, shape: tuple[int, ...]) -> Any:
    """Writes the rows of a tensor of `shape`, and returns the flow."""
    way = g.choice(["Write", "Scatter", "Split", "Write" if version else "Unpack"])
    op, order = f"TensorArray{way}{version}", g.rng.permutation(shape[0])
    if way == "Scatter":
        return g.op(op, handle, g.operand(order, "int32"), g.tensor(dtype, shape), 0.0)
    if way == "Split":
        rows = g.tensor(dtype, (shape[0] * shape[1], *shape[2:]))
        return g.op(op, handle, rows, g.operand([shape[1]] * shape[0], "int64"), 0.0)
    if way == "Unpack":
        return g.op(op, handle, g.tensor(dtype, shape), 0.0)
    flow: Any = 0.0
    for index in order:
        flow = g.op(op, handle, g.parameter(index, "int32"), g.tensor(dtype, shape[1:]), flow)
    return flow


@generator(
    *(f"TensorArray{way}{version}" for way in ("Concat", "Gather", "Grad", "Read") for version in ("", "V2")),
    "TensorArrayPack",
)
def tensor_array(g: Graph, op: str) -> Fetches:
    version = "V2" if op.endswith("V2") else ""
    dtype = "float32" if "Grad" in op else g.choice(ELEMENTS)
    shape = (g.integer(1, 4), *g.shape(1, 2, empty=False))
    handle = g.op("TensorArray" + version, g.parameter(shape[0]), dtype=dtype, clear_after_read=False)
    flow = fill(g, version, handle, dtype, shape)
    size = g.op("TensorArraySize" + version, handle, flow)
    if "Grad" in op:
        gradient = g.op(op, handle, flow, source="gradients")
        for _ in range(2):
            flow = g.op("TensorArrayWrite" + version, gradient, 0, g.tensor(dtype, shape[1:]), flow)
        return g.op("TensorArrayGather" + version, gradient, list(range(shape[0])), flow, dtype=dtype)
    indices: list[tuple[int, ...]] = [()] if "Read" in op else [(2,)] if "Gather" in op else []
    values = g.op(
        op, handle, *(g.operand(draw_indices(g, sizes, shape[0])) for sizes in indices), flow, dtype=dtype
    )
    return size, values, g.op("TensorArrayClose" + version, handle, after=[size, values])


@generator("TensorArrayGradWithShape")
def gradient_with_shape(g: Graph, op: str) -> Fetches:
    shape, leading = (g.integer(1, 4), *g.shape(1, 2, empty=False)), g.shape(0, 2, empty=False)
    handle, _ = g.op("TensorArrayV3", shape[0], dtype="float32")
    flow = fill(g, "V3", handle, "float32", shape)
    gradient, flow = g.op(op, handle, flow, g.parameter(leading, "int32"), source="gradients")
    flow = g.op("TensorArrayWriteV3", gradient, 0, g.tensor("float32", (*leading, *shape[1:])), flow)
    return g.op("TensorArrayGatherV3", gradient, list(range(shape[0])), flow, dtype="float32")


@generator("Stack")
def stack(g: Graph, op: str) -> Fetches:
    dtype, rank, count = g.choice(ELEMENTS), g.integer(0, 2), g.integer(1, 3)
    handle = g.op(op, elem_type=dtype)
    results: list[Tensor] = []
    for _ in range(count):
        results.append(g.op("StackPush", handle, g.tensor(dtype, g.shape(rank, rank)), after=results[-1:]))
    for _ in range(count + g.invalid()):
        results.append(g.op("StackPop", handle, elem_type=dtype, after=results[-1]))
    return results, g.op("StackClose", handle, after=results[-1])


@generator("TensorListConcatLists")
def concat_lists(g: Graph, op: str) -> Fetches:
    dtype, item = g.choice(ELEMENTS), g.shape(0, 2, empty=False)
    shape = g.constant(item, "int32")
    lists = [g.op("TensorListFromTensor", g.tensor(dtype, (g.size(), *item)), shape) for _ in range(2)]
    return g.op("TensorListStack", g.op(op, *lists, element_dtype=dtype), shape, element_dtype=dtype)
