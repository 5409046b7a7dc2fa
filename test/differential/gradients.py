"""Turns any generator's graph into a test of gradients."""

import numpy as np

from differential.case import Case
from differential.graph import Fetches, Graph, Tensor, flatten
from differential.reference import Skip

# The seed in the name of such a graph starts with it.
GRADIENT_MARK = "g"

# TensorFlow rounds each step of a gradient of 16-bit floats, so those would agree only roughly.
PARTS = {"float32": "float32", "float64": "float64", "complex64": "float32", "complex128": "float64"}

# Where TensorFlow's gradient is not the derivative of what the op computes, Sluice gives the derivative.
_INEXACT_IN_TENSORFLOW = {
    "DynamicStitch": "it gives a gradient to rows that are overwritten",
    "ParallelDynamicStitch": "it gives a gradient to rows that are overwritten",
    "TensorListGather": "it keeps only one gradient of a repeated index",
    "ImageProjectiveTransformV2": "it applies the inverse transform",
    "ImageProjectiveTransformV3": "it applies the inverse transform",
    "SparseSoftmax": "it takes the indices to be sorted",
    "MaxPool3DGrad": "it does not undo the sharing of ties",
}
_CONJUGATE_MISSING = ("EuclideanNorm", "Xdivy", "Xlogy", "Xlog1py", "SegmentProd", "UnsortedSegmentProd")

# The manual lists these as having no gradient.
_WITHOUT_GRADIENT = ("Qr", "Svd", "SelfAdjointEigV2", "MatrixSolveLs")

# Gradients are sums of products, in another order than TensorFlow's.
_TOLERANCE = 20


def _weigh(graph: Graph, tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Random weights keep the elements apart: the plain sum of a softmax has no gradient."""
    weights = graph.constant(graph.array(tensor.dtype, shape, -2, 2), tensor.dtype)
    terms = graph.op("Mul", tensor, weights)
    if tensor.dtype.startswith("complex"):
        terms = graph.op("Real", terms, Tout=PARTS[tensor.dtype])
    total = graph.op("Sum", terms, np.arange(len(shape), dtype=np.int32))
    return Tensor(graph.op("Cast", total, DstT="float64").name, "float64")


def differentiate(graph: Graph, fetches: Fetches) -> Case:
    tensors = {
        item.name: item for item in flatten(fetches) if isinstance(item, Tensor) and item.dtype in PARTS
    }
    if not tensors:
        raise Skip("there is nothing to differentiate")
    values = graph.evaluate(list(tensors.values()))
    terms = [
        _weigh(graph, tensor, value.shape) for tensor, value in zip(tensors.values(), values, strict=True)
    ]
    narrowest = min((PARTS[tensor.dtype] for tensor in tensors.values()))
    case = graph.finish(graph.op("Cast", graph.op("AddN", terms), DstT=narrowest), by=list(PARTS))
    is_complex = any(tensor.dtype.startswith("complex") for tensor in tensors.values())
    for op in {node.op for node in case.nodes}:
        if op in _INEXACT_IN_TENSORFLOW or (is_complex and op in _CONJUGATE_MISSING):
            raise Skip(
                f"TensorFlow's gradient of {op} is inexact: {_INEXACT_IN_TENSORFLOW.get(op, 'it leaves out a conjugate')}"
            )
        if op in _WITHOUT_GRADIENT:
            raise Skip(f"Sluice has no gradient of {op}")
    if case.expected[-1].status != "OK":
        raise Skip("TensorFlow's gradient fails")
    numbers = [*case.expected[-1].values, *(value for value in case.inputs.values() if value.dtype in PARTS)]
    if not all(np.isfinite(value.array).all() for value in numbers):
        raise Skip("a number is not finite")
    case.tolerance = _TOLERANCE * max(case.tolerance, 1)
    case.scale = None
    return case
