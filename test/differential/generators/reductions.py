"""Ops that combine elements along axes."""

from differential import dtypes
from differential.generators import generator
from differential.graph import Fetches, Graph
from differential.parts import draw_axes, index_dtype


@generator("All", "Any", "EuclideanNorm", "Max", "Mean", "Min", "Prod", "Sum", weight=3)
def reduction(g: Graph, op: str) -> Fetches:
    dtype = "bool" if op in ("All", "Any") else g.dtype(op)
    # The mean of nothing is a NaN, but TensorFlow's is 0 for complex numbers.
    shape = g.shape(empty=op != "Mean" or dtype not in dtypes.COMPLEX)
    axes = [len(shape)] if g.invalid() else draw_axes(g, len(shape))
    if op == "Prod" and dtype not in dtypes.INTEGERS:
        x = g.tensor(dtype, shape, *((0.6, 0.8) if dtype in dtypes.COMPLEX else (0.8, 1.2)))
        g.tolerate(10)
    else:
        x = g.tensor(dtype, shape, special=op in ("Max", "Min") and g.chance())
        g.tolerate(4)
    g.widen_reference()
    listed = axes[0] if len(axes) == 1 and g.chance() else axes
    return g.op(op, x, g.parameter(listed, index_dtype(g)), keep_dims=g.chance())


@generator("ArgMax", "ArgMin", weight=2)
def position_of_extreme(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape(1, 4)
    x = g.tensor(dtype, shape, special=g.chance())
    axis = g.parameter(g.axis(len(shape)), index_dtype(g))
    return g.op(op, x, axis, output_type=g.dtype(op, "output_type"))


@generator("Cumprod", "Cumsum", weight=2)
def cumulative(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape(1, 4)
    x = g.tensor(
        dtype, shape, *((-1.3, 1.3) if op == "Cumprod" and dtype not in dtypes.INTEGERS else (-4, 4))
    )
    g.widen_reference()
    return g.op(
        op, x, g.parameter(g.axis(len(shape)), index_dtype(g)), exclusive=g.chance(), reverse=g.chance()
    )


@generator("L2Loss")
def l2_loss(g: Graph, op: str) -> Fetches:
    g.widen_reference()
    return g.op(op, g.tensor(g.dtype(op), g.shape(), -1, 1))
