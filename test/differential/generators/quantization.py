"""Quantisation, and the ops that TensorFlow's graph optimiser fuses."""

from typing import Any

import numpy as np

from differential import dtypes
from differential.draws import Shape
from differential.dtypes import Array
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor

ACTIVATIONS = ["Relu", "Relu6", "Elu", "LeakyRelu"]


def draw_range(g: Graph, shape: Shape, dtype: str = "float32") -> list[Tensor]:
    """It need not hold zero."""
    low = g.array(dtype, shape, -3, 0.5)
    return [g.operand(low, dtype), g.operand(low + g.array(dtype, shape, 1, 5), dtype)]


def draw_axis(g: Graph, shape: Shape) -> tuple[int, Shape]:
    """The axis along which a range varies, and the shape of its limits."""
    axis = g.integer(-1, len(shape) - 1)
    return axis, shape[axis : axis + 1] if axis >= 0 else ()


@generator(*(f"FakeQuantWithMinMax{kind}Gradient" for kind in ("Args", "Vars", "VarsPerChannel")))
def fake_quant_gradient(g: Graph, op: str) -> Fetches:
    shape = g.shape("PerChannel" in op, 4, empty=False)
    inputs = [g.tensor("float32", shape), g.tensor("float32", shape)]
    attributes: dict[str, Any] = {"num_bits": g.choice([8, 2, 5, 16]), "narrow_range": g.chance()}
    if "Args" in op:
        return g.op(op, *inputs, min=-g.integer(0, 9) / 3.1, max=g.integer(1, 9) / 2.9, **attributes)
    limits = shape[-1:] if "PerChannel" in op else ()
    unset = [g.tensor("float32", limits, 0, 0)] * 2
    return g.op(op, *inputs, *(unset if g.chance(0.1) else draw_range(g, limits)), **attributes)


@generator(*("QuantizeAndDequantize" + version for version in ("", "V2", "V3", "V4")), weight=2)
def round_trip(g: Graph, op: str) -> Fetches:
    dtype, shape, bits = g.dtype(op), g.shape(op.endswith("V3"), 4, empty=False), g.choice([8, 2, 4])
    g.widen_reference()
    x = g.tensor(dtype, shape)
    attributes: dict[str, Any] = {"signed_input": g.chance(), "range_given": g.chance()}
    if op == "QuantizeAndDequantize":
        return g.op(op, x, num_bits=bits, input_min=-g.integer(0, 3), input_max=g.integer(1, 3), **attributes)
    # TensorFlow 2.18 takes a given range for each channel only in the third version.
    axis, limits = draw_axis(g, shape if op.endswith("V3") or not attributes["range_given"] else ())
    attributes |= {"axis": axis, "narrow_range": g.chance()}
    if op.endswith("V3"):
        return g.op(op, x, *draw_range(g, limits, dtype), g.parameter(bits), **attributes)
    rounding = g.choice(["HALF_TO_EVEN", "HALF_UP"])
    return g.op(op, x, *draw_range(g, limits, dtype), num_bits=bits, round_mode=rounding, **attributes)


