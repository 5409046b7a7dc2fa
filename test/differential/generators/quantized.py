"""The eight-bit arithmetic of TensorFlow 1."""

from collections.abc import Sequence
from typing import Any

from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor


def draw_quantized(g: Graph, shape: Sequence[int], stored: str = "quint8") -> list[Tensor]:
    """A tensor and its range, which holds zero."""
    limit, reach = (2**20, 1000) if stored == "qint32" else (255, 1)
    high = g.array("float32", (), 0.5, 8) * reach
    low = -high if stored == "qint32" else g.array("float32", (), -3, 0) * g.chance(0.8)
    levels = g.array(stored[1:], shape, -limit, limit)
    x = g.op("Bitcast", g.operand(levels), type=stored)
    return [x, g.operand(low, "float32"), g.operand(high, "float32")]


def apply_to_pair(g: Graph, op: str, first: Sequence[int], second: Sequence[int], **attributes: Any) -> Any:
    (a, *range_a), (b, *range_b) = draw_quantized(g, first), draw_quantized(g, second)
    return g.op(op, a, b, *range_a, *range_b, **attributes)


@generator("QuantizedAdd", "QuantizedMul", weight=2)
def binary(g: Graph, op: str) -> Fetches:
    """The kernels broadcast only a scalar, or a vector along the last axis."""
    shape = g.shape(1, 2, empty=False)
    shapes = [shape, g.choice([shape, (), shape[-1:]])]
    return apply_to_pair(g, op, *(shapes[place] for place in g.permutation(2)))


@generator("QuantizedBiasAdd")
def bias_add(g: Graph, op: str) -> Fetches:
    shape = g.shape(2, 4, empty=False)
    return apply_to_pair(g, op, shape, shape[-1:], out_type="qint32")


@generator("QuantizedMatMul")
def matmul(g: Graph, op: str) -> Fetches:
    rows, depth, columns = (g.size(empty=False) for _ in range(3))
    flips_a, flips_b = g.chance(), g.chance()
    shapes = (depth, rows) if flips_a else (rows, depth), (columns, depth) if flips_b else (depth, columns)
    return apply_to_pair(g, op, *shapes, transpose_a=flips_a, transpose_b=flips_b)


@generator("QuantizedConv2D", "QuantizedAvgPool", "QuantizedMaxPool")
def window(g: Graph, op: str) -> Fetches:
    shape, stride = (g.integer(1, 2), g.integer(3, 6), g.integer(3, 6), g.integer(1, 4)), g.integer(1, 2)
    taps = g.integer(1, 3), g.integer(1, 3)
    attributes = {"strides": [1, stride, stride, 1], "padding": g.choice(["SAME", "VALID"])}
    x, *limits = draw_quantized(g, shape)
    if "Pool" in op:
        return g.op(op, x, *limits, ksize=[1, *taps, 1], **attributes)
    kernel = g.constant(g.array("uint8", (*taps, shape[3], g.integer(1, 4)), 0, 255), "quint8")
    return g.op(op, x, kernel, *limits, -0.7, 1.1, **attributes)


@generator("QuantizedRelu", "QuantizedRelu6", "QuantizedReshape")
def unary(g: Graph, op: str) -> Fetches:
    x, *limits = draw_quantized(g, g.shape(empty=False))
    return g.op(op, x, *([[-1]] if op == "QuantizedReshape" else []), *limits)


@generator("QuantizedConcat")
def concat(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 3, empty=False)
    parts = [draw_quantized(g, shape) for _ in range(g.integer(2, 3))]
    return g.op(op, g.integer(0, len(shape) - 1), *map(list, zip(*parts, strict=True)))


@generator("QuantizeDownAndShrinkRange", "RequantizationRange", "Requantize")
def requantize(g: Graph, op: str) -> Fetches:
    inputs = draw_quantized(g, g.shape(empty=False), "qint32")
    if op == "RequantizationRange":
        return g.op(op, *inputs)
    if op == "Requantize":
        inputs += draw_quantized(g, ())[1:]
    return g.op(op, *inputs, out_type="quint8")
