"""Ops that make tensors, ask for their shapes or change only their shapes."""

import math

from differential import dtypes
from differential.generators import generator
from differential.generators.movement import draw_data
from differential.graph import Fetches, Graph
from differential.parts import index_dtype, replace, spoil


@generator("Identity", "PreventGradient", "Snapshot", "StopGradient", "Rank")
def one_input(g: Graph, op: str) -> Fetches:
    return g.op(op, draw_data(g, op, g.shape()), after=g.op("NoOp"))


@generator("ToBool")
def to_bool(g: Graph, op: str) -> Fetches:
    """TensorFlow's kernel knows only these types."""
    dtype = g.choice(["float32", "float64", "int32", "int64", "int16", "int8", "uint8", "bool", "string"])
    return g.op(op, g.tensor(dtype, g.shape(0, 2), -1, 1, special=True))


@generator("PlaceholderV2")
def placeholder(g: Graph, op: str) -> Fetches:
    return g.op("Neg", g.input(g.array("float32", g.shape()), op=op))


@generator("IdentityN")
def identity_n(g: Graph, op: str) -> Fetches:
    return g.op(op, [draw_data(g, "Identity", g.shape()) for _ in range(g.integer(1, 3))])


@generator("PlaceholderWithDefault", "EnsureShape")
def declared_shape(g: Graph, op: str) -> Fetches:
    x = draw_data(g, "Identity", g.shape())
    sizes = [None if g.chance() else size for size in (spoil(g, x.shape) if op == "EnsureShape" else x.shape)]
    return g.op(op, x, shape=None if op != "EnsureShape" and g.chance(0.2) else sizes)


@generator("Shape", "ShapeN", "Size")
def sizes(g: Graph, op: str) -> Fetches:
    x = draw_data(g, op, g.shape())
    return g.op(op, [x, g.tensor(x.dtype, g.shape())] if op == "ShapeN" else x, out_type=index_dtype(g))


@generator("Reshape", weight=3)
def reshape(g: Graph, op: str) -> Fetches:
    factors = g.shape(0, 5)

    def group() -> tuple[int, ...]:
        groups = [g.integer(0, 3) for _ in factors]
        pairs = list(zip(factors, groups, strict=True))
        return tuple(
            math.prod(size for size, own in pairs if own == number) for number in sorted(set(groups))
        )

    x, shape = draw_data(g, op, group()), spoil(g, group())
    if shape and g.chance():
        shape = replace(shape, g.axis(len(shape)), -1)
    return g.op(op, x, g.parameter(shape, index_dtype(g)))


@generator("ExpandDims")
def expand_dims(g: Graph, op: str) -> Fetches:
    shape = g.shape()
    axis = len(shape) + 1 if g.invalid() else g.axis(len(shape) + 1)
    return g.op(op, draw_data(g, op, shape), g.parameter(g.choice([axis, [axis]]), index_dtype(g)))


@generator("Squeeze")
def squeeze(g: Graph, op: str) -> Fetches:
    shape = tuple(1 if g.chance() else size for size in g.shape())
    axes = [axis - len(shape) * g.chance() for axis, size in enumerate(shape) if size == 1 or g.invalid()]
    if axes and g.chance(0.7):
        return g.op(op, draw_data(g, op, shape), squeeze_dims=axes[: g.integer(1, len(axes))])
    # Without a list, the rank of the result depends on the sizes.
    return g.op(op, g.input(g.array("float32", shape), static=True))


@generator("Fill")
def fill(g: Graph, op: str) -> Fetches:
    shape = (2, -1) if g.invalid() else g.shape()
    return g.op(op, g.parameter(shape, index_dtype(g)), draw_data(g, op, ()))


@generator("BroadcastTo", weight=2)
def broadcast_to(g: Graph, op: str) -> Fetches:
    shape = g.shape()
    return g.op(op, draw_data(g, op, spoil(g, g.broadcastable(shape))), g.parameter(shape, index_dtype(g)))


@generator("BroadcastArgs", "BroadcastGradientArgs", weight=2)
def broadcast_arguments(g: Graph, op: str) -> Fetches:
    shape, dtype = g.shape(), index_dtype(g)
    return g.op(op, *(g.parameter(spoil(g, g.broadcastable(shape)), dtype) for _ in range(2)))


@generator("ConcatOffset")
def concat_offset(g: Graph, op: str) -> Fetches:
    shape, dtype = g.shape(1, 4), index_dtype(g)
    axis = g.axis(len(shape))
    shapes = [spoil(g, replace(shape, axis, g.size())) for _ in range(g.integer(2, 4))]
    return g.op(op, axis, [g.parameter(item, dtype) for item in shapes])


@generator("Range", weight=2)
def sequence(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op, "Tidx")
    delta = g.choice([1, 3, -1, -2] if dtype in dtypes.INTEGERS else [1, 0.25, -1.5, 0.1, -0.3])
    start = g.integer(0, 20) - 10
    limit = start + (-1 if g.invalid() else 1) * math.copysign(g.integer(0, 12), delta)
    # TensorFlow cannot infer the length from 16-bit constants.
    make = g.input if dtype in dtypes.HALVES else g.parameter
    return g.op(op, *(make(value, dtype) for value in (start, limit, delta)))


@generator("LinSpace")
def linear_space(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op)
    return g.op(op, g.tensor(dtype, ()), g.tensor(dtype, ()), g.parameter(g.size(), index_dtype(g)))
