"""Resizing, sampling, colours, patches and the rarer forms of suppression."""

from typing import Any

import numpy as np

from differential.dtypes import FLOATS
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor

KERNELS = ["lanczos3", "lanczos1", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]


def make_images(g: Graph, dtype: str, spatial: int = 2, least: int = 1) -> Tensor:
    sizes = [g.integer(least, 9) for _ in range(spatial)]
    return g.tensor(dtype, (g.integer(1, 2), *sizes, g.integer(1, 4)))


def draw_size(g: Graph) -> list[int]:
    return [g.integer(1, 12), g.integer(1, 12)]


def draw_placement(g: Graph, op: str) -> dict[str, Any]:
    names = ["align_corners"] if op == "ResizeArea" else ["align_corners", "half_pixel_centers"]
    return g.choice([{}, *({name: True} for name in names)])


@generator("ResizeArea", "ResizeBicubic")
def resize(g: Graph, op: str) -> Fetches:
    placement = draw_placement(g, op)
    # One pixel with aligned corners has no area.
    images = make_images(g, g.dtype(op), least=2 if placement else 1)
    return g.op(op, images, g.parameter(draw_size(g), "int32"), **placement)


@generator("ResizeBicubicGrad", "ResizeBilinearGrad", "ResizeNearestNeighborGrad")
def resize_gradient(g: Graph, op: str) -> Fetches:
    images = make_images(g, g.dtype(op, among=("float32", "float64")))
    shape = (images.shape[0], *draw_size(g), images.shape[3])
    if op == "ResizeNearestNeighborGrad":
        inputs = [g.tensor(images.dtype, shape), g.parameter(images.shape[1:3], "int32")]
    else:
        # The weights and the gradient are float32, whatever the image's type.
        inputs = [g.tensor("float32", shape), g.tensor("float32", images.shape)]
    return g.op(op, *inputs, **draw_placement(g, op))


@generator("ScaleAndTranslate", "ScaleAndTranslateGrad")
def scale_and_translate(g: Graph, op: str) -> Fetches:
    size = draw_size(g)
    images = make_images(g, "float32" if op.endswith("Grad") else g.dtype(op))
    first = [images, g.parameter(size, "int32")]
    if op.endswith("Grad"):
        first = [g.tensor("float32", (images.shape[0], *size, images.shape[3])), images]
    scale, translation = g.tensor("float32", (2,), 0.3, 3), g.tensor("float32", (2,), -1, 1)
    return g.op(op, *first, scale, translation, kernel_type=g.choice(KERNELS), antialias=g.chance())


@generator("CropAndResize")
def crop_and_resize(g: Graph, op: str) -> Fetches:
    images, count = make_images(g, g.dtype(op)), g.size()
    boxes = g.array("float32", (count, 4), -0.2, 1.2)
    boxes[:1] = [0, 0, 1, 1]
    numbers = g.tensor("int32", (count,), 0, images.shape[0] - 1 + g.invalid())
    attributes = {"method": g.choice(["bilinear", "nearest"]), "extrapolation_value": g.choice([0.0, 2.5])}
    return g.op(op, images, g.operand(boxes), numbers, g.parameter(draw_size(g), "int32"), **attributes)


