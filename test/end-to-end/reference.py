"""Windowed ops in plain NumPy, on NHWC tensors, and the nodes that should match them."""

import numpy as np


def get_windows(x, taps, strides, dilations, padding, fill):
    """[batch, height, width, channels, tap row, tap column]"""
    spans = [(tap - 1) * dilation + 1 for tap, dilation in zip(taps, dilations, strict=True)]
    margins = []
    for size, span, stride in zip(x.shape[1:3], spans, strides, strict=True):
        missing = max((-(-size // stride) - 1) * stride + span - size, 0) if padding == "SAME" else 0
        margins.append((missing // 2, missing - missing // 2))
    padded = np.pad(x.astype(np.float64), [(0, 0), *margins, (0, 0)], constant_values=fill)
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, (1, 2))
    return windows[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]


def add_convolution(graph, op, x, kernel, value, strides, dilations, padding):
    attributes = {"strides": [1, *strides, 1], "dilations": [1, *dilations, 1], "padding": padding}
    return graph.op(op, [x, kernel], value.astype(x.value.dtype), **attributes)


def conv(graph, x, kernel, strides=(1, 1), dilations=(1, 1), padding="SAME"):
    windows = get_windows(x.value, kernel.shape[:2], strides, dilations, padding, 0)
    groups = x.shape[3] // kernel.shape[2]
    pairs = zip(np.split(windows, groups, 3), np.split(kernel.value, groups, 3), strict=True)
    value = np.concatenate(
        [np.tensordot(part, weights, ([4, 5, 3], [0, 1, 2])) for part, weights in pairs], 3
    )
    return add_convolution(graph, "Conv2D", x, kernel, value, strides, dilations, padding)


def depthwise(graph, x, kernel, strides=(1, 1), dilations=(1, 1), padding="SAME"):
    windows = get_windows(x.value, kernel.shape[:2], strides, dilations, padding, 0)
    value = np.einsum("nhwcij,ijcm->nhwcm", windows, kernel.value)
    value = value.reshape(*value.shape[:3], kernel.shape[2] * kernel.shape[3])
    return add_convolution(graph, "DepthwiseConv2dNative", x, kernel, value, strides, dilations, padding)


def pool(graph, op, x, taps, strides, padding):
    combine = {"MaxPool": np.nanmax, "AvgPool": np.nanmean}[op]
    value = combine(get_windows(x.value, taps, strides, (1, 1), padding, np.nan), (4, 5))
    attributes = {"ksize": [1, *taps, 1], "strides": [1, *strides, 1], "padding": padding}
    return graph.op(op, [x], value.astype(x.value.dtype), **attributes)
