"""Convolutions, pools and their gradients."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from differential.dtypes import Array
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor


@dataclass
class Window:
    """The lists are for the spatial axes."""

    inputs: list[int]
    outputs: list[int]
    taps: list[int]
    strides: list[int]
    dilations: list[int]
    padding: str
    margins: list[tuple[int, int]]


def draw_window(
    g: Graph, op: str, paddings: Sequence[str], dilates: bool, one_stride: bool = False
) -> Window:
    window = Window([], [], [], [], [], g.choice(paddings), [])
    dilates = dilates and g.chance(0.3)
    for axis in range(3 if "3D" in op else 2):
        taps, dilation = g.integer(1, 3), g.integer(1, 3) if dilates else 1
        stride = window.strides[0] if one_stride and axis else g.integer(1, 3)
        if "3D" in op and window.padding == "SAME":
            stride = min(
                stride, taps + 1
            )  # Beyond that, TensorFlow's plain kernels pad by a negative amount.
        span = (taps - 1) * dilation + 1
        size = g.integer(1, 5 if "3D" in op else 12) + (0 if window.padding == "SAME" else span - 1)
        low, high = (g.integer(0, taps - 1) if window.padding == "EXPLICIT" else 0 for _ in range(2))
        reach = size - 1 if window.padding == "SAME" else size + low + high - span
        window.inputs.append(size)
        window.outputs.append(reach // stride + 1)
        window.taps.append(taps)
        window.strides.append(stride)
        window.dilations.append(dilation)
        window.margins.append((low, high))
    return window


@dataclass
class Layout:
    """Arranges what is drawn with the channels last."""

    g: Graph
    window: Window
    channels_first: bool

    def order(self, items: Sequence[Any]) -> list[Any]:
        return [items[0], items[-1], *items[1:-1]] if self.channels_first else list(items)

    def extend(self, spatial: Sequence[Any], other: Any = 1) -> list[Any]:
        return self.order([other, *spatial, other])

    def image(self, value: Array, dtype: str) -> Tensor:
        return self.g.operand(np.moveaxis(value, -1, 1) if self.channels_first else value, dtype)

    def get_attributes(self) -> dict[str, Any]:
        letters = "DHW"[-len(self.window.taps) :]
        attributes = {
            "data_format": "".join(self.order(f"N{letters}C")),
            "padding": self.window.padding,
            "strides": self.extend(self.window.strides),
        }
        if self.window.padding == "EXPLICIT":
            attributes["explicit_paddings"] = np.ravel(self.extend(self.window.margins, (0, 0))).tolist()
        if max(self.window.dilations) > 1:
            attributes["dilations"] = self.extend(self.window.dilations)
        return attributes


def expect_image(g: Graph, expected: Array, channels_first: bool) -> None:
    g.expect([np.moveaxis(expected, -1, 1) if channels_first else expected])


def add_convolution(layout: Layout, op: str, dtype: str, x: Array, weights: Array, dy: Array) -> Any:
    g = layout.g
    kernel = g.constant(weights, dtype) if g.chance() else g.input(weights, dtype, static=True)
    is_grouped = x.shape[-1] != weights.shape[-2]
    if "Input" in op:
        sizes = (g.constant if is_grouped else g.parameter)(layout.order(x.shape))
        return g.op(op, sizes, kernel, layout.image(dy, dtype), **layout.get_attributes())
    image = layout.image(x, dtype)
    if is_grouped:  # The number of groups must be static.
        image = g.op("EnsureShape", image, shape=layout.order([None] * (x.ndim - 1) + [x.shape[-1]]))
    others = [g.constant(weights.shape), layout.image(dy, dtype)] if "Filter" in op else [kernel]
    return g.op(op, image, *others, **layout.get_attributes())


def spread_filter(weights: Array, dilations: list[int], groups: int) -> tuple[Array, tuple[Any, ...]]:
    """A plain filter that has the same effect, and where in it the weights are."""
    *taps, inputs, outputs = np.indices(weights.shape)
    spatial = [tap * dilation for tap, dilation in zip(taps, dilations, strict=True)]
    places = (*spatial, inputs + outputs // (weights.shape[-1] // groups) * weights.shape[-2], outputs)
    plain = np.zeros([place.max() + 1 for place in places], "float32")
    plain[places] = weights
    return plain, places


@generator(
    *("Conv2D", "Conv2DBackpropFilter", "Conv2DBackpropInput"),
    *("Conv3D", "Conv3DBackpropFilterV2", "Conv3DBackpropInputV2"),
    *("DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropFilter", "DepthwiseConv2dNativeBackpropInput"),
    weight=3,
)
def convolution(g: Graph, op: str) -> Fetches:
    dtype, is_depthwise = g.dtype(op), op.startswith("Depthwise")
    paddings = ["VALID", "SAME"] if "3D" in op else ["VALID", "SAME", "EXPLICIT"]
    window = draw_window(g, op, paddings, dilates=True, one_stride=is_depthwise)
    groups = g.integer(2, 3) if not is_depthwise and g.chance(0.15) else 1
    # For an empty batch, TensorFlow leaves the gradient of a depthwise filter uninitialised.
    batch = g.size(empty=not (is_depthwise and "Filter" in op), large=False)
    depth = g.size(empty=False)
    last = g.integer(1, 3) if is_depthwise else g.size(empty=False) * groups
    layout = Layout(g, window, channels_first=g.chance(0.2))
    # Most of TensorFlow's CPU kernels lack these, so the reference is then a plain convolution.
    needs_reference = layout.channels_first or (op != "Conv2D" and max(groups, *window.dilations) > 1)
    if needs_reference:
        dtype = "float32"
    x = g.array(dtype, (batch, *window.inputs, depth * groups), -2, 2)
    dy = g.array(dtype, (batch, *window.outputs, last * depth if is_depthwise else last), -2, 2)
    weights = g.array(dtype, (*window.taps, depth, last), -2, 2)
    if needs_reference:
        plain, places = spread_filter(weights, window.dilations, groups)
        undilated = Layout(g, dataclasses.replace(window, dilations=[1]), channels_first=False)
        [expected] = g.evaluate(add_convolution(undilated, op, dtype, x, plain, dy))
        if "Filter" in op:
            g.expect([expected[places]])
        else:
            expect_image(g, expected, layout.channels_first)
    else:
        g.widen_reference()
    g.tolerate(4)
    return add_convolution(layout, op, dtype, x, weights, dy)


@generator(
    *("AvgPool", "AvgPool3D", "AvgPool3DGrad", "AvgPoolGrad"),
    *("MaxPool", "MaxPool3D", "MaxPool3DGrad", "MaxPoolGrad", "MaxPoolGradV2", "MaxPoolV2"),
    weight=2,
)
def pool(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op)
    paddings = ["VALID", "SAME", "EXPLICIT"] if op in ("MaxPool", "MaxPoolGrad") else ["VALID", "SAME"]
    window = draw_window(g, op, paddings, dilates=False)
    batch, channels = g.size(large=False), g.size(empty=False)
    x = g.array(dtype, (batch, *window.inputs, channels))
    if g.chance(0.3):
        x = x.round()  # Ties.
    dy = g.array(dtype, (batch, *window.outputs, channels))

    def build(layout: Layout, dtype: str) -> Any:
        attributes = layout.get_attributes() | {"ksize": layout.extend(window.taps)}
        inputs: list[Any] = [layout.image(x, dtype)]
        if op.startswith("Avg") and "Grad" in op:
            inputs = [g.parameter(layout.order(x.shape)), layout.image(dy, dtype)]
        elif "Grad" in op:
            forward = g.op("MaxPool3D" if "3D" in op else "MaxPool", inputs[0], **attributes)
            inputs += [forward, layout.image(dy, dtype)]
        if op.endswith("V2"):
            inputs += [attributes.pop("ksize"), attributes.pop("strides")]
        return g.op(op, *inputs, **attributes)

    plain = Layout(g, window, channels_first=False)
    if not g.chance(0.25):
        g.widen_reference()
        return build(plain, dtype)
    # TensorFlow's CPU kernels want the channels last.
    expect_image(g, g.evaluate(build(plain, "float32"))[0], channels_first=True)
    return build(Layout(g, window, channels_first=True), "float32")


@generator("MaxPool")
def pool_over_channels(g: Graph, op: str) -> Fetches:
    window = [1, 1, 1, g.integer(2, 4)]
    x = g.tensor(g.dtype(op), (*g.shape(3), window[-1] * g.integer(1, 5)))
    return g.op(op, x, ksize=window, strides=window, padding=g.choice(["VALID", "SAME"]))


@generator("Conv")
def convolution_of_any_rank(g: Graph, op: str) -> Fetches:
    axes, batch, depth = g.integer(2, 3), g.shape(1, 2, empty=False), g.integer(1, 3)
    x = g.tensor("float32", (*batch, *(g.integer(3, 5) for _ in range(axes)), depth))
    taps = g.constant(g.array("float32", (*(g.integer(1, 3) for _ in range(axes)), depth, g.integer(1, 3))))
    strides = [1, *(g.integer(1, 2) for _ in range(axes)), 1]
    return g.op(op, x, taps, strides=strides, padding=g.choice(["SAME", "VALID"]), batch_dims=len(batch))