@generator("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def projective_transform(g: Graph, op: str) -> Fetches:
    interpolation = g.choice(["BILINEAR", "NEAREST"])
    # An interpolated integer is truncated, so the last bit of the float decides it.
    images = make_images(g, g.dtype(op, "dtype") if interpolation == "NEAREST" else "float32")
    transforms = g.array("float32", (g.choice([1, images.shape[0]]), 8), -1.5, 1.5)
    transforms[:, 6:] *= 0.01
    inputs = [images, g.operand(transforms), g.parameter(draw_size(g), "int32")]
    inputs += [g.tensor("float32", (), 0, 4)] if op.endswith("V3") else []
    mode = g.choice(["CONSTANT", "REFLECT", "WRAP", "NEAREST"])
    return g.op(op, *inputs, interpolation=interpolation, fill_mode=mode)


@generator("AdjustContrastv2", "AdjustHue", "AdjustSaturation", "HSVToRGB", "RGBToHSV")
def color(g: Graph, op: str) -> Fetches:
    g.widen_reference()
    shape = (*g.shape(2, 3, empty=False), 3 + (op != "AdjustContrastv2" and g.invalid()))
    images = g.tensor(g.dtype(op, among=FLOATS), shape, 0, 1)
    low, high = (-1, 1) if op == "AdjustHue" else (0, 2)
    return g.op(op, images, *([g.tensor("float32", (), low, high)] if op.startswith("Adjust") else []))


def draw_window(g: Graph, spatial: int, most: int) -> list[int]:
    return [1, *(g.integer(1, most) for _ in range(spatial)), 1]


@generator("Dilation2D", "ExtractImagePatches", "ExtractVolumePatches")
def patches(g: Graph, op: str) -> Fetches:
    spatial = 3 if "Volume" in op else 2
    images, taps = make_images(g, g.dtype(op), spatial, least=5), draw_window(g, spatial, 3)
    attributes: dict[str, Any] = {
        "strides": draw_window(g, spatial, 3),
        "padding": g.choice(["VALID", "SAME"]),
    }
    if spatial == 2:
        attributes["rates"] = draw_window(g, spatial, 2)
    elif attributes["padding"] == "SAME":
        # With longer strides, TensorFlow pads a volume by a negative amount.
        attributes["strides"] = [
            min(stride, tap + 1) for stride, tap in zip(attributes["strides"], taps, strict=True)
        ]
    if op != "Dilation2D":
        return g.op(op, images, ksizes=taps, **attributes)
    weights = g.array(images.dtype, (*taps[1:3], images.shape[3]))
    return g.op(op, images, g.input(weights, images.dtype, static=True), **attributes)


@generator("MaxPoolWithArgmax", "MaxPoolGradWithArgmax")
def pool_with_positions(g: Graph, op: str) -> Fetches:
    g.widen_reference()
    images = make_images(g, g.dtype(op, among=FLOATS), least=3)
    attributes = {"ksize": draw_window(g, 2, 3), "strides": draw_window(g, 2, 3)}
    options = {"padding": g.choice(["VALID", "SAME"]), "include_batch_in_index": g.chance()}
    pooled, positions = g.op("MaxPoolWithArgmax", images, **attributes, **options)
    if op == "MaxPoolWithArgmax":
        return [pooled, positions]
    return g.op(op, images, pooled, positions, **attributes, **options)


@generator("LRNGrad")
def normalization_gradient(g: Graph, op: str) -> Fetches:
    images = make_images(g, "float32")
    attributes = {"depth_radius": g.integer(0, 3), "bias": 1.5, "alpha": 0.3, "beta": g.choice([0.5, 0.75])}
    return g.op(
        op, g.tensor("float32", images.shape), images, g.op("LRN", images, **attributes), **attributes
    )


@generator("NonMaxSuppressionV5", "NonMaxSuppressionWithOverlaps")
def suppression(g: Graph, op: str) -> Fetches:
    count = g.size()
    boxes = g.tensor("float32", (count, 4 if op.endswith("V5") else count), 0, 1)
    inputs = [boxes, g.tensor("float32", (count,), 0, 1), g.parameter(g.integer(0, 8), "int32")]
    inputs += [g.tensor("float32", (), 0, 1), g.tensor("float32", (), 0, 0.5)]
    if not op.endswith("V5"):
        return g.op(op, *inputs)
    return g.op(op, *inputs, g.parameter(g.choice([0.0, 0.5]), "float32"), pad_to_max_output_size=g.chance())


@generator("CombinedNonMaxSuppression")
def combined_suppression(g: Graph, op: str) -> Fetches:
    images, count, classes = g.integer(1, 3), g.size(empty=False), g.integer(1, 4)
    boxes = g.tensor("float32", (images, count, g.choice([1, classes]), 4), -0.2, 1.2)
    scores = g.tensor("float32", (images, count, classes), 0, 1)
    limits = [g.parameter(g.integer(1, most), "int32") for most in [5, 12]]
    thresholds = [g.parameter(np.float32(g.rng.uniform(0, most))) for most in [1, 0.5]]
    return g.op(op, boxes, scores, *limits, *thresholds, pad_per_class=g.chance(), clip_boxes=g.chance())
