"""Softmax and its losses, batch normalisation and local response normalisation."""

from typing import Any

from differential.generators import generator
from differential.graph import Fetches, Graph
from differential.parts import draw_indices, index_dtype, spoil


@generator("LogSoftmax", "Softmax", weight=2)
def softmax(g: Graph, op: str) -> Fetches:
    limit = g.choice([4, 200])
    g.widen_reference()
    return g.op(op, g.tensor(g.dtype(op), g.shape(1, 4), -limit, limit, special=g.chance(0.2)))


@generator("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits", weight=2)
def cross_entropy(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape(2)
    if op.startswith("Sparse"):
        labels = g.operand(draw_indices(g, spoil(g, shape[:1]), shape[1]), index_dtype(g))
    else:
        labels = g.tensor(dtype, g.broadcastable(shape) if g.chance(0.3) else spoil(g, shape), 0, 1)
    g.widen_reference()
    return g.op(op, g.tensor(dtype, shape), labels)


def draw_batch(g: Graph, op: str) -> tuple[tuple[int, ...], int, dict[str, Any]]:
    """The shape, the number of channels, and the attributes."""
    layout = g.choice(["NHWC", "NCHW", "NDHWC", "NCDHW"] if op.endswith("V3") else ["NHWC", "NCHW"])
    shape = g.shape(len(layout), empty="Grad" not in op)
    attributes = {"data_format": layout, "is_training": g.chance(), "epsilon": g.choice([1e-3, 0.1])}
    if "Grad" in op and layout.startswith("NC"):
        attributes["is_training"] = True  # TensorFlow lacks the other gradient for this layout.
    g.tolerate(20)
    return shape, shape[layout.index("C")], attributes


@generator("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", weight=2)
def batch_norm(g: Graph, op: str) -> Fetches:
    shape, channels, attributes = draw_batch(g, op)
    x = g.tensor(g.dtype(op), shape)
    blend = g.choice([1.0, 0.3])
    moments = 0 if attributes["is_training"] and blend == 1 and g.chance() else channels
    scale, offset = g.tensor("float32", spoil(g, [channels])), g.tensor("float32", [channels])
    mean, variance = g.tensor("float32", [moments]), g.tensor("float32", [moments], 0.1, 4)
    outputs = g.op(op, x, scale, offset, mean, variance, exponential_avg_factor=blend, **attributes)
    g.widen_reference()
    # The rest is for the gradient, and is the kernel's own affair.
    return outputs[:3]


@generator("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3", weight=2)
def batch_norm_gradient(g: Graph, op: str) -> Fetches:
    shape, channels, attributes = draw_batch(g, op)
    dtype = g.dtype(op)
    x, dy = g.tensor(dtype, shape), g.tensor(dtype, shape)
    scale, offset, mean, variance = (g.tensor("float32", [channels], 0.1, 2) for _ in range(4))
    reserves = g.op(op.replace("Grad", ""), x, scale, offset, mean, variance, **attributes)[3:]
    if not attributes["is_training"]:
        reserves[:2] = mean, variance
    g.widen_reference()
    return g.op(op, dy, x, scale, *reserves, **attributes)[:3]


@generator("LRN")
def local_response(g: Graph, op: str) -> Fetches:
    attributes = {
        "bias": g.choice([1.0, 2.5]),
        "alpha": g.choice([1.0, 1e-2]),
        "beta": g.choice([0.5, 0.75, 1]),
    }
    g.widen_reference()
    g.tolerate(4)
    return g.op(op, g.tensor(g.dtype(op), g.shape(4)), depth_radius=g.integer(0, 5), **attributes)