@generator("QuantizeAndDequantizeV4Grad")
def round_trip_gradient(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape(empty=False)
    axis, limits = draw_axis(g, shape)
    return g.op(op, g.tensor(dtype, shape), g.tensor(dtype, shape), *draw_range(g, limits, dtype), axis=axis)


def agree_as_floats(actual: list[Array], expected: list[Array]) -> None:
    """A level of 32 bits is computed in float32, so its last 8 bits are rounding errors."""
    # At the top of the range TensorFlow converts a float that does not fit, which is undefined.
    fits = (actual[0] < 2**31 - 256) | (expected[0] != -(2**31))
    np.testing.assert_allclose(actual[0][fits], expected[0][fits].astype(float), rtol=0, atol=256)
    np.testing.assert_allclose(actual[1:], expected[1:], rtol=1e-5)


@generator("QuantizeV2", "Dequantize", weight=4)
def quantize(g: Graph, op: str) -> Fetches:
    shape, mode = g.shape(empty=False), g.choice(["MIN_COMBINED", "MIN_FIRST", "SCALED"])
    axis, limits = (-1, ()) if mode == "MIN_FIRST" else draw_axis(g, shape)
    attributes: dict[str, Any] = {"mode": mode, "axis": axis, "narrow_range": g.chance()}
    stored = g.choice(dtypes.QUANTIZED)
    if op == "Dequantize":
        result = g.choice(["float32", "bfloat16"]) if mode == "MIN_COMBINED" else "float32"
        # TensorFlow's largest qint32 wraps around, so the integers stay well below that.
        limit = 2 ** (min(dtypes.get_storage(stored).itemsize * 8, 30))
        levels = g.constant(g.array(stored[1:], shape, -limit, limit), stored)
        return g.op(op, levels, *draw_range(g, limits), dtype=result, **attributes)
    if mode == "SCALED":
        attributes["round_mode"] = g.choice(["HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"])
    if stored == "qint32":
        g.compare_with(agree_as_floats)
    # Whether there is a single channel decides the rank of the limits.
    x = g.input(g.array("float32", shape), static=limits == (1,))
    return g.op(op, x, *draw_range(g, limits), T=stored, **attributes)


def draw_epilogue(
    g: Graph, channels: int, activations: list[str], normalizes: bool
) -> tuple[list[Tensor], dict[str, Any]]:
    """The arguments and the attributes of a fused contraction."""
    first = "FusedBatchNorm" if normalizes else "BiasAdd"
    arguments = [g.tensor("float32", [channels], 0.5, 2) for _ in range(4 if normalizes else 1)]
    fused_ops = [first, g.choice(activations)] if g.chance(0.8) else [first]
    return arguments, {
        "fused_ops": fused_ops,
        "num_args": len(arguments),
        "epsilon": 0.01,
        "leakyrelu_alpha": 0.3,
    }


@generator("_FusedMatMul", weight=2)
def fused_product(g: Graph, op: str) -> Fetches:
    rows, depth, columns = (g.size(empty=False) for _ in range(3))
    flips_a, flips_b = g.chance(), g.chance()
    a = g.tensor("float32", (depth, rows) if flips_a else (rows, depth))
    b = g.tensor("float32", (columns, depth) if flips_b else (depth, columns))
    arguments, attributes = draw_epilogue(g, columns, [*ACTIVATIONS, "Tanh", "Sigmoid"], normalizes=False)
    g.tolerate(1, scale=depth * 4)
    return g.op(op, a, b, arguments, transpose_a=flips_a, transpose_b=flips_b, **attributes)


@generator("_FusedConv2D", "_FusedDepthwiseConv2dNative", weight=2)
def fused_convolution(g: Graph, op: str) -> Fetches:
    inputs, outputs, stride = g.integer(1, 4), g.integer(1, 4), g.integer(1, 2)
    x = g.tensor("float32", (g.integer(1, 2), g.integer(3, 6), g.integer(3, 6), inputs))
    kernel = g.constant(g.array("float32", (g.integer(1, 3), g.integer(1, 3), inputs, outputs), -1, 1))
    window = {"strides": [1, stride, stride, 1], "padding": g.choice(["SAME", "VALID"])}
    if op == "_FusedConv2D":
        arguments, attributes = draw_epilogue(g, outputs, ACTIVATIONS, g.chance())
        return g.op(op, x, kernel, arguments, [], **window, **attributes)
    # Only oneDNN runs it, so the reference is the ops that it stands for.
    arguments, attributes = draw_epilogue(g, inputs * outputs, ["Relu", "Relu6", "Elu"], normalizes=False)
    y = g.op("BiasAdd", g.op("DepthwiseConv2dNative", x, kernel, **window), *arguments)
    for activation in attributes["fused_ops"][1:]:
        y = g.op(activation, y)
    g.expect(g.evaluate(y))
    return g.op(op, x, kernel, arguments, **window, **attributes)


@generator("_FusedBatchNormEx")
def fused_batch_norm(g: Graph, op: str) -> Fetches:
    """Only a GPU runs it, so the reference is the ops that it stands for."""
    shape, activation = (g.integer(2, 3), *g.shape(3, empty=False)), g.choice(["Relu", "Identity"])
    inputs = [g.tensor("float32", shape), *(g.tensor("float32", shape[-1:], 0.5, 2) for _ in range(4))]
    sides = [g.tensor("float32", shape) for _ in range(g.integer(0, 1))]
    attributes = {"is_training": g.chance(), "epsilon": 0.1}
    y, mean, variance, *_ = g.op("FusedBatchNormV3", *inputs, **attributes)
    g.expect(g.evaluate(g.op(activation, g.op("AddN", [y, *sides])), mean, variance))
    return g.op(op, *inputs, sides, activation_mode=activation, **attributes)[:3]
