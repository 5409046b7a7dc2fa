"""Ops on parts of images: glimpses, boxes and fractional pools, and the gradients of crops and windows."""

from typing import Any

import numpy as np

from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor


def draw_images(g: Graph, dtype: str = "float32", channels: int | None = None) -> Tensor:
    return g.tensor(dtype, (g.integer(1, 3), g.integer(4, 12), g.integer(4, 12), channels or g.integer(1, 4)))


@generator("ExtractGlimpse", "ExtractGlimpseV2")
def glimpse(g: Graph, op: str) -> Fetches:
    images, normalized = draw_images(g), g.chance()
    offsets = g.tensor("float32", (images.shape[0], 2), -1, 1 if normalized else 9)
    size = g.parameter([g.integer(1, 4), g.integer(1, 4)], "int32")
    return g.op(
        op,
        images,
        size,
        offsets,
        centered=g.chance(),
        normalized=normalized,
        uniform_noise=False,
        noise="zero",
    )


@generator("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def draw_boxes(g: Graph, op: str) -> Fetches:
    images = draw_images(g, g.dtype(op), g.choice([3, 1, 4]))
    boxes = g.tensor("float32", (images.shape[0], g.size(), 4), -0.3, 1.3)
    return g.op(op, images, boxes, *([g.tensor("float32", (g.size(), 4))] if op.endswith("V2") else []))


@generator(
    "SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2", "StatelessSampleDistortedBoundingBox"
)
def random_crop(g: Graph, op: str) -> Fetches:
    size = g.parameter([g.integer(1, 400), g.integer(1, 400), 3], g.choice(["int32", "int64"]))
    inputs = [size, g.operand(np.sort(g.array("float32", (1, g.integer(0, 3), 4), 0, 1)))]
    covered = g.choice([0.1, 0.0, 0.9])
    settings: dict[str, Any] = {
        "area_range": g.choice([[0.05, 1.0], [0.3, 0.4]]),
        "aspect_ratio_range": g.choice([[0.75, 1.33], [0.1, 5.0]]),
        "max_attempts": g.choice([100, 2]),
        "use_image_if_no_bounding_boxes": not g.invalid(),
    }
    if op.startswith("Stateless"):
        return g.op(op, *inputs, covered, g.tensor("int32", [2], 0, 999), **settings)
    if op.endswith("V2"):
        inputs.append(g.parameter(covered, "float32"))
    else:
        settings["min_object_covered"] = covered
    crop = g.op(op, *inputs, seed=g.integer(1, 999), **settings)
    g.call(crop)
    return crop


@generator("CropAndResizeGradBoxes", "CropAndResizeGradImage")
def crop_gradient(g: Graph, op: str) -> Fetches:
    images, count = draw_images(g), g.size()
    boxes = [g.tensor("float32", (count, 4), -0.2, 1.2), g.tensor("int32", [count], 0, images.shape[0] - 1)]
    dy = g.tensor("float32", (count, g.integer(1, 4), g.integer(1, 4), images.shape[3]))
    if op == "CropAndResizeGradBoxes":
        return g.op(op, dy, images, *boxes)
    return g.op(op, dy, *boxes, g.op("Shape", images), T="float32", method=g.choice(["bilinear", "nearest"]))


@generator("Dilation2DBackpropFilter", "Dilation2DBackpropInput")
def dilation_gradient(g: Graph, op: str) -> Fetches:
    images = draw_images(g, g.choice(["float32", "int32"]))
    taps = g.constant(g.array(images.dtype, (g.integer(1, 2), g.integer(1, 3), images.shape[3])))
    settings = {
        "strides": [1, g.integer(1, 2), 1, 1],
        "rates": [1, g.integer(1, 2), 1, 1],
        "padding": g.choice(["SAME", "VALID"]),
    }
    return g.op(op, images, taps, g.op("Dilation2D", images, taps, **settings), **settings)


@generator("MaxPool3DGradGrad", "MaxPoolGradGrad", "MaxPoolGradGradV2")
def second_pool_gradient(g: Graph, op: str) -> Fetches:
    axes = 3 if "3D" in op else 2
    shape = (g.integer(1, 2), *(g.integer(3, 6) for _ in range(axes)), g.integer(1, 3))
    x = g.operand(np.round(g.array("float32", shape)))
    window = {name: [1, *(g.integer(1, 3) for _ in range(axes)), 1] for name in ("ksize", "strides")}
    # In three dimensions, TensorFlow misplaces padded windows that have gaps between them.
    padding = "VALID" if axes == 3 else g.choice(["SAME", "VALID"])
    inputs = [
        x,
        g.op("MaxPool3D" if axes == 3 else "MaxPool", x, padding=padding, **window),
        g.tensor("float32", shape),
    ]
    if op.endswith("V2"):
        return g.op(op, *inputs, *window.values(), padding=padding)
    return g.op(op, *inputs, padding=padding, **window)


@generator("FractionalAvgPool", "FractionalAvgPoolGrad", "FractionalMaxPool", "FractionalMaxPoolGrad")
def fractional_pool(g: Graph, op: str) -> Fetches:
    x, overlapping = draw_images(g, g.dtype(op) if "Max" in op else "float32"), g.chance()
    ratios = [1.0, *(g.choice([1.44, 1.0, 2.0, 3.3]) for _ in range(2)), 1.0]
    settings = {
        "pooling_ratio": ratios,
        "pseudo_random": g.chance(),
        "deterministic": True,
        "seed": g.integer(1, 999),
    }
    y, *borders = g.op(op.removesuffix("Grad"), x, overlapping=overlapping, **settings)
    if not op.endswith("Grad"):
        return y, borders
    sources = [x, y] if "Max" in op else [g.op("Shape", x, out_type="int64")]
    return g.op(op, *sources, y, *borders, overlapping=overlapping)
