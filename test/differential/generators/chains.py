"""Short graphs of several ops, which reach fusion, folding and the planning of memory.

The values stay moderate and no step jumps, so rounding errors stay small.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from differential import dtypes
from differential.draws import Shape
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor
from differential.parts import draw_axes, draw_indices, draw_slice, replace

Link = tuple[Tensor, Shape]
Step = Callable[[Graph, Tensor, Shape], Link]


def apply_function(g: Graph, x: Tensor, shape: Shape) -> Link:
    smooth = ["Tanh", "Sigmoid", "Sin", "Erf", "Softplus", "Elu"] if x.dtype in dtypes.FLOATS else ["Invert"]
    return g.op(g.choice(["Neg", "Abs", "Relu", "Relu6", *smooth]), x), shape


def combine(g: Graph, x: Tensor, shape: Shape) -> Link:
    if g.chance(0.3):
        other = g.constant(g.array(x.dtype, g.broadcastable(shape), -2, 2), x.dtype)
    else:
        other = g.tensor(x.dtype, g.broadcastable(shape), -2, 2)
    inputs = [other, x] if g.chance() else [x, other]
    return g.op(g.choice(["AddV2", "Mul", "Sub", "Maximum", "Minimum"]), *inputs), shape


def reduce(g: Graph, x: Tensor, shape: Shape) -> Link:
    axes = [axis % len(shape) for axis in draw_axes(g, len(shape)) if shape[axis] > 0]
    op, keeps = g.choice(["Max", "Min", "Mean" if x.dtype in dtypes.FLOATS else "Sum"]), g.chance()
    result = g.op(op, x, g.constant(axes), keep_dims=keeps)
    if keeps and g.chance():
        return g.op("Sub", x, result), shape
    return result, tuple(
        1 if axis in axes else size for axis, size in enumerate(shape) if keeps or axis not in axes
    )


def transpose(g: Graph, x: Tensor, shape: Shape) -> Link:
    order = g.permutation(len(shape))
    return g.op("Transpose", x, g.constant(order)), tuple(shape[axis] for axis in order)


def merge_axes(g: Graph, x: Tensor, shape: Shape) -> Link:
    """The new shape is computed from the old one, as a Keras layer does it."""
    kept = g.integer(0, len(shape))
    sizes = g.op("Shape", x)
    rest = g.op("Prod", g.op("Slice", sizes, [kept], [-1]), 0, keep_dims=True)
    target = g.op("ConcatV2", [g.op("Slice", sizes, [0], [kept]), rest], 0)
    return g.op("Reshape", x, target), (*shape[:kept], math.prod(shape[kept:]))


def take_slice(g: Graph, x: Tensor, shape: Shape) -> Link:
    bounds, masks, result = draw_slice(g, shape)
    return (g.op("StridedSlice", x, *bounds, **masks), result) if 0 not in result else (x, shape)


def pad(g: Graph, x: Tensor, shape: Shape) -> Link:
    margins = [[g.integer(0, 2), g.integer(0, 2)] for _ in shape]
    return g.op("Pad", x, margins), tuple(np.add(shape, np.sum(margins, 1)).tolist())


def concatenate(g: Graph, x: Tensor, shape: Shape) -> Link:
    axis, size = g.axis(len(shape)), g.size()
    other = g.tensor(x.dtype, replace(shape, axis, size))
    return g.op("ConcatV2", [x, other, g.op("Neg", x)], axis), replace(shape, axis, 2 * shape[axis] + size)


def gather(g: Graph, x: Tensor, shape: Shape) -> Link:
    axis = g.axis(len(shape))
    count = g.size() if shape[axis] else 0
    indices = g.operand(draw_indices(g, [count], shape[axis], spoils=False))
    return g.op("GatherV2", x, indices, axis), replace(shape, axis, count)


def tile(g: Graph, x: Tensor, shape: Shape) -> Link:
    multiples = replace([1] * len(shape), g.axis(len(shape)), g.integer(2, 3))
    return g.op("Tile", x, multiples), tuple(np.multiply(shape, multiples).tolist())


def reverse(g: Graph, x: Tensor, shape: Shape) -> Link:
    return g.op("ReverseV2", x, g.constant(draw_axes(g, len(shape)))), shape


def draw_weights(g: Graph, dtype: str, shape: Shape) -> Tensor:
    limit = 2 / math.sqrt(max(math.prod(shape[:-1]), 1)) if dtype in dtypes.FLOATS else 2
    weights = g.array(dtype, shape, -limit, limit)
    return g.input(weights, dtype, static=True) if g.chance(0.3) else g.constant(weights, dtype)


def multiply_matrices(g: Graph, x: Tensor, shape: Shape) -> Link:
    if len(shape) == 1:
        x, shape = g.op("ExpandDims", x, 0), (1, *shape)
    columns = g.size()
    return g.op("BatchMatMulV2", x, draw_weights(g, x.dtype, (shape[-1], columns))), (*shape[:-1], columns)


def normalize(g: Graph, x: Tensor, shape: Shape) -> Link:
    return (g.op(g.choice(["Softmax", "LogSoftmax"]), x) if x.dtype in dtypes.FLOATS else x), shape


STEPS: list[Step] = [
    *(
        apply_function,
        combine,
        apply_function,
        combine,
        reduce,
        reduce,
        transpose,
        merge_axes,
        take_slice,
        pad,
    ),
    *(concatenate, gather, tile, reverse, multiply_matrices, normalize),
]


def extend(g: Graph, link: Link, steps: list[Step], count: int) -> list[Tensor]:
    """Returns the last tensor and some earlier ones. A step may take up an earlier one again."""
    links = [link]
    for _ in range(count):
        x, shape = links[-1]
        if not shape:
            x, shape = g.op("ExpandDims", x, 0), (1,)
        grows_too_far = math.prod(shape) > 20000 or len(shape) > 5
        x, shape = (reduce if grows_too_far else g.choice(steps))(g, x, shape)
        alike = [earlier for earlier, its_shape in links if its_shape == shape]
        links.append((g.op("AddV2", x, g.choice(alike)) if alike and g.chance(0.2) else x, shape))
        if grows_too_far and convolve in steps:
            break  # What is left is no image.
    return [x for x, _ in links[1:-1] if g.chance(0.15)] + [links[-1][0]]


@generator("Chain", weight=60)
def mixed(g: Graph, op: str) -> Fetches:
    dtype, shape = g.choice(["float32", "float32", "float32", "float64", "int32", "int64"]), g.shape(1, 4)
    g.tolerate(10)
    return extend(g, (g.input(g.array(dtype, shape), dtype), shape), STEPS, g.integer(2, 6))


def convolve(g: Graph, x: Tensor, shape: Shape) -> Link:
    op, taps, stride = g.choice(["Conv2D", "DepthwiseConv2dNative"]), g.choice([1, 3, 2]), g.integer(1, 2)
    last = g.size(empty=False) if op == "Conv2D" else 1
    weights = draw_weights(g, x.dtype, (taps, taps, shape[3], last))
    x = g.op(op, x, weights, strides=[1, stride, stride, 1], padding="SAME")
    return x, (shape[0], -(-shape[1] // stride), -(-shape[2] // stride), last if op == "Conv2D" else shape[3])


def pad_image(g: Graph, x: Tensor, shape: Shape) -> Link:
    low, high = g.integer(0, 2), g.integer(0, 2)
    x = g.op("Pad", x, [[0, 0], [low, high], [high, low], [0, 0]])
    return convolve(g, x, (shape[0], shape[1] + low + high, shape[2] + low + high, shape[3]))


def normalize_batch(g: Graph, x: Tensor, shape: Shape) -> Link:
    parameters = [g.constant(g.array(x.dtype, shape[3:], 0.5, 1.5)) for _ in range(4)]
    if g.chance():
        return g.op("BiasAdd", x, parameters[0]), shape
    return g.op("FusedBatchNormV3", x, *parameters, is_training=False)[0], shape


def pool(g: Graph, x: Tensor, shape: Shape) -> Link:
    window: dict[str, Any] = {"ksize": [1, g.integer(1, 3), g.integer(1, 3), 1], "strides": [1, 1, 1, 1]}
    return g.op(g.choice(["MaxPool", "AvgPool"]), x, padding="SAME", **window), shape


@generator("Chain", weight=15)
def image_layers(g: Graph, op: str) -> Fetches:
    shape = (g.integer(1, 2), g.integer(1, 10), g.integer(1, 16), g.size(empty=False))
    steps: list[Step] = [convolve, convolve, normalize_batch, apply_function, combine, pad_image, pool]
    g.tolerate(10)
    return extend(g, convolve(g, g.input(g.array("float32", shape)), shape), steps, g.integer(1, 4))


def convert(g: Graph, x: Tensor, shape: Shape) -> Link:
    """There and back again, so that one kernel holds vectors of several widths."""
    other = g.choice(
        ["int8", "uint8", "int16", "int64", "uint32", "bool", "float32", "float16", "bfloat16", "float64"]
    )
    small = g.op("BitwiseAnd", x, 63) if other in dtypes.FLOATS else x
    return g.op("Cast", g.op("Cast", small, DstT=other), DstT=x.dtype), shape


def choose(g: Graph, x: Tensor, shape: Shape) -> Link:
    other = g.tensor(x.dtype, g.broadcastable(shape))
    condition = g.op(g.choice(["Less", "Equal", "GreaterEqual"]), x, other)
    return g.op("SelectV2", condition, g.op("Invert", x), other), shape


def accumulate(g: Graph, x: Tensor, shape: Shape) -> Link:
    return g.op("Cumsum", x, g.axis(len(shape)), exclusive=g.chance(), reverse=g.chance()), shape


@generator("Chain", weight=20)
def integers(g: Graph, op: str) -> Fetches:
    dtype, shape = g.choice(dtypes.SIGNED), g.shape(1, 4)
    steps: list[Step] = [
        convert,
        choose,
        convert,
        combine,
        accumulate,
        reduce,
        transpose,
        take_slice,
        pad,
        gather,
    ]
    return extend(g, (g.input(g.array(dtype, shape, -100, 100), dtype), shape), steps, g.integer(2, 6))


@generator("Chain", weight=8)
def large(g: Graph, op: str) -> Fetches:
    """Large enough for several threads, and for many tiles with a ragged edge."""
    shape: Shape = (g.integer(1, 3), g.integer(50, 300), g.integer(50, 600))

    def dense(g: Graph, x: Tensor, shape: Shape) -> Link:
        columns = g.integer(1, 150)
        weights = g.input(g.array("float32", (shape[-1], columns), -0.1, 0.1))
        return g.op("BatchMatMulV2", x, weights), (*shape[:-1], columns)

    x = g.input(g.array("float32", shape))
    for _ in range(g.integer(1, 3)):
        x, shape = g.choice([dense, apply_function, transpose, normalize, reverse])(g, x, shape)
    g.tolerate(10)
    return reduce(g, x, shape)[0] if g.chance() else x
