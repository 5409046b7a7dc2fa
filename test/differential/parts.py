"""Pieces of graphs that the generators of several families need."""

from collections.abc import Sequence
from typing import Any

from differential import dtypes
from differential.draws import Shape
from differential.dtypes import Array
from differential.graph import Graph, Tensor


def index_dtype(g: Graph) -> str:
    return g.choice(dtypes.INDICES)


def replace(shape: Sequence[int], axis: int, size: int) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def spoil(g: Graph, shape: Sequence[int]) -> Shape:
    """The shape, or rarely one with a wrong size. Kernels differ in whether they check an empty tensor."""
    if not shape or 0 in shape or not g.invalid():
        return tuple(shape)
    axis = g.integer(0, len(shape) - 1)
    return replace(shape, axis, shape[axis] + 1)


def draw_indices(g: Graph, shape: Sequence[int], size: int, spoils: bool = True) -> Array:
    """Indices into an axis, of which one is rarely out of range."""
    indices = g.array("int32", shape, 0, max(size - 1, 0))
    if spoils and indices.size and g.invalid():
        indices.flat[g.rng.integers(indices.size)] = g.choice([size, -1, size + 1000])
    return indices


def draw_axes(g: Graph, rank: int) -> list[int]:
    """Some distinct axes, in any order."""
    return [axis - rank * g.chance(0.3) for axis in g.permutation(rank)[: g.integer(0, rank)]]


def draw_slice(g: Graph, shape: Shape) -> tuple[list[Tensor], dict[str, Any], Shape]:
    """The inputs and the masks of a strided slice, and the shape of its result."""
    masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
    items: list[tuple[int, int, int]] = []
    result: list[int] = []
    rest = list(shape)
    while not items or (rest and not g.chance(0.15)):
        kind = g.choice(["range"] * 5 + ["index", "index", "new axis", "ellipsis"]) if rest else "new axis"
        bit = 1 << len(items)
        item = (0, 0, 1)
        if kind == "new axis":
            masks["new_axis_mask"] |= bit
            result.append(1)
        elif kind == "ellipsis" and not masks["ellipsis_mask"]:
            masks["ellipsis_mask"] = bit
            for _ in range(g.integer(0, len(rest))):
                result.append(rest.pop(0))
        elif kind == "index" and rest[0] > 0:
            masks["shrink_axis_mask"] |= bit
            size = rest.pop(0)
            index = size if g.invalid() else g.axis(size)
            item = (index, index + 1, 1)
        else:
            size = rest.pop(0)
            stride = g.choice([1, 1, -1, 2, -2, 3, 17])
            ends = sorted(g.integer(0, size + 1) for _ in range(2))[:: 1 if stride > 0 else -1]
            begin, end = (place - size * g.chance(0.2) for place in ends)
            opens_begin, opens_end = g.chance(), g.chance()
            masks["begin_mask"] |= bit * opens_begin
            masks["end_mask"] |= bit * opens_end
            item = (begin, end, stride)
            result.append(
                len(range(size)[None if opens_begin else begin : None if opens_end else end : stride])
            )
        items.append(item)
    # Whatever follows an ellipsis counts from the last axis, so all axes must then be named.
    for _ in rest if masks["ellipsis_mask"] else []:
        masks["begin_mask"] |= 1 << len(items)
        masks["end_mask"] |= 1 << len(items)
        items.append((0, 0, 1))
    dtype = index_dtype(g)
    begins, ends_, strides = zip(*items, strict=True)
    inputs = [g.parameter(begins, dtype), g.parameter(ends_, dtype), g.constant(strides, dtype)]
    return inputs, masks, (*result, *rest)


class Variable:
    """A ref or a resource variable, which a call of its own gives its first value."""

    def __init__(self, g: Graph, is_resource: bool, dtype: str, value: Array, assigns: bool = True) -> None:
        self._graph = g
        self.is_resource = is_resource
        self.dtype = dtype
        first = g.operand(value, dtype)
        if is_resource:
            self.handle = g.op("VarHandleOp", dtype=dtype, shape=value.shape, shared_name=first.name[:-2])
        else:
            self.handle = g.op(g.choice(["VariableV2", "Variable"]), dtype=dtype, shape=value.shape)
        if assigns:
            g.call(g.op("AssignVariableOp" if is_resource else "Assign", self.handle, first))

    def read(self, after: Any = ()) -> Any:
        if self.is_resource:
            return self._graph.op("ReadVariableOp", self.handle, dtype=self.dtype, after=after)
        return self._graph.op("Identity", self.handle, after=after)
